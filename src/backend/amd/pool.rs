//! Blocks of one of ROCr's memory pools.
//!
//! An allocation of ROCr's takes several system calls and at least a page. So small blocks are cut
//! from chunks, and some larger ones are kept for reuse.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::gpu::Gpu;
use super::rocr::{Handle, Status};
use crate::error::{Result, refuse};
use crate::limits::MAX_STAGED_BYTES;
use crate::pages::{Lender, Pages};
use crate::sync::lock;

/// What ROCr aligns its allocations to.
const PAGE: usize = 4096;
const SMALLEST: usize = 128;
const LARGEST_CUT: usize = 64 << 10;
const CHUNK: usize = 256 << 10;
const LARGEST_KEPT: usize = 4 << 20;
/// Of each size that is not cut from a chunk.
const MOST_KEPT: usize = 4;
/// Of each size that uploads are staged in. A stream gives 50 back at a time, by default.
const MOST_STAGES_KEPT: usize = 64;

pub(super) struct Pool {
    gpu: &'static Gpu,
    handle: Handle,
    /// `hsa_amd_memory_pool_flag_t`.
    flags: u32,
    /// Who needs access, if anyone does besides the pool's own agent.
    users: Vec<Handle>,
    /// Without them, each block is an allocation of its own.
    shelves: Option<Mutex<Shelves>>,
}

#[derive(Default)]
struct Shelves {
    chunks: Vec<usize>,
    /// By the logarithm of their size.
    free: [Vec<usize>; LARGEST_KEPT.ilog2() as usize + 1],
}

impl Pool {
    /// The GPU's own memory, which ROCr itself cuts from larger blocks.
    pub fn on_device(gpu: &'static Gpu, handle: Handle) -> Arc<Self> {
        Arc::new(Self { gpu, handle, flags: 0, users: Vec::new(), shelves: None })
    }

    /// The host's memory, for all these GPUs.
    pub fn on_host(gpu: &'static Gpu, handle: Handle, gpus: &[Handle]) -> Arc<Self> {
        let users = [gpus, &[gpu.host]].concat();
        Arc::new(Self { gpu, handle, flags: 0, users, shelves: Some(Mutex::default()) })
    }

    /// Memory that the host writes and the GPU's command processor reads. Newer ones demand that it
    /// be executable.
    pub fn for_arguments(gpu: &'static Gpu, handle: Handle) -> Arc<Self> {
        const EXECUTABLE: u32 = 4;
        let users = vec![gpu.agent, gpu.host];
        Arc::new(Self { gpu, handle, flags: EXECUTABLE, users, shelves: Some(Mutex::default()) })
    }

    /// At least `bytes`, with any contents.
    pub fn allocate(self: &Arc<Self>, bytes: usize, align: usize) -> Result<Pages> {
        let padded = bytes.max(SMALLEST).checked_add(if align > PAGE { align } else { 0 });
        let Some(padded) = padded.filter(|&padded| padded <= isize::MAX as usize / 2) else {
            refuse!(OutOfMemory, "cannot allocate {bytes} bytes");
        };
        let (base, size) = match &self.shelves {
            Some(shelves) if padded <= LARGEST_KEPT => {
                let size = padded.max(align.min(PAGE)).next_power_of_two();
                (self.take(&mut lock(shelves), size)?, size)
            }
            _ => (self.obtain(padded)?, padded),
        };
        let base = NonNull::new(std::ptr::with_exposed_provenance_mut(base)).expect("it is memory");
        // SAFETY: the block was just taken. It is aligned to its size or to a page, or is padded.
        Ok(unsafe { Pages::lent(Arc::clone(self) as _, base, size, align) })
    }

    fn take(&self, shelves: &mut Shelves, size: usize) -> Result<usize> {
        let free = &mut shelves.free[size.ilog2() as usize];
        if free.is_empty() && size <= LARGEST_CUT {
            let chunk = self.obtain(CHUNK)?;
            shelves.chunks.push(chunk);
            free.extend((chunk..chunk + CHUNK).step_by(size).rev());
        }
        free.pop().map_or_else(|| self.obtain(size), Ok)
    }

    fn obtain(&self, bytes: usize) -> Result<usize> {
        let (rocr, mut base) = (self.gpu.rocr, std::ptr::null_mut());
        // SAFETY: the pool is ROCr's.
        let mut allocate = |flags| unsafe {
            (rocr.hsa_amd_memory_pool_allocate)(self.handle, bytes, flags, &mut base)
        };
        let status = match allocate(self.flags) {
            // Before 6.2, ROCr refuses a flag that it does not know.
            Status::INVALID_ARGUMENT => allocate(0),
            status => status,
        };
        rocr.check(status, format_args!("allocate {bytes} bytes"))?;
        if !self.users.is_empty() {
            let (count, users) = (self.users.len() as u32, self.users.as_ptr());
            // SAFETY: `base` is the start of an allocation, and the flags are reserved.
            let status =
                unsafe { (rocr.hsa_amd_agents_allow_access)(count, users, std::ptr::null(), base) };
            rocr.check(status, format_args!("share {bytes} bytes with the GPU"))
                .inspect_err(|_| self.release(base.expose_provenance()))?;
        }
        Ok(base.expose_provenance())
    }

    fn release(&self, base: usize) {
        let base = std::ptr::with_exposed_provenance_mut(base);
        // SAFETY: `obtain` gave it, and nothing uses it. If ROCr refuses, it is only lost.
        let _ = unsafe { (self.gpu.rocr.hsa_amd_memory_pool_free)(base) };
    }
}

impl Lender for Pool {
    unsafe fn take_back(&self, base: NonNull<u8>, bytes: usize) {
        if !self.gpu.may_free() {
            return;
        }
        if let Some(shelves) = self.shelves.as_ref().filter(|_| bytes <= LARGEST_KEPT) {
            let free = &mut lock(shelves).free[bytes.ilog2() as usize];
            let most = if bytes <= MAX_STAGED_BYTES { MOST_STAGES_KEPT } else { MOST_KEPT };
            if bytes <= LARGEST_CUT || free.len() < most {
                return free.push(base.addr().get());
            }
        }
        self.release(base.addr().get());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(shelves) = self.shelves.as_ref().filter(|_| self.gpu.may_free()) {
            let shelves = lock(shelves);
            let kept = shelves.free[LARGEST_CUT.ilog2() as usize + 1..].iter().flatten();
            shelves.chunks.iter().chain(kept).for_each(|&base| self.release(base));
        }
    }
}
