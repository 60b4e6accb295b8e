//! Draining a queue: a thread runs its packets in order until one blocks.
//!
//! A packet stays in the ring until it has completed, and the cursor notes how far into it the
//! queue is, so any thread can go on from there. Running in order obeys every barrier bit.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::consumer::{Consumer, QueueGuard, passes};
use super::indirect::Walk;
use super::{Cpu, TIMESTAMP};
use crate::aql::{BarrierValue, Body, Packet, PacketType};
use crate::backend::{Client, Launch, WaitTarget};
use crate::clock;
use crate::command_buffer::{Code, Failure, Tag, Verdict};
use crate::profile::Sample;
use crate::queue::Ring;
use crate::signal::SignalRef;

/// Completion signals after which a thread stops draining, so that other queues get their turn.
const SIGNALS_IN_A_DRAIN: u32 = 64;
/// Samples that are handed over at once.
const SAMPLE_BATCH: usize = 1024;
/// Polls of a blocked barrier, about 3 µs in all, while no other queue needs the thread.
const BARRIER_POLLS: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// The queue is empty or blocked, or what comes next is not this thread's to run.
    Stalled,
    TimeIsUp,
}

/// The queue's consumer state says on what, unless the lane has only given way to another stream.
pub(super) struct Blocked;

pub(super) type Flow<T = ()> = Result<T, Blocked>;

/// How far a queue is into its first packet.
#[derive(Default)]
pub(super) struct Cursor {
    pub walk: Walk,
    /// Other threads are finishing the workgroups of the dispatch that it is at.
    pub is_split: bool,
    pub splits: super::split::History,
    pub chain: super::chain::Progress,
    /// Dependencies of a barrier-AND that have been seen at 0.
    seen: usize,
    /// When the dispatch that it is at began.
    dispatched: u64,
    /// A loop, a lane or a split has stopped early to let other work run.
    pub has_yielded: bool,
    samples: Vec<Sample>,
}

/// A thread that is draining a queue.
pub(super) struct Processor<'a> {
    pub cpu: &'a Cpu,
    pub client: &'a dyn Client,
    /// The thread's worker slot.
    pub slot: usize,
    pub queue: usize,
    pub ring: &'a Ring<Launch>,
    pub consumer: &'a Consumer,
    pub cursor: &'a mut Cursor,
    /// The owner of the first packet.
    pub launch: &'a Launch,
}

impl Cpu {
    /// Runs the queue's packets from worker slot `slot`: all, or only those that `target` needs.
    #[inline(always)]
    pub(super) fn drain(
        &self,
        client: &dyn Client,
        slot: usize,
        guard: &mut QueueGuard<'_>,
        target: Option<&WaitTarget<'_>>,
    ) -> Ending {
        let (consumer, cursor) = guard.resume();
        let queue = consumer.queue;
        let Some(ring) = self.queues.get(queue) else { return Ending::Stalled };
        let Some(launch) = ring.next_owner() else { return Ending::Stalled };
        // SAFETY: launches last as long as the device.
        let launch = unsafe { &*launch };
        let mut processor =
            Processor { cpu: self, client, slot, queue, ring, consumer, cursor, launch };
        let (mut signals, mut must_notify) = (0, false);
        while let Some((packet, launch)) = ring.peek() {
            // SAFETY: as above.
            processor.launch = unsafe { &*launch };
            if target.is_some_and(|target| !processor.launch.serves(target)) {
                break;
            }
            if std::mem::take(&mut must_notify) {
                self.notify();
            }
            match processor.run_first(packet) {
                Err(Blocked) if std::mem::take(&mut processor.cursor.has_yielded) => {
                    return Ending::TimeIsUp;
                }
                Err(Blocked) => break,
                Ok(false) => continue,
                Ok(true) => (signals, must_notify) = (signals + 1, true),
            }
            if std::mem::take(&mut processor.cursor.has_yielded) || signals == SIGNALS_IN_A_DRAIN {
                return Ending::TimeIsUp;
            }
            if target.is_some_and(WaitTarget::is_reached) {
                break;
            }
        }
        Ending::Stalled
    }
}

impl Processor<'_> {
    /// Runs and removes the ring's first packet. Says whether that may have unblocked a queue.
    #[inline(always)]
    fn run_first(&mut self, packet: Packet) -> Flow<bool> {
        // The slower paths read the packet again, so that this copy can stay in registers.
        let completion = packet.completion();
        if packet.is_indirect() {
            if packet.indirect().lane > 0 {
                return self.run_secondary().map(|()| true);
            }
            self.run_primary(packet.indirect())?;
        } else if !packet.is_no_op() {
            self.run_copied()?;
        }
        if self.launch.is_traced() {
            self.trace_completion();
        }
        // Before the signal, so that whoever it wakes finds room in the ring.
        self.ring.pop();
        if completion != 0 {
            // SAFETY: packets name only signals that last as long as the device.
            let signal = unsafe { SignalRef::from_handle(completion) };
            // From here on the launch may be retired and reused.
            if signal.subtract(1) {
                self.client.interrupt(signal.event_id());
            }
        }
        Ok(completion != 0)
    }

    #[inline(never)]
    fn trace_completion(&mut self) {
        let packet = &self.first_packet();
        if !packet.is(PacketType::KernelDispatch) {
            self.show_promptly(packet);
        }
        if packet.completion() != 0 {
            self.hand_over_samples();
            // SAFETY: this packet has not completed, so neither has its launch.
            unsafe { self.launch.finish_traces_before(packet.completion()) };
        }
    }

    #[inline]
    pub fn first_packet(&self) -> Packet {
        self.ring.peek().expect("a packet stays in the ring until it completes").0
    }

    #[inline(never)]
    fn run_copied(&mut self) -> Flow {
        let packet = self.first_packet();
        match (packet.is(PacketType::KernelDispatch), self.launch.is_traced()) {
            (true, true) => self.dispatch_observed(&packet, None, None).map(drop),
            (true, false) => self.dispatch(&packet),
            (false, _) => self.run_other(&packet),
        }
    }

    /// Runs a packet that is neither a kernel dispatch nor indirect.
    #[inline(never)]
    pub fn run_other(&mut self, packet: &Packet) -> Flow {
        match packet.body() {
            Ok(Body::BarrierValue(barrier)) => self.wait(&barrier)?,
            Ok(Body::BarrierAnd(signals)) => {
                while let Some(&signal) = signals.get(self.cursor.seen) {
                    if signal != 0 {
                        self.wait(&BarrierValue::zero(signal))?;
                    }
                    self.cursor.seen += 1;
                }
                self.cursor.seen = 0;
            }
            Ok(Body::BarrierOr(signals)) if signals != [0; 5] => {
                let mut signals = signals.into_iter().filter(|&signal| signal != 0);
                if !signals.clone().any(|signal| passes(&BarrierValue::zero(signal))) {
                    let first = signals.next().expect("not all are null");
                    self.consumer.block(&BarrierValue::zero(first), signals);
                    return Err(Blocked);
                }
            }
            Ok(Body::AgentDispatch(call)) if call.function == TIMESTAMP => {
                let cell =
                    std::ptr::with_exposed_provenance::<AtomicU64>(call.return_address as usize);
                // SAFETY: the launch keeps the cell. Relaxed: its ticket publishes the value.
                unsafe { &*cell }.store(clock::ticks_in_order(), Ordering::Relaxed);
            }
            _ => {
                let message = format!("cannot be run or would never end: {packet}");
                self.client.fail(self.launch, packet, Failure { message, cause: None });
            }
        }
        Ok(())
    }

    #[inline]
    pub fn wait(&mut self, barrier: &BarrierValue) -> Flow {
        if passes(barrier) { Ok(()) } else { self.spin_on(barrier) }
    }

    #[inline(never)]
    fn spin_on(&mut self, barrier: &BarrierValue) -> Flow {
        let polls = if self.cpu.slots.len() > 1 { BARRIER_POLLS } else { 0 };
        for poll in 0..polls {
            if poll % 16 == 0 && self.cpu.find(0, |_| true).is_some() {
                break;
            }
            std::hint::spin_loop();
            if passes(barrier) {
                return Ok(());
            }
        }
        if self.is_traced_promptly() {
            self.hand_over_samples();
        }
        self.consumer.block(barrier, std::iter::empty());
        Err(Blocked)
    }

    #[inline(always)]
    pub fn dispatch(&mut self, packet: &Packet) -> Flow {
        if !packet.is_dispatch_of_one_group() {
            return self.dispatch_groups(packet);
        }
        if !self.launch.is_failed() {
            // SAFETY: it is a packet of the launch, which has not completed.
            unsafe { run_only_group(self.client, self.launch, packet) };
        }
        Ok(())
    }

    /// Dispatches between two readings of the clock, the first of which may be `start`. Returns
    /// the second.
    #[inline]
    pub fn dispatch_observed(
        &mut self,
        packet: &Packet,
        start: Option<u64>,
        time: Option<&AtomicU32>,
    ) -> Flow<Option<u64>> {
        if !self.cursor.is_split {
            if self.launch.is_failed() && !self.cursor.chain.is_inside() {
                return Ok(None);
            }
            self.cursor.dispatched = match (self.show_promptly(packet), start) {
                (false, Some(start)) => start,
                (true, Some(start)) => clock::ticks().max(start),
                // It may follow another thread's work, and must not seem to overlap that.
                (_, None) => clock::ticks_in_order(),
            };
        }
        self.dispatch(packet)?;
        let now = clock::ticks().max(self.cursor.dispatched);
        let Some([start, end]) = self.apportion([self.cursor.dispatched, now]) else {
            return Ok(Some(now));
        };
        if let Some(time) = time {
            // Relaxed: read after the lanes are joined.
            time.store(
                clock::to_nanos(end - start).try_into().unwrap_or(u32::MAX),
                Ordering::Relaxed,
            );
        }
        if !self.launch.is_traced() {
            return Ok(Some(now));
        }
        let mut is_full = false;
        if let (true, Some(sample)) = (Tag::of(packet).continues, self.cursor.samples.last_mut()) {
            sample.end_ticks = end;
        } else {
            is_full = self.cursor.samples.len() >= SAMPLE_BATCH;
            if is_full {
                self.hand_over_samples();
            }
            // SAFETY: samples are handed over before the launch can complete.
            let sample = unsafe { Sample::new(packet, self.queue, Some(self.slot), [start, end]) };
            self.cursor.samples.push(sample);
        }
        if !packet.is_dispatch_of_one_group() {
            self.consumer.split.shares.move_to(&mut self.cursor.samples);
        }
        Ok((!is_full).then_some(now))
    }

    #[inline]
    pub fn is_traced_promptly(&self) -> bool {
        // SAFETY: the first packet has not completed, so neither has its launch.
        unsafe { self.launch.is_traced_promptly() }
    }

    /// Gives prompt traces the finished samples and `packet`. Says whether there are any.
    #[inline]
    pub fn show_promptly(&mut self, packet: &Packet) -> bool {
        let is_prompt = self.is_traced_promptly();
        if is_prompt {
            if !(packet.is(PacketType::KernelDispatch) && Tag::of(packet).continues) {
                self.hand_over_samples();
            }
            // SAFETY: as in `is_traced_promptly`.
            unsafe { self.launch.show(packet, self.queue) };
        }
        is_prompt
    }

    #[inline(never)]
    pub fn hand_over_samples(&mut self) {
        if !self.cursor.samples.is_empty() {
            // SAFETY: the first packet has not completed, so neither has its launch.
            unsafe { self.launch.record(&self.cursor.samples) };
            self.cursor.samples.clear();
        }
    }
}

/// # Safety
/// `packet` is a dispatch of one workgroup, and its `launch` has not completed.
#[inline(always)]
pub(super) unsafe fn run_only_group(client: &dyn Client, launch: &Launch, packet: &Packet) {
    let code = Code::of(packet);
    // SAFETY: the launch keeps the kernel and the arguments that were bound for it.
    report(client, launch, packet, unsafe {
        ((*code).run_only_group)(code, packet, Code::args_of(packet))
    });
}

#[inline]
pub(super) fn report(client: &dyn Client, launch: &Launch, packet: &Packet, verdict: Verdict) {
    #[cold]
    #[inline(never)]
    #[expect(clippy::boxed_local)]
    fn fail(client: &dyn Client, launch: &Launch, packet: &Packet, failure: Box<Failure>) {
        client.fail(launch, packet, *failure);
    }
    if let Some(failure) = verdict {
        fail(client, launch, packet, failure);
    }
}
