//! What a dispatch packet's kernel address points at, when the CPU is to run it.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::aql::{Body, KernelDispatch, Packet, PacketType, Scope};
use crate::error::Cause;
use crate::grid::{Extent, Operands};
use crate::unique::unique_id;

/// Why a node did not finish.
pub(crate) struct Failure {
    /// Completes "node X ...".
    pub message: String,
    pub cause: Option<Cause>,
}

/// `None` on success, which keeps the result in one register.
pub(crate) type Verdict = Option<Box<Failure>>;

impl Failure {
    /// Runs user code, and turns its panic or error into a failure.
    #[inline]
    pub fn guard(body: impl FnOnce() -> Result<(), Cause>) -> Verdict {
        catch_unwind(AssertUnwindSafe(|| body().err().map(Self::returned)))
            .unwrap_or_else(|payload| Some(Self::panicked(payload)))
    }

    #[cold]
    fn returned(cause: Cause) -> Box<Self> {
        Box::new(Self { message: format!("failed: {cause}"), cause: Some(cause) })
    }

    #[cold]
    fn panicked(payload: Box<dyn Any + Send>) -> Box<Self> {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or(payload.downcast_ref::<String>().map(String::as_str));
        let message = text.map_or("panicked".into(), |text| format!("panicked: {text}"));
        // The payload's destructor is user code too.
        std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        Box::new(Self { message, cause: None })
    }
}

pub(crate) type Repeats = unsafe fn(*const Code, &[Packet], &AtomicBool) -> (usize, Verdict);

/// A kernel's descriptor. Its entries take the descriptor's own address and the dispatch packet,
/// whose arguments must have been bound for this kernel. They never unwind.
pub(crate) struct Code {
    /// Runs a grid of one workgroup. It also gets the packet's [`Code::args_of`], read early.
    pub run_only_group: unsafe fn(*const Code, &Packet, *const u8) -> Verdict,
    pub run_groups: unsafe fn(*const Code, &Packet, Range<u32>) -> Verdict,
    /// See [`Code::repeat`].
    pub run_repeats: Repeats,
    /// For a Rust function: the bytes in its argument block, and how to find its buffers there.
    pub operands: Option<(usize, Operands)>,
    pub name: Arc<str>,
    /// Unique in the process.
    pub id: u64,
    /// How fast its workgroups were when it last ran outside a graph.
    pub pace: Pace,
    /// Whether its workgroups may wait for each other, so that they must start in order, or for
    /// other work.
    pub may_wait: bool,
    pub resources: Resources,
}

impl Code {
    pub fn new(
        name: &str,
        run_only_group: unsafe fn(*const Code, &Packet, *const u8) -> Verdict,
        run_groups: unsafe fn(*const Code, &Packet, Range<u32>) -> Verdict,
    ) -> Self {
        Self {
            run_only_group,
            run_groups,
            run_repeats: repeat_by_calls,
            operands: None,
            name: name.into(),
            id: unique_id(),
            pace: Pace::default(),
            may_wait: false,
            resources: Resources::default(),
        }
    }

    /// Runs the first of `packets`, and those right after it that name the same kernel, until one
    /// fails or `is_failed` is set. All are dispatches of one workgroup. Returns how many it ran.
    ///
    /// A kernel's own copy of this loop needs no indirect call for each packet.
    #[inline(always)]
    pub fn repeat<'a>(
        code: *const Self,
        packets: &'a [Packet],
        is_failed: &AtomicBool,
        mut run: impl FnMut(&'a Packet, *const u8) -> Verdict,
    ) -> (usize, Verdict) {
        let mut args = Self::args_of(&packets[0]);
        for (ran, pair) in (1..).zip(packets.windows(2)) {
            // Read before the kernel's stores, which a later load might have to wait for.
            let (next, next_args) = (Self::of(&pair[1]), Self::args_of(&pair[1]));
            let verdict = run(&pair[0], args);
            // Relaxed: it only ends the loop, and the caller then asks `Launch::is_failed`.
            if verdict.is_some() || next != code || is_failed.load(Ordering::Relaxed) {
                return (ran, verdict);
            }
            args = next_args;
        }
        (packets.len(), run(&packets[packets.len() - 1], args))
    }

    /// The arguments that a dispatch names.
    #[inline]
    pub fn args_of(packet: &Packet) -> *const u8 {
        std::ptr::with_exposed_provenance(packet.dispatch().kernarg as usize)
    }

    /// The address of the descriptor that a dispatch names.
    #[inline]
    pub fn of(packet: &Packet) -> *const Self {
        std::ptr::with_exposed_provenance(packet.dispatch().kernel as usize)
    }

    /// # Safety
    /// The packets are for the CPU device, and their kernels are alive.
    #[inline]
    pub unsafe fn any_waits(packets: &[Packet]) -> bool {
        let mut dispatches = packets.iter().filter(|packet| packet.is(PacketType::KernelDispatch));
        // SAFETY: as the caller promises.
        dispatches.any(|packet| unsafe { (*Self::of(packet)).may_wait })
    }
}

unsafe fn repeat_by_calls(
    code: *const Code,
    packets: &[Packet],
    is_failed: &AtomicBool,
) -> (usize, Verdict) {
    // SAFETY: the contract of `Code`'s entries.
    Code::repeat(code, packets, is_failed, |packet, args| unsafe {
        ((*code).run_only_group)(code, packet, args)
    })
}

/// What profiles say of a compiled kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// A workgroup's static shared memory.
    pub shared_bytes: u32,
    /// A work-item's private memory.
    pub private_bytes: u32,
    /// Its vector, accumulation and scalar registers on a GPU.
    pub registers: [u32; 3],
    /// Whether it is a GPU's code.
    pub is_on_gpu: bool,
    /// Whether the CPU runs each of its work-items as a fiber.
    pub is_on_fibers: bool,
}

/// Nanoseconds for each workgroup of a dispatch, as last observed.
#[derive(Default)]
pub(crate) struct Pace(AtomicU32);

impl Pace {
    pub fn get(&self) -> Option<f32> {
        // Relaxed, with no partner: it is only a hint.
        Some(f32::from_bits(self.0.load(Ordering::Relaxed))).filter(|&nanos| nanos > 0.0)
    }

    pub fn copy_from(&self, other: &Self) {
        // Relaxed: see `get`.
        self.0.store(other.0.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    pub fn set(&self, nanos: u64, groups: u32) {
        // Relaxed: see `get`.
        self.0.store((nanos.max(1) as f32 / groups as f32).to_bits(), Ordering::Relaxed);
    }
}

/// A dispatch packet's reserved word: whose packet it is.
#[derive(Clone, Copy)]
pub(crate) struct Tag {
    /// The node's number in its command buffer, unless the dispatch is outside any graph.
    pub node: Option<u32>,
    /// The packet before it belongs to the same node.
    pub continues: bool,
}

impl Tag {
    /// Of a dispatch that is outside any graph.
    pub const NONE: Self = Self { node: None, continues: false };

    #[inline]
    pub fn of(packet: &Packet) -> Self {
        let word = packet.dispatch().tag;
        Self { node: (word as u32).checked_sub(1), continues: word >> 32 != 0 }
    }

    /// `fixed` is what the kernel itself needs of private and of shared memory.
    #[inline]
    pub fn dispatch(self, kernel: u64, fixed: [u32; 2], extent: Extent, kernarg: u64) -> Packet {
        let dispatch = KernelDispatch {
            private_bytes: fixed[0],
            group_bytes: fixed[1] + extent.shared_bytes,
            dimensions: extent.dimensions(),
            workgroup: extent.group,
            grid: extent.items,
            kernel,
            kernarg,
            tag: self.node.map_or(0, |node| u64::from(node) + 1) | u64::from(self.continues) << 32,
        };
        Packet::new(Body::KernelDispatch(dispatch), Scope::Agent)
    }
}

impl Extent {
    #[inline]
    pub fn of(packet: &Packet) -> Self {
        let dispatch = packet.dispatch();
        Self { items: dispatch.grid, group: dispatch.workgroup, ..Self::SINGLE }
    }
}
