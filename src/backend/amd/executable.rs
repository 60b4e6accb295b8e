//! A code object that ROCr has loaded.

use std::ffi::CString;
use std::ops::Range;
use std::ptr::{null, null_mut};

use super::gpu::Gpu;
use super::rocr::{Handle, Status};
use crate::code_object::CodeObject;
use crate::error::{Result, refuse};

/// `hsa_executable_symbol_info_t`.
const KIND: u32 = 0;
const VARIABLE_SIZE: u32 = 9;
const VARIABLE_ADDRESS: u32 = 21;
const KERNEL_OBJECT: u32 = 22;

pub(super) struct Executable {
    gpu: &'static Gpu,
    /// Both are 0 until they are made.
    reader: Handle,
    handle: Handle,
    /// ROCr keeps pointing at these, for debuggers and profilers.
    bytes: Vec<u8>,
}

impl Executable {
    pub fn load(gpu: &'static Gpu, code: &CodeObject<'_>) -> Result<Self> {
        const DEFAULT_ROUNDING: u32 = 0;
        gpu.check_fault()?;
        let rocr = gpu.rocr;
        let mut this =
            Self { gpu, reader: 0, handle: 0, bytes: code.labelled_for(&gpu.info.target) };
        // SAFETY: the bytes are a checked code object, and outlive the reader and the executable.
        unsafe {
            this.reader = rocr.get("read a code object", |reader| {
                (rocr.hsa_code_object_reader_create_from_memory)(
                    this.bytes.as_ptr(),
                    this.bytes.len(),
                    reader,
                )
            })?;
            this.handle = rocr.get("make an executable", |handle| {
                (rocr.hsa_executable_create_alt)(gpu.profile, DEFAULT_ROUNDING, null(), handle)
            })?;
            let load = rocr.hsa_executable_load_agent_code_object;
            match load(this.handle, gpu.agent, this.reader, null(), null_mut()) {
                status @ (Status::SUCCESS | Status::OUT_OF_RESOURCES) => {
                    rocr.check(status, "load a code object")?
                }
                status => {
                    refuse!(InvalidCode, "ROCr refuses the code object ({})", rocr.describe(status))
                }
            }
            let handle = this.handle;
            let freeze = move || (rocr.hsa_executable_freeze)(handle, null());
            rocr.check(gpu.unless_faulted(freeze)?, "load a code object")?;
        }
        Ok(this)
    }

    fn symbol(&self, name: &str, kind: u32) -> Option<Handle> {
        let (name, mut symbol) = (CString::new(name).ok()?, 0);
        let find = self.gpu.rocr.hsa_executable_get_symbol_by_name;
        // SAFETY: the executable is frozen.
        let status = unsafe { find(self.handle, name.as_ptr(), &self.gpu.agent, &mut symbol) };
        (status == Status::SUCCESS && self.info(symbol, KIND).ok()? == u64::from(kind))
            .then_some(symbol)
    }

    /// An attribute of 32 or 64 bits.
    fn info(&self, symbol: Handle, attribute: u32) -> Result<u64> {
        let rocr = self.gpu.rocr;
        // SAFETY: there is room for either.
        rocr.get("describe a symbol", |value: *mut u64| unsafe {
            (rocr.hsa_executable_symbol_get_info)(symbol, attribute, value.cast())
        })
    }

    /// What a dispatch packet holds for the kernel with this descriptor.
    pub fn kernel(&self, descriptor: &str) -> Result<u64> {
        const KERNEL: u32 = 1;
        match self.symbol(descriptor, KERNEL) {
            Some(symbol) => self.info(symbol, KERNEL_OBJECT),
            None => refuse!(InvalidCode, "ROCr finds no kernel descriptor `{descriptor}`"),
        }
    }

    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        const VARIABLE: u32 = 0;
        let Some(symbol) = self.symbol(name, VARIABLE) else {
            refuse!(NotFound, "the module has no variable `{name}`");
        };
        let start = self.info(symbol, VARIABLE_ADDRESS)? as usize;
        Ok(start..start + self.info(symbol, VARIABLE_SIZE)? as usize)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if !self.gpu.may_free() {
            return std::mem::forget(std::mem::take(&mut self.bytes));
        }
        // SAFETY: no launch has its kernels. ROCr refuses a handle of 0, which is harmless.
        unsafe {
            let _ = (self.gpu.rocr.hsa_executable_destroy)(self.handle);
            let _ = (self.gpu.rocr.hsa_code_object_reader_destroy)(self.reader);
        }
    }
}
