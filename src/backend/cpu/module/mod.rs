//! Loads the shared objects that `aqlgraph-hipcc` makes of HIP kernels.

mod descriptor;
mod object;
mod stack;
mod waiter;

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use self::descriptor::{Batch, Described, Descriptor, Entry, WaitingBatch};
use self::object::SharedObject;
use self::waiter::Waiter;
use super::Cpu;
use crate::aql::Packet;
use crate::backend::{KernelLayout, LoadedCode, NativeKernel};
use crate::code_object::host_code;
use crate::command_buffer::{Code, Failure, Resources, Verdict};
use crate::error::{Result, refuse};
use crate::grid::Extent;

struct Module {
    cpu: Weak<Cpu>,
    kernels: HashMap<String, Described>,
    variables: HashMap<String, Range<usize>>,
    _object: SharedObject,
}

/// A module as its owner has it. Its kernels have only the [`Module`], which they may keep longer.
struct Owned(Option<Arc<Module>>);

impl Owned {
    fn module(&self) -> &Arc<Module> {
        self.0.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0 = None;
        object::close_unused();
    }
}

/// Begins with its `Code`, so that the entries can find the rest from that.
#[repr(C)]
struct Kernel {
    code: Code,
    entry: Entry,
    layout: KernelLayout,
    module: Arc<Module>,
}

pub(super) fn check(image: &[u8]) -> Result<()> {
    host_code(image).map(drop)
}

pub(super) fn load(cpu: &Weak<Cpu>, image: &[u8]) -> Result<Arc<dyn LoadedCode>> {
    object::close_unused();
    let object = SharedObject::open(host_code(image)?, descriptor::SYMBOL)?;
    // SAFETY: only `aqlgraph-hipcc` defines that symbol, and the object is loaded.
    let descriptor = unsafe { Descriptor::at(object.symbol()) }?;
    let (kernels, variables) = (descriptor.kernels().collect(), descriptor.variables().collect());
    let module = Module { cpu: cpu.clone(), kernels, variables, _object: object };
    Ok(Arc::new(Owned(Some(Arc::new(module)))))
}

impl LoadedCode for Owned {
    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn NativeKernel>> {
        let Some(Described { entry, layout, may_wait, is_on_fibers }) =
            self.module().kernels.get(name).cloned()
        else {
            refuse!(NotFound, "the module has no kernel `{name}`")
        };
        let code = if may_wait {
            Code { may_wait, ..Code::new(name, run_only_waiting_group, run_waiting_groups) }
        } else {
            Code { run_repeats, ..Code::new(name, run_only_group, run_groups) }
        };
        let KernelLayout { shared_bytes, private_bytes, .. } = layout;
        let resources = Resources { shared_bytes, private_bytes, is_on_fibers, ..code.resources };
        let code = Code { resources, ..code };
        Ok(Arc::new(Kernel { code, entry, layout, module: Arc::clone(self.module()) }))
    }

    fn variable(&self, name: &str) -> Result<Range<usize>> {
        let Some(addresses) = self.module().variables.get(name) else {
            refuse!(NotFound, "the module has no variable `{name}`")
        };
        Ok(addresses.clone())
    }
}

impl NativeKernel for Kernel {
    fn name(&self) -> &str {
        &self.code.name
    }

    fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    fn layout(&self) -> &KernelLayout {
        &self.layout
    }

    fn write_hidden(&self, block: &mut [u8], extent: Extent) {
        if self.code.may_wait {
            block[self.layout.explicit_bytes()] = extent.is_cooperative.into();
        }
    }
}

impl<'a> Batch<'a> {
    #[inline(always)]
    fn new(packet: &'a Packet, arguments: *const u8, groups: Range<u32>) -> Self {
        Self { packet, arguments, first: groups.start, end: groups.end, stack: stack::top }
    }
}

/// # Safety
/// `code` begins a live [`Kernel`], and `arguments` were laid out for it.
#[inline(always)]
unsafe fn run(
    code: *const Code,
    packet: &Packet,
    arguments: *const u8,
    groups: Range<u32>,
) -> Verdict {
    let batch = Batch::new(packet, arguments, groups);
    // SAFETY: `code` begins a loaded `Kernel`, for which the packet was bound.
    unsafe { enter((*code.cast::<Kernel>()).entry, &batch) }
}

/// # Safety
/// `entry` is loaded, and `batch` was made for it.
#[inline(always)]
unsafe fn enter(entry: Entry, batch: *const Batch) -> Verdict {
    // SAFETY: the entry is loaded, and the batch was made for it.
    let message = unsafe { entry(batch) };
    // SAFETY: an entry's message is a string that lasts until the thread's next call.
    (!message.is_null()).then(|| unsafe { failure(message) })
}

#[cold]
unsafe fn failure(message: *const c_char) -> Box<Failure> {
    // SAFETY: see the caller.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    Box::new(Failure { message: format!("failed {message}"), cause: None })
}

unsafe fn run_only_group(code: *const Code, packet: &Packet, arguments: *const u8) -> Verdict {
    // SAFETY: the contract of `Code`'s entries.
    unsafe { run(code, packet, arguments, 0..1) }
}

unsafe fn run_repeats(
    code: *const Code,
    packets: &[Packet],
    is_failed: &AtomicBool,
) -> (usize, Verdict) {
    // SAFETY: the contract of `Code`'s entries.
    let entry = unsafe { (*code.cast::<Kernel>()).entry };
    let mut batch = Batch::new(&packets[0], std::ptr::null(), 0..1);
    Code::repeat(code, packets, is_failed, |packet, arguments| {
        (batch.packet, batch.arguments) = (packet, arguments);
        // SAFETY: as above.
        unsafe { enter(entry, &batch) }
    })
}

unsafe fn run_groups(code: *const Code, packet: &Packet, groups: Range<u32>) -> Verdict {
    // SAFETY: the contract of `Code`'s entries.
    unsafe { run(code, packet, Code::args_of(packet), groups) }
}

unsafe fn run_only_waiting_group(code: *const Code, packet: &Packet, _: *const u8) -> Verdict {
    // SAFETY: the contract of `Code`'s entries.
    unsafe { run_waiting_groups(code, packet, 0..1) }
}

unsafe fn run_waiting_groups(code: *const Code, packet: &Packet, groups: Range<u32>) -> Verdict {
    // SAFETY: by the contract of `Code`'s entries, it begins a live `Kernel`.
    let (kernel, arguments) = (unsafe { &*code.cast::<Kernel>() }, Code::args_of(packet));
    // SAFETY: by the same contract, `write_hidden` wrote this byte.
    let is_cooperative = unsafe { arguments.add(kernel.layout.explicit_bytes()).read() } != 0;
    let mut waiter = Waiter::new(&kernel.module.cpu, packet);
    let waiter = (&raw mut waiter).cast();
    let batch = Batch::new(packet, arguments, groups);
    let batch = WaitingBatch { batch, wait: waiter::wait, waiter, is_cooperative };
    // SAFETY: the kernel keeps its module loaded, and the batch was made for it.
    unsafe { enter(kernel.entry, (&raw const batch).cast()) }
}
