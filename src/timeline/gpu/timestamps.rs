//! Times from a device that notes them in completion signals: for events, and for traces.
//!
//! A traced launch gives each dispatch a signal of its own. A host thread hands their times to its
//! traces before it goes on to another segment or step, and [before it completes](super::reports).

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::aql::{Packet, PacketType};
use crate::backend::Launch;
use crate::command_buffer::Tag;
use crate::profile::Sample;
use crate::signal::SignalLease;
use crate::timeline::Timeline;
use crate::timeline::op::Kept;

/// When an event's record happened. It is read only once the record's ticket is done.
#[derive(Default)]
pub(crate) struct Stamp {
    /// Relaxed: the record's ticket publishes it.
    ticks: AtomicU64,
    /// If a GPU was given one to drop to 0, the time is there instead.
    signal: OnceLock<Arc<SignalLease>>,
}

impl Stamp {
    pub(crate) fn set(&self, ticks: u64) {
        self.ticks.store(ticks, Ordering::Relaxed);
    }

    /// Where the CPU device notes the time.
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(&self.ticks).expose_provenance()
    }

    /// Takes the signal of a packet that is certain to be published, and sets that to 1.
    pub(crate) fn give_signal(&self, lease: SignalLease) -> &Arc<SignalLease> {
        lease[0].store(1);
        self.signal.get_or_init(|| Arc::new(lease))
    }

    /// Its signal, while a published packet has yet to drop that.
    pub(crate) fn pending_signal(&self) -> Option<&Arc<SignalLease>> {
        self.signal.get().filter(|lease| lease[0].load() > 0)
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
}

impl Timing {
    /// Returns what was due.
    pub fn replace(&mut self, next: Self) -> Option<Box<Timed>> {
        match std::mem::replace(self, next) {
            Self::Due(timed) => Some(timed),
            _ => None,
        }
    }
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
    pub launch: Kept<Launch>,
    pub timed: Option<Box<Timed>>,
    pub is_last: bool,
}

impl Report {
    pub fn dispatches(&self) -> usize {
        self.timed.as_ref().map_or(0, |timed| timed.dispatches)
    }
}

impl Timeline {
    pub(crate) fn ticks_of(&self, stamp: &Stamp) -> u64 {
        let Some((hardware, signal)) = self.backend.hardware().zip(stamp.signal.get()) else {
            return stamp.ticks.load(Ordering::Relaxed);
        };
        // Its packet may be the one after that which completed its ticket.
        while stamp.pending_signal().is_some() {
            if hardware.is_lost() {
                return crate::clock::ticks();
            }
            std::thread::yield_now();
        }
        hardware.read_times(signal)[0][1]
    }

    pub(crate) fn report(&self, Report { launch, timed, is_last }: Report) {
        if let Some((hardware, timed)) = self.backend.hardware().zip(timed) {
            // On a device that was lost, some may never have run.
            let has_times = timed.signals.iter().all(|signal| signal.count() > 0);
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
