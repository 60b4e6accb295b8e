use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};

use super::WaitTarget;
use crate::aql::{Packet, PacketType};
use crate::command_buffer::{Code, CommandBuffer, Patch, Replay, Strand};
use crate::profile::{LaunchTrace, Sample};
use crate::signal::SignalRef;

/// What a back end knows of the launch that owns a packet.
///
/// These are reused but never freed before the device is, so a stale one is safe to glance at.
/// Other orderings than those explained are relaxed: publishing a packet hands the fields to the
/// device, and completing one hands them back.
#[repr(align(64))]
pub(crate) struct Launch {
    stream: u32,
    is_failed: AtomicBool,
    first_ticket: AtomicU64,
    patches: Borrowed<Patch>,
    traces: Borrowed<Box<dyn LaunchTrace>>,
    commands: AtomicPtr<CommandBuffer>,
    last_ticket: AtomicU64,
    tickets: SignalRef,
}

/// A slice that the engine keeps alive until the launch is retired.
struct Borrowed<T> {
    start: AtomicPtr<T>,
    len: AtomicUsize,
}

impl<T> Borrowed<T> {
    fn new() -> Self {
        Self { start: AtomicPtr::new(std::ptr::dangling_mut()), len: AtomicUsize::new(0) }
    }

    #[inline]
    fn set(&self, slice: &[T]) {
        self.start.store(slice.as_ptr().cast_mut(), Ordering::Relaxed);
        self.len.store(slice.len(), Ordering::Relaxed);
    }

    /// # Safety
    /// The launch has not completed.
    #[inline]
    unsafe fn get(&self) -> &[T] {
        let (start, len) = (self.start.load(Ordering::Relaxed), self.len.load(Ordering::Relaxed));
        // SAFETY: `set` took these from a slice that lives until the launch is retired.
        unsafe { std::slice::from_raw_parts(start, len) }
    }
}

impl Launch {
    pub fn new(stream: u32, tickets: SignalRef) -> Self {
        Self {
            stream,
            is_failed: AtomicBool::new(false),
            first_ticket: AtomicU64::new(0),
            patches: Borrowed::new(),
            traces: Borrowed::new(),
            commands: AtomicPtr::default(),
            last_ticket: AtomicU64::new(0),
            tickets,
        }
    }

    /// Describes a new launch. What it borrows must stay in place until it is retired.
    #[inline]
    pub fn begin(
        &self,
        tickets: [u64; 2],
        commands: *const CommandBuffer,
        patches: &[Patch],
        traces: &[Box<dyn LaunchTrace>],
    ) {
        self.renew(tickets);
        self.commands.store(commands.cast_mut(), Ordering::Relaxed);
        self.patches.set(patches);
        self.traces.set(traces);
    }

    /// Describes a new launch that differs from the last only in its first and last ticket.
    #[inline]
    pub fn renew(&self, tickets: [u64; 2]) {
        self.is_failed.store(false, Ordering::Relaxed);
        self.first_ticket.store(tickets[0], Ordering::Relaxed);
        self.last_ticket.store(tickets[1], Ordering::Relaxed);
    }

    #[inline]
    pub fn stream(&self) -> u32 {
        self.stream
    }

    #[inline]
    pub fn last_ticket(&self) -> u64 {
        self.last_ticket.load(Ordering::Relaxed)
    }

    /// Whether `target` cannot be reached without this launch.
    #[inline]
    pub fn serves(&self, target: &WaitTarget<'_>) -> bool {
        self.stream == target.stream && self.first_ticket.load(Ordering::Relaxed) <= target.number
    }

    /// Whether nodes that have not started are to be skipped.
    #[inline]
    pub fn is_failed(&self) -> bool {
        // Acquire: pairs with `mark_failed`.
        self.is_failed.load(Ordering::Acquire)
    }

    /// What `is_failed` reads.
    #[inline]
    pub fn failure_flag(&self) -> &AtomicBool {
        &self.is_failed
    }

    /// Whoever sees this also sees the marks on all that is ordered after the launch.
    pub fn mark_failed(&self) {
        // Release: pairs with `is_failed`.
        self.is_failed.store(true, Ordering::Release);
    }

    /// # Safety
    /// The launch has not completed.
    #[inline]
    pub unsafe fn commands(&self) -> Option<&CommandBuffer> {
        // SAFETY: the engine keeps the command buffer until the launch is retired.
        unsafe { self.commands.load(Ordering::Relaxed).as_ref() }
    }

    /// The guard of one of the launch's strands. The launch's first guard applies its patches, so
    /// every launch takes one, even if it has failed.
    ///
    /// # Safety
    /// As for [`Replay::of`]. The first guard is of the main strand, once nothing reads the command
    /// buffer for an earlier launch.
    #[inline(always)]
    pub unsafe fn replay<'a>(&self, strand: &'a Strand) -> Replay<'a> {
        // SAFETY: the launch has not completed, and no forked strand begins before the main one.
        unsafe {
            let patches = self.patches.get();
            if !patches.is_empty() {
                Replay::patch(self.commands().expect("only a graph has patches"), patches);
                self.patches.set(&[]);
            }
            Replay::of(strand)
        }
    }

    #[inline]
    pub fn is_traced(&self) -> bool {
        self.traces.len.load(Ordering::Relaxed) > 0
    }

    /// # Safety
    /// The launch has not completed.
    pub unsafe fn record(&self, samples: &[Sample]) {
        // SAFETY: the launch has not completed, so its traces are alive.
        unsafe { self.traces.get() }.iter().for_each(|trace| trace.record(samples));
    }

    /// # Safety
    /// The launch has not completed.
    #[inline]
    pub unsafe fn is_traced_promptly(&self) -> bool {
        // SAFETY: the launch has not completed, so its traces are alive.
        unsafe { self.traces.get() }.iter().any(|trace| trace.is_prompt())
    }

    /// # Safety
    /// The launch has not completed, and `packet` is one of its own.
    pub unsafe fn show(&self, packet: &Packet, queue: usize) {
        // SAFETY: the launch has not completed, and keeps its kernels until then.
        unsafe {
            let kernel = packet.is(PacketType::KernelDispatch).then(|| &*Code::of(packet));
            self.show_as(packet, kernel, queue);
        }
    }

    /// Like [`Launch::show`], for a packet that does not point at its kernel's [`Code`].
    ///
    /// # Safety
    /// The launch has not completed.
    pub unsafe fn show_as(&self, packet: &Packet, kernel: Option<&Code>, queue: usize) {
        // SAFETY: the launch has not completed, so its traces are alive.
        unsafe { self.traces.get() }.iter().for_each(|trace| trace.packet(packet, kernel, queue));
    }

    /// # Safety
    /// The launch has not completed.
    pub unsafe fn finish_traces(&self) {
        // SAFETY: the launch has not completed, so its traces are alive.
        unsafe { self.traces.get() }.iter().for_each(|trace| trace.finish());
    }

    /// Finishes the traces if dropping `signal` will complete the launch.
    ///
    /// # Safety
    /// The launch has not completed.
    pub unsafe fn finish_traces_before(&self, signal: u64) {
        if signal == self.tickets.handle() && self.tickets.count() + 1 == self.last_ticket() {
            // SAFETY: the launch has not completed, so its traces are alive.
            unsafe { self.finish_traces() };
        }
    }
}
