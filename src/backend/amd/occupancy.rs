//! How many of a kernel's work-items have room in a compute unit, by its registers.

use crate::backend::Registers;
use crate::code_object::{KernelInfo, Target};

/// One SIMD's vector registers for waves of the GPU's usual size, and how many a wave takes at a time.
fn vector_file(gpu: &Target) -> (u32, u32) {
    match gpu.processor() {
        "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => (1536, 24),
        "gfx1010" | "gfx1011" | "gfx1012" | "gfx1013" => (1024, 8),
        _ if gpu.is_rdna() => (1024, 16),
        _ if gpu.is_mi200_or_later() => (512, 8),
        _ => (256, 4),
    }
}

pub(super) fn registers(gpu: &Target, kernel: &KernelInfo) -> Registers {
    let waves_in =
        |(file, granule): (u32, u32), used: u32| file / granule / used.div_ceil(granule).max(1);
    let (file, granule) = vector_file(gpu);
    let (simds, waves) = if gpu.is_rdna() {
        // A wave of 64 takes each register twice, and every wave has scalar registers of its own.
        let halves = kernel.wave_size / 32;
        let waves = waves_in((file / halves, granule / halves), kernel.vector_registers);
        (if kernel.spans_unit_pairs { 4 } else { 2 }, waves.min(16))
    } else {
        let by_scalars = waves_in((800, 16), kernel.scalar_registers);
        (4, waves_in((file, granule), kernel.vector_registers).min(by_scalars).min(8))
    };
    Registers {
        count: kernel.vector_registers,
        wave_size: kernel.wave_size,
        unit_items: simds * waves * kernel.wave_size,
    }
}
