//! The host's copies into and out of the GPU's own memory.
//!
//! The host never loads a buffer from there or stores to one, even where it is mapped. It goes
//! through two pinned stages in turn, and fills or empties one while a copy engine has the other.

use std::ptr::{null, null_mut, with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicU64, Ordering};

use super::gpu::Gpu;
use super::memory::Memory;
use super::rocr::{Handle, PointerInfo};
use super::signals::OwnedSignal;
use crate::error::Result;
use crate::pages::Pages;

const STAGE_BYTES: usize = 1 << 20;
/// The most copies that one stage has in flight.
const BATCH: usize = 256;

/// Relaxed, with no partner: whatever orders later work after a copy orders this too.
static WRITES: AtomicU64 = AtomicU64::new(0);

/// Counts the copies into any GPU's memory, which leave stale lines in its caches.
pub(super) fn writes() -> u64 {
    WRITES.load(Ordering::Relaxed)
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
        let mut pieces = rows
            .flat_map(|row| {
                let piece = move |at| (row.map(|start| start + at), stage_bytes.min(width - at));
                (0..width).step_by(stage_bytes).map(piece)
            })
            .peekable();
        // Without atomics, a copy engine sets a signal rather than dropping it.
        let batch_len =
            (stage_bytes / width).clamp(1, if self.gpu.has_atomics { BATCH } else { 1 });
        let (mut busy, mut idle): (Option<Stage>, Option<Stage>) = (None, None);
        while pieces.peek().is_some() {
            let mut stage = match idle.take() {
                Some(stage) => stage,
                None => Stage::new(self, ends, stage_bytes, width)?,
            };
            // SAFETY: the caller's promise; and the stage has a slot for each piece.
            unsafe { stage.start(pieces.by_ref().take(batch_len))? };
            idle = busy.replace(stage);
            // SAFETY: the caller's promise.
            idle.iter_mut().try_for_each(|stage| unsafe { stage.finish() })?;
        }
        // SAFETY: the caller's promise.
        busy.iter_mut().try_for_each(|stage| unsafe { stage.finish() })
    }
}

/// Pinned memory with a slot for each of some pieces, and the copies that are using it.
struct Stage {
    gpu: &'static Gpu,
    ends: [End; 2],
    pages: Pages,
    /// From slot to slot.
    stride: usize,
    pieces: Vec<Piece>,
    /// How many copies are unfinished.
    pending: OwnedSignal,
}

impl Stage {
    fn new(memory: &Memory, ends: [End; 2], bytes: usize, stride: usize) -> Result<Self> {
        let (gpu, pages) = (memory.gpu, memory.pinned.allocate(bytes, 1)?);
        let pending = OwnedSignal::new(gpu, true)?;
        Ok(Self { gpu, ends, pages, stride, pieces: Vec::new(), pending })
    }

    fn slots(&self) -> impl Iterator<Item = (Piece, usize)> {
        self.pieces.iter().copied().zip((self.pages.address()..).step_by(self.stride))
    }

    /// # Safety
    /// The pieces fit its slots. Their ends are live, and free of conflicts, until it is finished
    /// or dropped.
    unsafe fn start(&mut self, pieces: impl Iterator<Item = Piece>) -> Result<()> {
        self.pieces.extend(pieces);
        let (rocr, ends, signal) = (self.gpu.rocr, self.ends, self.pending.handle());
        self.slots().try_for_each(|(([target, source], bytes), slot)| {
            let place = |end, address| match end {
                End::Host(_) => (slot, self.gpu.host),
                End::Gpu(agent) => (address, agent),
            };
            let ((to, to_agent), (from, from_agent)) =
                (place(ends[0], target), place(ends[1], source));
            self.pending.subtract(-1);
            let copy = rocr.hsa_amd_memory_async_copy;
            // SAFETY: the caller's promise; and the slot lasts until the signal has dropped.
            let status = unsafe {
                if let End::Host(shift) = ends[1] {
                    move_bytes(slot, source.wrapping_add(shift), bytes);
                }
                copy(to, to_agent, from, from_agent, bytes, 0, null(), signal)
            };
            rocr.check(status, "copy").inspect_err(|_| _ = self.pending.subtract(1))
        })
    }

    /// # Safety
    /// The promise that `start` was given still holds.
    unsafe fn finish(&mut self) -> Result<()> {
        self.gpu.await_zero(&self.pending)?;
        if let End::Host(shift) = self.ends[0] {
            // SAFETY: the caller's promise; and the slots are filled.
            self.slots().for_each(|(([to, _], bytes), slot)| unsafe {
                move_bytes(to.wrapping_add(shift), slot, bytes)
            });
        } else {
            WRITES.fetch_add(1, Ordering::Relaxed);
        }
        self.pieces.clear();
        Ok(())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // It fails only after a fault, when nothing is freed.
        let _ = self.gpu.await_zero(&self.pending);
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
