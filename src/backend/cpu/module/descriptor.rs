//! The table of kernels and variables in a shared object.
//! `crates/hipcc/src/cpu/descriptor.rs` gives its format.

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;

use crate::aql::Packet;
use crate::backend::KernelLayout;
use crate::error::{Result, refuse};

pub(super) const SYMBOL: &CStr = c"aqlgraph_module";
const VERSION: u32 = 2;

/// In a kernel's `flags`.
const MAY_WAIT: u32 = 1;
const FIBERS: u32 = 2;

/// Workgroups to run.
#[repr(C)]
pub(super) struct Batch<'a> {
    pub packet: &'a Packet,
    pub arguments: *const u8,
    pub first: u32,
    pub end: u32,
    pub stack: extern "C" fn(bytes: usize) -> *mut c_void,
}

/// What a kernel that may wait gets in place of a [`Batch`].
#[repr(C)]
pub(super) struct WaitingBatch<'a> {
    pub batch: Batch<'a>,
    pub wait: Wait,
    pub waiter: *mut c_void,
    pub is_cooperative: bool,
}

/// Takes a batch's `waiter`, and what it waits for. Returns null, or why the kernel must fail.
pub(super) type Wait =
    unsafe extern "C" fn(waiter: *mut c_void, is_for_grid: bool) -> *const c_char;

#[derive(Clone)]
pub(super) struct Described {
    pub entry: Entry,
    pub layout: KernelLayout,
    /// For another workgroup, another stream or the host.
    pub may_wait: bool,
    pub is_on_fibers: bool,
}

/// Returns null, or why the kernel failed.
pub(super) type Entry = unsafe extern "C" fn(*const Batch) -> *const c_char;

/// A reference to one is only made by [`Descriptor::at`], so its pointers are good.
#[repr(C)]
pub(super) struct Descriptor {
    version: u32,
    kernel_count: u32,
    variable_count: u32,
    reserved: u32,
    kernels: *const Kernel,
    variables: *const Variable,
    cpu_features: *const c_char,
}

#[repr(C)]
struct Kernel {
    name: *const c_char,
    entry: Entry,
    params: *const Param,
    param_count: u32,
    shared_bytes: u32,
    private_bytes: u32,
    max_group_items: u32,
    schedule: u32,
    flags: u32,
}

#[repr(C)]
struct Param {
    offset: u32,
    size: u32,
    is_pointer: u32,
}

#[repr(C)]
struct Variable {
    name: *const c_char,
    address: *mut u8,
    size: usize,
}

impl Descriptor {
    /// # Safety
    /// `address` is that of a descriptor of any version, which stays loaded for `'a`.
    pub unsafe fn at<'a>(address: *const c_void) -> Result<&'a Self> {
        // SAFETY: every version starts with its number.
        let version = unsafe { address.cast::<u32>().read() };
        if !(1..=VERSION).contains(&version) {
            refuse!(
                InvalidCode,
                "the CPU code has a descriptor of version {version}, and this aqlgraph reads \
                 up to {VERSION}. Update aqlgraph, or rebuild the code with its `aqlgraph-hipcc`"
            );
        }
        // SAFETY: these versions have one layout.
        let descriptor = unsafe { &*address.cast::<Self>() };
        let features = descriptor.text(descriptor.cpu_features);
        if let Some(feature) = features.split_whitespace().find(|&it| !has_cpu_feature(it)) {
            refuse!(
                NotFound,
                "the CPU code needs {feature}, which this processor lacks. Rebuild it here, or \
                 with `-march=x86-64`"
            );
        }
        Ok(descriptor)
    }

    pub fn kernels(&self) -> impl Iterator<Item = (String, Described)> {
        self.table(self.kernels, self.kernel_count).iter().map(|kernel| {
            let params = self.table(kernel.params, kernel.param_count);
            let bytes = |param: &Param| param.offset as usize..(param.offset + param.size) as usize;
            let pointers = params.iter().filter(|param| param.is_pointer != 0);
            let is_on_fibers = kernel.schedule == FIBERS;
            let may_wait = match self.version {
                1 => is_on_fibers,
                _ => kernel.flags & MAY_WAIT != 0,
            };
            let layout = KernelLayout {
                params: params.iter().map(bytes).collect(),
                pointers: pointers.map(|param| param.offset as usize).collect(),
                // The last byte then says whether the launch is cooperative.
                kernarg_bytes: params.last().map_or(0, |it| bytes(it).end) + usize::from(may_wait),
                shared_bytes: kernel.shared_bytes,
                private_bytes: kernel.private_bytes,
                max_group_items: kernel.max_group_items,
                ..KernelLayout::default()
            };
            (
                self.text(kernel.name),
                Described { entry: kernel.entry, layout, may_wait, is_on_fibers },
            )
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, Range<usize>)> {
        self.table(self.variables, self.variable_count).iter().map(|variable| {
            let start = variable.address.expose_provenance();
            (self.text(variable.name), start..start + variable.size)
        })
    }

    fn table<T>(&self, start: *const T, count: u32) -> &[T] {
        // SAFETY: the callers pass a table of this descriptor, with its length. None is null.
        unsafe { std::slice::from_raw_parts(start, count as usize) }
    }

    fn text(&self, start: *const c_char) -> String {
        // SAFETY: the callers pass a string of this descriptor.
        unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
    }
}

fn has_cpu_feature(name: &str) -> bool {
    macro_rules! among {
        ($($feature:tt)*) => { $((name == $feature && is_x86_feature_detected!($feature)))||* };
    }
    among!("sse4.2" "avx" "avx2" "fma" "f16c" "bmi2" "avx512f" "avx512vl" "avx512bw")
}
