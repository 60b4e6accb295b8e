//! Managed memory: pages of the host's own that GPUs use in place, and whose grain can change.
//!
//! That takes the driver's shared virtual memory. Without it, managed memory is pinned memory, and
//! keeps its grain, as in AMD's HIP.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;

use super::gpu::Gpu;
use super::rocr::Handle;
use crate::backend::Grain;
use crate::error::{Result, refuse};
use crate::pages::{Lender, Pages};
use crate::sync::lock;

const PAGE: usize = 4096;

/// `hsa_amd_svm_attribute_t`.
const IS_COARSE: u64 = 0;
const ACCESSIBLE_IN_PLACE: u64 = 0x201;

/// The driver forgets a range when it is unmapped.
struct Mapping {
    gpu: &'static Gpu,
    pages: Mutex<Option<MmapMut>>,
}

impl Lender for Mapping {
    unsafe fn take_back(&self, _: NonNull<u8>, _: usize) {
        if !self.gpu.may_free() {
            std::mem::forget(lock(&self.pages).take());
        }
    }
}

/// Zeroed memory that the host and all of `agents` can use.
pub(super) fn allocate(
    gpu: &'static Gpu,
    agents: &[Handle],
    grain: Grain,
    bytes: usize,
    align: usize,
) -> Result<Pages> {
    let padded = bytes.max(1).checked_add(if align > PAGE { align } else { 0 });
    let Some(Ok(mut pages)) = padded.map(MmapMut::map_anon) else {
        refuse!(OutOfMemory, "cannot allocate {bytes} bytes");
    };
    let (base, len) = (NonNull::from(&mut pages[..]).cast::<u8>(), pages.len());
    let mut attributes: Vec<_> = agents.iter().map(|&agent| [ACCESSIBLE_IN_PLACE, agent]).collect();
    attributes.push(attribute_for(grain));
    let start = base.as_ptr().expose_provenance();
    set_attributes(gpu, start..start + len, &attributes)?;
    // SAFETY: the mapping is new, and lasts as long as its lender.
    Ok(unsafe {
        Pages::lent(Arc::new(Mapping { gpu, pages: Some(pages).into() }), base, len, align)
    })
}

pub(super) fn set_grain(gpu: &Gpu, range: Range<usize>, grain: Grain) -> Result<()> {
    if range.is_empty() || !gpu.rocr.has_shared_virtual_memory() {
        return Ok(());
    }
    set_attributes(gpu, range, &[attribute_for(grain)])
}

fn attribute_for(grain: Grain) -> [u64; 2] {
    [IS_COARSE, (grain == Grain::Coarse).into()]
}

fn set_attributes(gpu: &Gpu, range: Range<usize>, attributes: &[[u64; 2]]) -> Result<()> {
    let set = gpu.rocr.hsa_amd_svm_attributes_set;
    // SAFETY: the driver checks the range, and the list is that long.
    let status = unsafe { set(range.start, range.len(), attributes.as_ptr(), attributes.len()) };
    gpu.rocr.check(status, format_args!("give the GPU {} bytes of managed memory", range.len()))
}
