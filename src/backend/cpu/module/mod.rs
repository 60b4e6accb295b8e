//! Loads the shared objects that `aqlgraph-hipcc` makes of HIP kernels.

mod descriptor;
mod object;
mod stack;

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use self::descriptor::{Batch, Descriptor, Entry};
use self::object::SharedObject;
use crate::aql::Packet;
use crate::backend::{KernelLayout, LoadedCode, NativeKernel};
use crate::code_object::host_code;
use crate::command_buffer::{Code, Failure, Verdict};
use crate::error::{Result, refuse};

struct Module {
    kernels: HashMap<String, (Entry, KernelLayout)>,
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
    _module: Arc<Module>,
}

pub(super) fn check(image: &[u8]) -> Result<()> {
    host_code(image).map(drop)
}

pub(super) fn load(image: &[u8]) -> Result<Arc<dyn LoadedCode>> {
    object::close_unused();
    let object = SharedObject::open(host_code(image)?, descriptor::SYMBOL)?;
    // SAFETY: only `aqlgraph-hipcc` defines that symbol, and the object is loaded.
    let descriptor = unsafe { Descriptor::at(object.symbol()) }?;
    let (kernels, variables) = (descriptor.kernels().collect(), descriptor.variables().collect());
    Ok(Arc::new(Owned(Some(Arc::new(Module { kernels, variables, _object: object })))))
}

impl LoadedCode for Owned {
    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn NativeKernel>> {
        let Some((entry, layout)) = self.module().kernels.get(name).cloned() else {
            refuse!(NotFound, "the module has no kernel `{name}`")
        };
        let code = Code { run_repeats, ..Code::new(name, run_only_group, run_groups) };
        Ok(Arc::new(Kernel { code, entry, layout, _module: Arc::clone(self.module()) }))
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
    let batch =
        Batch { packet, arguments, first: groups.start, end: groups.end, stack: stack::top };
    // SAFETY: the caller's promise.
    unsafe { enter((*code.cast::<Kernel>()).entry, &batch) }
}

/// # Safety
/// `entry` is loaded, and `batch` was made for it.
#[inline(always)]
unsafe fn enter(entry: Entry, batch: &Batch) -> Verdict {
    // SAFETY: the caller's promise.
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
    let (packet, arguments) = (&packets[0], std::ptr::null());
    let mut batch = Batch { packet, arguments, first: 0, end: 1, stack: stack::top };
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
