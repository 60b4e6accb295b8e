//! The kernels that run this library's work. Each calls a closure that is among its arguments.
//!
//! The library exports a descriptor, as `aqlgraph-hipcc` writes one, and so can be loaded as a module.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use crate::hip::{Opaque, check, hip};
use crate::{Error, Result};

/// They differ only in the name under which a profile shows them.
#[derive(Clone, Copy)]
pub enum Kernel {
    Vector,
    MatrixVector,
    Gemm,
    Triangular,
}

const NAMES: [&CStr; 4] = [c"hipblas_vector", c"hipblas_gemv", c"hipblas_gemm", c"hipblas_trsm"];

type Closure = MaybeUninit<[u64; 31]>;

#[repr(C)]
struct Arguments {
    run: unsafe extern "C" fn(&Closure, usize),
    closure: Closure,
}

#[repr(C)]
struct Batch<'a> {
    packet: *const c_void,
    arguments: &'a Arguments,
    first: u32,
    end: u32,
}

#[repr(C)]
struct Described {
    name: *const c_char,
    entry: extern "C" fn(&Batch) -> *const c_char,
    params: &'static [u32; 3],
    /// The number of parameters, shared and private bytes, the most threads, schedule and flags.
    numbers: [u32; 6],
}

#[repr(C)]
struct Descriptor {
    /// The version, and the numbers of kernels and of variables.
    numbers: [u32; 4],
    kernels: &'static [Described; 4],
    variables: &'static [u64; 0],
    cpu_features: *const c_char,
}

// SAFETY: it is constant, and so is all that it points at.
unsafe impl Sync for Descriptor {}

const fn described(nth: usize) -> Described {
    let params = &[0, size_of::<Arguments>() as u32, 0];
    Described { name: NAMES[nth].as_ptr(), entry, params, numbers: [1, 0, 0, 1, 0, 0] }
}

#[unsafe(export_name = "aqlgraph_module")]
static DESCRIPTOR: Descriptor = Descriptor {
    numbers: [2, NAMES.len() as u32, 0, 0],
    kernels: &[described(0), described(1), described(2), described(3)],
    variables: &[],
    cpu_features: c"".as_ptr(),
};

extern "C" fn entry(batch: &Batch) -> *const c_char {
    let Arguments { run, closure } = batch.arguments;
    // SAFETY: `launch` paired the function with the closure.
    (batch.first..batch.end).for_each(|block| unsafe { run(closure, block as usize) });
    std::ptr::null()
}

/// The kernels as one device has loaded them.
#[derive(Clone, Copy)]
pub struct Kernels([Opaque; 4]);

impl Kernels {
    pub fn of_current_device() -> Result<Self> {
        static LOADED: Mutex<BTreeMap<i32, Kernels>> = Mutex::new(BTreeMap::new());
        let (hip, mut device) = (hip()?, 0);
        // SAFETY: it only writes the number.
        check(unsafe { (hip.hipGetDevice)(&mut device) }, Error::NotInitialized)?;
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&kernels) = loaded.get(&device) {
            return Ok(kernels);
        }
        let (mut module, mut functions) = (0, [0; 4]);
        // SAFETY: the path is a C string, and names this library.
        if unsafe { (hip.hipModuleLoad)(&mut module, hip.path.as_ptr()) } != 0 {
            eprintln!("aqlgraph: this hipBLAS runs on the CPU device only; on a GPU, link AMD's");
            return Err(Error::ArchMismatch);
        }
        for (function, name) in functions.iter_mut().zip(NAMES) {
            // SAFETY: the module is loaded, and the name is a C string.
            let code = unsafe { (hip.hipModuleGetFunction)(function, module, name.as_ptr()) };
            check(code, Error::NotInitialized)?;
        }
        Ok(*loaded.entry(device).or_insert(Self(functions)))
    }

    /// Has the stream call `work` with each number below `blocks`, on any threads.
    pub fn launch<F>(self, kernel: Kernel, stream: Opaque, blocks: usize, work: F) -> Result
    where
        F: Fn(usize) + Copy + 'static,
    {
        unsafe extern "C" fn run<F: Fn(usize)>(closure: &Closure, block: usize) {
            // SAFETY: `launch` wrote an `F` there, and a copy of one is one.
            unsafe { (*closure.as_ptr().cast::<F>())(block) }
        }
        const { assert!(size_of::<F>() <= size_of::<Closure>() && align_of::<F>() <= 8) };
        let blocks = u32::try_from(blocks).map_err(|_| Error::NotSupported)?;
        if blocks == 0 {
            return Ok(());
        }
        let mut arguments = Arguments { run: run::<F>, closure: Closure::zeroed() };
        // SAFETY: it fits, as was asserted.
        unsafe { arguments.closure.as_mut_ptr().cast::<F>().write(work) };
        let (function, list) = (self.0[kernel as usize], (&raw const arguments).cast());
        let launch = hip()?.hipModuleLaunchKernel;
        // SAFETY: the list holds the kernel's one argument, which the launch copies.
        let code = unsafe { launch(function, blocks, 1, 1, 1, 1, 1, 0, stream, &list, 0) };
        check(code, Error::ExecutionFailed)
    }
}
