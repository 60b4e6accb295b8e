//! What the device does while a compiled kernel's workgroup waits for something outside itself.

use std::cell::OnceCell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Weak};

use crate::aql::Packet;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::scheduler::stand_in::Call;
use crate::backend::cpu::split::Siblings;
use crate::backoff::Backoff;
use crate::clock;
use crate::grid::Extent;

/// How often a workgroup that keeps polling looks around. Waits on a running thread end sooner.
const LOOK_NANOS: u64 = 10_000;

/// Why the workgroup must stop.
type Outcome = Result<(), &'static CStr>;

/// Lives as long as a workgroup runs, and costs nothing until that waits.
pub(super) struct Waiter<'a> {
    owner: &'a Weak<Cpu>,
    packet: &'a Packet,
    waiting: OnceCell<(Arc<Cpu>, Call)>,
    last_look: Option<u64>,
}

/// # Safety
/// `waiter` is a [`Waiter`] that only the calling thread uses.
pub(super) unsafe extern "C" fn wait(waiter: *mut c_void, is_for_grid: bool) -> *const c_char {
    // SAFETY: it is the waiter of the batch that this thread is running.
    let waiter = unsafe { &mut *waiter.cast::<Waiter>() };
    let outcome = if is_for_grid { waiter.meet_grid() } else { waiter.poll() };
    outcome.err().map_or(std::ptr::null(), CStr::as_ptr)
}

impl<'a> Waiter<'a> {
    pub fn new(owner: &'a Weak<Cpu>, packet: &'a Packet) -> Self {
        Self { owner, packet, waiting: OnceCell::new(), last_look: None }
    }

    fn waiting(&self) -> &(Arc<Cpu>, Call) {
        let cpu = || self.owner.upgrade().expect("the device is running this kernel");
        self.waiting.get_or_init(|| (cpu(), Call::default()))
    }

    /// A loop that polls may also be doing work, so it gives up its core only to a stand-in.
    fn poll(&mut self) -> Outcome {
        if clock::nanos_since(*self.last_look.get_or_insert_with(clock::ticks)) >= LOOK_NANOS {
            self.look_around()?;
            if self.waiting().0.stand_ins.are_at_work() {
                std::thread::yield_now();
            }
            self.last_look = Some(clock::ticks());
        }
        Ok(())
    }

    fn look_around(&self) -> Outcome {
        let (cpu, call) = self.waiting();
        if let Some(siblings) = Siblings::of(cpu, self.packet) {
            if siblings.have_failed() {
                return Err(c"what it waited for has failed");
            }
            siblings.hurry();
            cpu.notify();
        }
        cpu.relieve(call);
        Ok(())
    }

    fn meet_grid(&self) -> Outcome {
        let Some(siblings) = Siblings::of(&self.waiting().0, self.packet) else { return Ok(()) };
        if !siblings.are_resident() {
            return Err(c"the grid has too many blocks to be synchronised");
        }
        let opening = siblings.arrive(Extent::of(self.packet).groups());
        let (mut backoff, mut next_look) = (Backoff::default(), LOOK_NANOS);
        while !siblings.have_arrived(opening) {
            let nanos = backoff.pause();
            if nanos >= next_look {
                self.look_around()?;
                next_look = nanos + LOOK_NANOS;
            }
        }
        Ok(())
    }
}
