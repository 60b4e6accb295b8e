//! The device's memory, of each kind and grain.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use super::gpu::Gpu;
use super::managed;
use super::pool::Pool;
use super::rocr::Handle;
use super::runtime::visible_gpus;
use crate::backend::{Grain, MemoryKind};
use crate::error::Result;
use crate::pages::Pages;

pub(super) struct Memory {
    pub gpu: &'static Gpu,
    /// The visible GPUs, all of which are given whatever is in the host's memory.
    agents: Vec<Handle>,
    /// By [`Grain`].
    device: [Arc<Pool>; 3],
    pub pinned: Arc<Pool>,
    coarse_pinned: Arc<Pool>,
    /// For the arguments of the device's own dispatches, which need no flush.
    pub arguments: Arc<Pool>,
}

impl Memory {
    pub fn new(gpu: &'static Gpu) -> Arc<Self> {
        let agents: Vec<_> = visible_gpus().iter().map(|gpu| gpu.agent).collect();
        let pinned = Pool::on_host(gpu, gpu.pinned_pool, &agents);
        // Where the GPU has no such memory, the host's is as coherent.
        let own = |pool: Option<Handle>| {
            pool.map_or_else(|| Arc::clone(&pinned), |pool| Pool::on_device(gpu, pool))
        };
        let (fine, uncached) = (gpu.fine_device_pool, gpu.uncached_device_pool);
        Arc::new(Self {
            gpu,
            device: [Some(gpu.device_pool), fine.or(uncached), uncached.or(fine)].map(own),
            coarse_pinned: Pool::on_host(gpu, gpu.coarse_pinned_pool, &agents),
            arguments: Pool::for_arguments(gpu, gpu.kernarg_pool),
            pinned,
            agents,
        })
    }

    pub fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages> {
        let grain = if kind == MemoryKind::Device { Grain::Coarse } else { Grain::Fine };
        self.allocate_with(kind, grain, bytes, align)
    }

    pub fn allocate_with(
        &self,
        kind: MemoryKind,
        grain: Grain,
        bytes: usize,
        align: usize,
    ) -> Result<Pages> {
        let pool = match (kind, grain) {
            (MemoryKind::Device, _) => {
                // Whole words, for `clear`.
                let bytes = bytes.checked_next_multiple_of(4).unwrap_or(bytes);
                return self.device[grain as usize].allocate(bytes, align);
            }
            (MemoryKind::Managed, _) if self.gpu.rocr.has_shared_virtual_memory() => {
                return managed::allocate(self.gpu, &self.agents, grain, bytes, align);
            }
            (_, Grain::Coarse) => &self.coarse_pinned,
            _ => &self.pinned,
        };
        let pages = pool.allocate(bytes, align)?;
        // SAFETY: the pages are new, and the host's.
        unsafe { with_exposed_provenance_mut::<u8>(pages.address()).write_bytes(0, bytes) };
        Ok(pages)
    }

    pub fn clear(&self, pages: &Pages, bytes: usize) -> Result<()> {
        let (rocr, start, words) = (self.gpu.rocr, pages.address(), bytes.div_ceil(4));
        // SAFETY: `allocate` gave the pages that many words, and after a fault nothing is freed.
        let fill = move || unsafe { (rocr.hsa_amd_memory_fill)(start, 0, words) };
        rocr.check(self.gpu.unless_faulted(fill)?, "zero memory")
    }

    /// Into a pool, since the grain that `hsa_amd_memory_lock` gives varies with ROCr's version.
    pub fn pin(&self, range: Range<usize>, grain: Grain) -> Result<usize> {
        let (gpu, agents) = (self.gpu, &self.agents);
        let pool = if grain == Grain::Coarse { gpu.coarse_pinned_pool } else { gpu.pinned_pool };
        let lock = gpu.rocr.hsa_amd_memory_lock_to_pool;
        // SAFETY: it only maps the range, for a list of agents that is that long.
        gpu.rocr.get("pin the host's memory", |address| unsafe {
            lock(range.start, range.len(), agents.as_ptr(), agents.len() as _, pool, 0, address)
        })
    }

    pub fn unpin(&self, address: usize) {
        if self.gpu.may_free() {
            // SAFETY: ROCr checks the address. If it refuses, the range stays pinned.
            let _ = unsafe { (self.gpu.rocr.hsa_amd_memory_unlock)(address) };
        }
    }

    pub fn share_with_peers(&self, address: usize) -> Result<()> {
        // It is the host's memory, which they have.
        if !self.is_on_gpu(address)? {
            return Ok(());
        }
        let peers = visible_gpus().into_iter().filter(|peer| peer.can_reach(self.gpu));
        let peers: Vec<_> = peers.map(|peer| peer.agent).collect();
        let (rocr, start) = (self.gpu.rocr, std::ptr::with_exposed_provenance(address));
        // SAFETY: ROCr checks the address, the list is that long, and the flags are reserved.
        let status = unsafe {
            (rocr.hsa_amd_agents_allow_access)(
                peers.len() as u32,
                peers.as_ptr(),
                std::ptr::null(),
                start,
            )
        };
        rocr.check(status, "share memory with other GPUs")
    }
}
