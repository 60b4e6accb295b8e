//! Where kernel arguments go, and how those in the GPU's own memory are made visible to it.

use std::sync::Arc;

use super::gpu::Gpu;
use super::pool::Pool;
use super::read_back::{read_back, store_fence};
use crate::config::Settings;
use crate::error::Result;
use crate::kernarg::KernargMemory;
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
    processor: &'a str,
    forced: Option<bool>,
    has_large_bar: bool,
    is_on_xgmi: bool,
    /// If it is valid, and its use is permitted.
    hdp_register: Option<usize>,
}

impl Facts<'_> {
    fn placement(self) -> Placement {
        let hdp_is_unreliable = self.processor.starts_with("gfx101")
            || self.processor.len() == "gfx908".len() && self.processor < "gfx908";
        match self.hdp_register {
            _ if !(self.has_large_bar && self.forced.unwrap_or(Gpu::is_mi300(self.processor))) => {
                Placement::Host
            }
            _ if self.is_on_xgmi => Placement::Coherent,
            Some(_) if hdp_is_unreliable => Placement::Host,
            Some(register) => Placement::HdpFlush(register),
            None if Gpu::is_mi200_or_mi300(self.processor) => Placement::ReadBack,
            None => Placement::Host,
        }
    }
}

pub(super) struct Kernargs {
    placement: Placement,
    pool: Arc<Pool>,
}

impl Kernargs {
    pub fn new(gpu: &'static Gpu, settings: &Settings) -> Arc<Self> {
        let facts = Facts {
            processor: gpu.info.target.processor(),
            forced: settings.device_kernargs,
            has_large_bar: gpu.has_large_bar,
            is_on_xgmi: gpu.is_on_xgmi,
            hdp_register: gpu.hdp_register.filter(|_| settings.hdp_flush),
        };
        let placement = facts.placement();
        let pool = if placement == Placement::Host { gpu.kernarg_pool } else { gpu.device_pool };
        Arc::new(Self { placement, pool: Pool::shared(gpu, pool) })
    }
}

impl KernargMemory for Kernargs {
    fn align(&self) -> usize {
        ALIGN
    }

    fn allocate(&self, bytes: usize) -> Result<Pages> {
        self.pool.allocate(bytes, ALIGN)
    }

    fn flush(&self, last_written: &mut u8) -> bool {
        match self.placement {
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
            // Processor, forced, large BAR, XGMI, HDP register.
            ("gfx942", None, true, false, None, ReadBack),
            ("gfx940", None, true, false, hdp, HdpFlush(64)),
            ("gfx941", None, true, true, hdp, Coherent),
            ("gfx942", off, true, true, hdp, Host),
            ("gfx942", on, false, true, hdp, Host),
            ("gfx90a", None, true, true, hdp, Host),
            ("gfx90a", on, true, false, None, ReadBack),
            ("gfx90a", on, true, false, hdp, HdpFlush(64)),
            ("gfx908", on, true, false, hdp, HdpFlush(64)),
            ("gfx908", on, true, false, None, Host),
            ("gfx906", on, true, false, hdp, Host),
            ("gfx906", on, true, true, hdp, Coherent),
            ("gfx803", on, true, false, hdp, Host),
            ("gfx1012", on, true, false, hdp, Host),
            ("gfx1030", on, true, false, hdp, HdpFlush(64)),
            ("gfx1100", on, true, false, None, Host),
        ];
        for (processor, forced, has_large_bar, is_on_xgmi, hdp_register, expected) in table {
            let facts = Facts { processor, forced, has_large_bar, is_on_xgmi, hdp_register };
            assert_eq!(facts.placement(), expected, "{processor} {forced:?} {hdp_register:?}");
        }
    }
}
