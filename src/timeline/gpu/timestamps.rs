//! Times from a device that notes them in completion signals: for events, and for traces.
//!
//! A traced launch gives each dispatch a signal of its own. It goes on, and at last completes, only
//! once a host thread has handed the times of its latest packets to its traces.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::command_buffer::Tag;
use crate::error::Result;
use crate::profile::Sample;
use crate::signal::SignalLease;
use crate::timeline::op::Kept;
use crate::timeline::{StreamId, Timeline};

/// When an event's record happened. It is read only once the record's ticket is done.
#[derive(Default)]
pub(crate) struct Stamp {
    /// Relaxed: the record's ticket publishes it.
    ticks: AtomicU64,
    /// If there is one, the time is there instead.
    signal: Option<SignalLease>,
}

impl Stamp {
    pub(crate) fn set(&self, ticks: u64) {
        self.ticks.store(ticks, Ordering::Relaxed);
    }
}

/// How the traces of a stream's first backlogged operation stand.
#[derive(Default)]
pub(crate) enum Timing {
    #[default]
    UpToDate,
    Due(Box<Timed>),
    /// A host thread is telling them.
    Away,
    Finished,
}

/// Packets that were published together, each with its queue.
pub(crate) struct Timed {
    packets: Vec<(Packet, usize)>,
    /// One for each dispatch, in order.
    signals: SignalLease,
    dispatches: usize,
}

impl Timed {
    /// `signals` has one for each dispatch that will be added.
    pub fn new(signals: SignalLease) -> Box<Self> {
        Box::new(Self { packets: Vec::new(), signals, dispatches: 0 })
    }

    /// How many more slots `packets` take when they are timed.
    pub fn extra_slots(packets: &[Packet]) -> usize {
        packets.iter().filter(|p| p.is(PacketType::KernelDispatch) && p.completion() != 0).count()
    }

    /// What to publish for `packet`. A barrier takes over a dispatch's own completion signal.
    pub fn add(&mut self, packet: Packet, queue: usize) -> impl Iterator<Item = Packet> + use<> {
        self.packets.push((packet, queue));
        let (mut timed, mut barrier) = (packet, None);
        if packet.is(PacketType::KernelDispatch) {
            timed = packet.with_completion(self.signals[self.dispatches].handle());
            barrier = (packet.completion() != 0)
                .then(|| Packet::NO_OP.with_completion(packet.completion()));
            self.dispatches += 1;
        }
        [timed].into_iter().chain(barrier)
    }
}

/// What a host thread is to tell a launch's traces.
pub(crate) struct Report {
    /// The stream that the packets were published on.
    pub stream: StreamId,
    pub launch: Kept<Launch>,
    pub timed: Option<Box<Timed>>,
    /// False if the device was lost, since packets that never ran have no times.
    pub has_times: bool,
    pub is_last: bool,
}

impl Timeline {
    /// A stamp, and the packet that fills it in.
    pub fn stamp(&self) -> Result<(Arc<Stamp>, Packet)> {
        let signal = self.backend.hardware().map(|_| self.target.signals.lease(1)).transpose()?;
        let stamp = Arc::new(Stamp { signal, ..Stamp::default() });
        let address = match &stamp.signal {
            Some(signal) => signal[0].handle() as usize,
            None => std::ptr::from_ref(&stamp.ticks).expose_provenance(),
        };
        Ok((stamp, self.backend.timestamp_packet(address)))
    }

    pub(crate) fn ticks_of(&self, stamp: &Stamp) -> u64 {
        match self.backend.hardware().zip(stamp.signal.as_ref()) {
            Some((hardware, signal)) => hardware.read_times(signal)[0][1],
            None => stamp.ticks.load(Ordering::Relaxed),
        }
    }

    pub(crate) fn report(&self, Report { launch, timed, has_times, is_last, .. }: Report) {
        if let Some((hardware, timed)) = self.backend.hardware().zip(timed) {
            let mut times =
                hardware.read_times(if has_times { &timed.signals } else { &[] }).into_iter();
            let mut samples: Vec<Sample> = Vec::with_capacity(timed.dispatches);
            for (packet, queue) in &timed.packets {
                let kernel = (packet.is(PacketType::KernelDispatch))
                    .then(|| hardware.kernel_at(packet.dispatch().kernel));
                // SAFETY: the launch waits for this report.
                unsafe { launch.show_as(packet, kernel.as_deref(), *queue) };
                let Some(kernel) = kernel else { continue };
                let Some(ticks) = times.next() else { continue };
                match samples.last_mut().filter(|_| Tag::of(packet).continues) {
                    Some(sample) => sample.end_ticks = sample.end_ticks.max(ticks[1]),
                    // SAFETY: the launch keeps its kernels loaded, and with them their names.
                    None => samples.push(unsafe {
                        Sample::new(packet, *queue, Some(0), ticks).of_kernel(&kernel)
                    }),
                }
            }
            // SAFETY: the launch waits for this report.
            unsafe { launch.record(&samples) };
        }
        if is_last {
            // SAFETY: as above.
            unsafe { launch.finish_traces() };
        }
    }
}
