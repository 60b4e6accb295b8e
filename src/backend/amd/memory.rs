//! The device's memory, and the host's copies into and out of it.
//!
//! The host never loads from the GPU's own memory or stores to it, even where that is mapped. It
//! goes through pinned memory and ROCr's copy engines.

use std::ops::Range;
use std::ptr::{null, null_mut, with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

use super::gpu::Gpu;
use super::pool::Pool;
use super::rocr::{BLOCKED, Handle, LESS_THAN, PointerInfo};
use super::signals::OwnedSignal;
use crate::backend::MemoryKind;
use crate::error::Result;
use crate::pages::Pages;

const STAGE_BYTES: usize = 4 << 20;
/// The most copies that are in flight at once, on one signal.
const BATCH: usize = 256;

pub(super) struct Memory {
    gpu: &'static Gpu,
    device: Arc<Pool>,
    pinned: Arc<Pool>,
}

/// One end of a copy.
#[derive(Clone, Copy)]
enum End {
    /// The host finds it this far from the address that was given.
    Host(usize),
    /// In this agent's own memory.
    Gpu(Handle),
}

/// A copy's target and source, and its bytes.
type Piece = ([usize; 2], usize);

impl Memory {
    pub fn new(gpu: &'static Gpu) -> Arc<Self> {
        Arc::new(Self {
            gpu,
            device: Pool::on_device(gpu),
            pinned: Pool::shared(gpu, gpu.pinned_pool),
        })
    }

    /// Managed memory is pinned memory, as in AMD's HIP where pages cannot migrate.
    pub fn allocate(&self, kind: MemoryKind, bytes: usize, align: usize) -> Result<Pages> {
        if kind == MemoryKind::Device {
            // Whole words, for `clear`.
            return self.device.allocate(bytes.checked_next_multiple_of(4).unwrap_or(bytes), align);
        }
        let pages = self.pinned.allocate(bytes, align)?;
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

    /// As fine-grained memory, like all that is pinned. The grain that `hsa_amd_memory_lock` gives
    /// varies with ROCr's version, and is coarse in 6.2.
    pub fn pin(&self, range: Range<usize>) -> Result<usize> {
        let Gpu { rocr, agent, pinned_pool, .. } = self.gpu;
        let lock = rocr.hsa_amd_memory_lock_to_pool;
        // SAFETY: it only maps the range, for the one agent that it is given.
        rocr.get("pin the host's memory", |address| unsafe {
            lock(range.start, range.len(), agent, 1, *pinned_pool, 0, address)
        })
    }

    pub fn unpin(&self, address: usize) {
        if self.gpu.may_free() {
            // SAFETY: ROCr checks the address. If it refuses, the range stays pinned.
            let _ = unsafe { (self.gpu.rocr.hsa_amd_memory_unlock)(address) };
        }
    }

    pub fn is_on_gpu(&self, address: usize) -> Result<bool> {
        Ok(matches!(self.end(address)?, End::Gpu(_)))
    }

    fn end(&self, address: usize) -> Result<End> {
        const UNKNOWN: u32 = 0;
        let rocr = self.gpu.rocr;
        let mut info =
            PointerInfo { size: size_of::<PointerInfo>() as u32, ..PointerInfo::default() };
        // SAFETY: it takes any address, and no list of agents is asked for.
        let status = unsafe {
            (rocr.hsa_amd_pointer_info)(address, &mut info, null(), null_mut(), null_mut())
        };
        rocr.check(status, "look an address up")?;
        let is_agents = (info.agent_base..info.agent_base + info.bytes).contains(&address);
        Ok(match info.kind {
            UNKNOWN => End::Host(0),
            _ if super::runtime::opened().iter().any(|gpu| gpu.agent == info.owner) => {
                End::Gpu(info.owner)
            }
            // Pinning may have given the range a second address, which only the GPU can use.
            _ if is_agents && info.host_base != 0 => {
                End::Host(info.host_base.wrapping_sub(info.agent_base))
            }
            _ => End::Host(0),
        })
    }

    /// Copies `width` bytes for each target and source in `rows`, and waits for that.
    ///
    /// # Safety
    /// The targets lie in one live allocation, and the sources in one. Nothing conflicts with it.
    pub unsafe fn copy_rows(
        &self,
        rows: impl Iterator<Item = [usize; 2]>,
        width: usize,
    ) -> Result<()> {
        let mut rows = rows.peekable();
        let Some(&[target, source]) = rows.peek().filter(|_| width > 0) else { return Ok(()) };
        let (ends, stage_bytes) =
            ([self.end(target)?, self.end(source)?], width.saturating_mul(rows.size_hint().0));
        if let [End::Host(to), End::Host(from)] = ends {
            // SAFETY: the caller's promise.
            rows.for_each(|[t, s]| unsafe {
                move_bytes(t.wrapping_add(to), s.wrapping_add(from), width)
            });
            return Ok(());
        }
        self.gpu.check_fault()?;
        let stage_bytes = stage_bytes.clamp(1, STAGE_BYTES);
        let stage = self.pinned.allocate(stage_bytes, 1)?;
        let mut pieces = rows.flat_map(|row| {
            let piece = move |at| (row.map(|start| start + at), stage_bytes.min(width - at));
            (0..width).step_by(stage_bytes).map(piece)
        });
        // Without atomics, a copy engine sets a signal rather than dropping it.
        let batch_len =
            (stage_bytes / width).clamp(1, if self.gpu.has_atomics { BATCH } else { 1 });
        let done = OwnedSignal::new(self.gpu, true)?;
        loop {
            let batch: Vec<Piece> = pieces.by_ref().take(batch_len).collect();
            if batch.is_empty() {
                return Ok(());
            }
            // SAFETY: the caller's promise; and the stage has room for the batch.
            unsafe { self.copy_batch(&batch, ends, (stage.address(), width), &done)? };
        }
    }

    /// # Safety
    /// As for `copy_rows`. The stage has a slot for each piece, one every `stride` bytes.
    unsafe fn copy_batch(
        &self,
        batch: &[Piece],
        ends: [End; 2],
        (stage, stride): (usize, usize),
        done: &OwnedSignal,
    ) -> Result<()> {
        let rocr = self.gpu.rocr;
        let slots = || batch.iter().zip((stage..).step_by(stride));
        let started = slots().try_for_each(|(&([target, source], bytes), slot)| {
            let place = |end, address| match end {
                End::Host(_) => (slot, self.gpu.host),
                End::Gpu(agent) => (address, agent),
            };
            let ((to, to_agent), (from, from_agent)) =
                (place(ends[0], target), place(ends[1], source));
            done.subtract(-1);
            // SAFETY: the caller's promise; and both places last until `done` has dropped.
            let status = unsafe {
                if let End::Host(shift) = ends[1] {
                    move_bytes(slot, source.wrapping_add(shift), bytes);
                }
                (rocr.hsa_amd_memory_async_copy)(
                    to,
                    to_agent,
                    from,
                    from_agent,
                    bytes,
                    0,
                    null(),
                    done.handle(),
                )
            };
            rocr.check(status, "copy").inspect_err(|_| _ = done.subtract(1))
        });
        let patience = rocr.ticks_per_second() / 10;
        // SAFETY: the signal is ROCr's.
        while unsafe {
            (rocr.hsa_signal_wait_scacquire)(done.handle(), LESS_THAN, 1, patience, BLOCKED)
        } > 0
        {
            self.gpu.check_fault()?;
        }
        started?;
        if let End::Host(shift) = ends[0] {
            // SAFETY: the caller's promise; and the slots are filled.
            slots().for_each(|(&([to, _], bytes), slot)| unsafe {
                move_bytes(to.wrapping_add(shift), slot, bytes)
            });
        }
        Ok(())
    }
}

/// # Safety
/// Both ranges are the host's, and live.
unsafe fn move_bytes(target: usize, source: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        with_exposed_provenance_mut::<u8>(target).copy_from(with_exposed_provenance(source), bytes)
    }
}
