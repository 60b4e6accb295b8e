//! Where kernel arguments go, and how those in the GPU's own memory are made visible to it.

use std::sync::Arc;

use super::gpu::Gpu;
use super::pool::Pool;
use super::read_back::{read_back, store_fence};
use crate::code_object::Target;
use crate::config::Settings;
use crate::error::Result;
use crate::kernarg::{KernargMemory, Usage};
use crate::pages::Pages;

/// As in AMD's HIP. No two blocks share a line of the GPU's cache.
pub(super) const ALIGN: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Placement {
    Host,
    /// On the device, over a link that keeps writes in order.
    Coherent,
    /// On the device, followed by a flush through the register at this address.
    HdpFlush(usize),
    ReadBack,
}

/// What the placement depends on.
#[derive(Clone, Copy)]
struct Facts<'a> {
    target: &'a Target,
    forced: Option<bool>,
    has_large_bar: bool,
    is_on_xgmi: bool,
    /// If it is valid, and its use is permitted.
    hdp_register: Option<usize>,
}

impl Facts<'_> {
    /// A flush costs about a microsecond. An exec pays it once, and then saves a read over PCIe in
    /// each kernel of each launch.
    fn placement(self, usage: Usage) -> Placement {
        let processor = self.target.processor();
        let hdp_is_unreliable = processor.starts_with("gfx101")
            || processor.len() == "gfx908".len() && processor < "gfx908";
        let is_replayed = matches!(usage, Usage::Replayed);
        let is_wanted = self.forced.unwrap_or(is_replayed || self.target.is_mi300_series());
        match self.hdp_register.filter(|_| !hdp_is_unreliable) {
            _ if !(self.has_large_bar && is_wanted) => Placement::Host,
            _ if self.is_on_xgmi => Placement::Coherent,
            Some(register) => Placement::HdpFlush(register),
            None if is_replayed || self.target.is_mi200_or_later() => Placement::ReadBack,
            None => Placement::Host,
        }
    }
}

/// A placement and its memory, for each [`Usage`].
pub(super) struct Kernargs([(Placement, Arc<Pool>); 2]);

impl Kernargs {
    pub fn new(gpu: &'static Gpu, settings: &Settings) -> Arc<Self> {
        let facts = Facts {
            target: &gpu.info.target,
            forced: settings.device_kernargs,
            has_large_bar: gpu.has_large_bar,
            is_on_xgmi: gpu.is_on_xgmi,
            hdp_register: gpu.hdp_register.filter(|_| settings.hdp_flush),
        };
        let [on_host, on_device] =
            [gpu.kernarg_pool, gpu.device_pool].map(|pool| Pool::for_arguments(gpu, pool));
        Arc::new(Self([Usage::Replayed, Usage::Once].map(|usage| match facts.placement(usage) {
            Placement::Host => (Placement::Host, Arc::clone(&on_host)),
            placement => (placement, Arc::clone(&on_device)),
        })))
    }

    pub fn are_replayed_from_gpu(&self) -> bool {
        self.0[Usage::Replayed as usize].0 != Placement::Host
    }
}

impl KernargMemory for Kernargs {
    fn align(&self) -> usize {
        ALIGN
    }

    fn allocate(&self, usage: Usage, bytes: usize) -> Result<Pages> {
        self.0[usage as usize].1.allocate(bytes, ALIGN)
    }

    fn flush(&self, usage: Usage, last_written: &mut u8) -> bool {
        match self.0[usage as usize].0 {
            Placement::Host => return false,
            Placement::Coherent => {
                store_fence();
                return false;
            }
            Placement::HdpFlush(register) => {
                let register = std::ptr::with_exposed_provenance_mut::<u32>(register);
                store_fence();
                // SAFETY: ROCr has mapped the register for good.
                unsafe {
                    register.write_volatile(1);
                    register.read_volatile();
                }
            }
            Placement::ReadBack => read_back(last_written),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::Placement::{Coherent, HdpFlush, Host, ReadBack};
    use super::*;

    #[test]
    fn the_first_match_wins() {
        let (on, off, hdp) = (Some(true), Some(false), Some(64));
        #[rustfmt::skip]
        let table = [
            // Processor, forced, large BAR, XGMI, HDP register; then for an exec, and for plain work.
            ("gfx942", None, true, false, None, [ReadBack, ReadBack]),
            ("gfx950", None, true, false, None, [ReadBack, ReadBack]),
            ("gfx940", None, true, false, hdp, [HdpFlush(64), HdpFlush(64)]),
            ("gfx941", None, true, true, hdp, [Coherent, Coherent]),
            ("gfx942", off, true, true, hdp, [Host, Host]),
            ("gfx942", on, false, true, hdp, [Host, Host]),
            ("gfx90a", None, true, true, hdp, [Coherent, Host]),
            ("gfx90a", on, true, false, None, [ReadBack, ReadBack]),
            ("gfx90a", on, true, false, hdp, [HdpFlush(64), HdpFlush(64)]),
            ("gfx908", on, true, false, hdp, [HdpFlush(64), HdpFlush(64)]),
            ("gfx908", on, true, false, None, [ReadBack, Host]),
            ("gfx906", on, true, false, hdp, [ReadBack, Host]),
            ("gfx906", on, true, true, hdp, [Coherent, Coherent]),
            ("gfx1012", on, true, false, hdp, [ReadBack, Host]),
            ("gfx1030", on, true, false, hdp, [HdpFlush(64), HdpFlush(64)]),
            ("gfx1100", None, true, false, None, [ReadBack, Host]),
            ("gfx1100", None, false, false, None, [Host, Host]),
        ];
        for (processor, forced, has_large_bar, is_on_xgmi, hdp_register, expected) in table {
            let target = &Target::parse(processor).unwrap();
            let facts = Facts { target, forced, has_large_bar, is_on_xgmi, hdp_register };
            let found = [Usage::Replayed, Usage::Once].map(|usage| facts.placement(usage));
            assert_eq!(found, expected, "{processor} {forced:?} {hdp_register:?}");
        }
    }
}
