//! The AMD device's fills and copies: kernels of our own, and staged copies for a host thread.

use std::ops::Range;
use std::sync::Arc;

use super::executable::Executable;
use super::gpu::Gpu;
use super::memory::Memory;
use super::names::Names;
use crate::aql::Packet;
use crate::backend::{BUILTIN_GROUP_BYTES, Builtin, PitchedTransfer, Transfer};
use crate::code_object::gpu_code;
use crate::command_buffer::{Code, Failure, Tag, Verdict};
use crate::error::{Result, refuse};
use crate::grid::Extent;

/// `scripts/build-builtins` makes this from the sources beside it.
const BUNDLE: &[u8] = include_bytes!("kernels/builtins.bundle");

/// As in `kernels/builtins.h`.
const GROUP_ITEMS: u16 = 256;

pub(super) struct Builtins {
    _executable: Executable,
    fill_aligned: u64,
    fill: u64,
    copy: u64,
    pitched: u64,
    init_heap: u64,
    host_copy: Box<HostCopy>,
    host_pitched: Box<HostCopy>,
}

/// Begins with its descriptor, so that the entries can find the memory from that.
#[repr(C)]
struct HostCopy {
    code: Code,
    memory: Arc<Memory>,
}

impl Builtins {
    pub fn load(gpu: &'static Gpu, memory: &Arc<Memory>, names: &Names) -> Result<Self> {
        let Ok(code) = gpu_code(BUNDLE, &gpu.info.target) else {
            refuse!(Unsupported, "the AMD device has no built-in kernels for {}", gpu.info.target);
        };
        let executable = Executable::load(gpu, &code)?;
        let find = |symbol: &str, name| {
            let symbol = format!("aqlgraph_{symbol}.kd");
            let info = code.kernels.iter().find(|kernel| kernel.symbol == symbol);
            let info = info.expect("the bundle has every built-in kernel");
            executable.kernel(&symbol).inspect(|&address| names.add(address, name, info))
        };
        let on_host = |code| Box::new(HostCopy { code, memory: Arc::clone(memory) });
        Ok(Self {
            fill_aligned: find("fill_aligned", "fill")?,
            fill: find("fill", "fill")?,
            copy: find("copy", "copy")?,
            pitched: find("pitched", "pitched")?,
            init_heap: find("init_heap", "init_heap")?,
            host_copy: on_host(Code::new("copy", only_group::<false>, groups::<false>)),
            host_pitched: on_host(Code::new("pitched", only_group::<true>, groups::<true>)),
            _executable: executable,
        })
    }

    pub fn dispatch(&self, builtin: Builtin, tag: Tag, groups: u32, kernarg: u64) -> Packet {
        let on_gpu = |kernel| dispatch(kernel, tag, groups, kernarg);
        let on_host = |code: &HostCopy| {
            let extent = Extent { items: [groups, 1, 1], ..Extent::SINGLE };
            tag.dispatch(
                std::ptr::from_ref(code).expose_provenance() as u64,
                [0; 2],
                extent,
                kernarg,
            )
        };
        match builtin {
            Builtin::FillAligned => on_gpu(self.fill_aligned),
            Builtin::Fill => on_gpu(self.fill),
            Builtin::Copy => on_gpu(self.copy),
            Builtin::Pitched => on_gpu(self.pitched),
            Builtin::HostCopy => on_host(&self.host_copy),
            Builtin::HostPitched => on_host(&self.host_pitched),
        }
    }

    pub fn init_heap(&self, kernarg: u64) -> Packet {
        dispatch(self.init_heap, Tag::NONE, 1, kernarg)
    }
}

/// The items of a grid run out only at a terabyte, which no GPU has.
fn dispatch(kernel: u64, tag: Tag, groups: u32, kernarg: u64) -> Packet {
    let items = [groups.saturating_mul(GROUP_ITEMS.into()), 1, 1];
    tag.dispatch(
        kernel,
        [0; 2],
        Extent { items, group: [GROUP_ITEMS, 1, 1], ..Extent::SINGLE },
        kernarg,
    )
}

unsafe fn only_group<const IS_PITCHED: bool>(
    code: *const Code,
    packet: &Packet,
    _: *const u8,
) -> Verdict {
    // SAFETY: the same contract.
    unsafe { groups::<IS_PITCHED>(code, packet, 0..1) }
}

unsafe fn groups<const IS_PITCHED: bool>(
    code: *const Code,
    packet: &Packet,
    groups: Range<u32>,
) -> Verdict {
    let share =
        |each: usize, all: usize| groups.start as usize * each..all.min(groups.end as usize * each);
    // SAFETY: `code` begins a `HostCopy`, and the packet was bound for that builtin, between ranges
    // that its launch may use.
    let copied = unsafe {
        let (memory, args) = (&(*code.cast::<HostCopy>()).memory, Code::args_of(packet));
        if IS_PITCHED {
            let transfer: PitchedTransfer = *args.cast();
            let rows = share(transfer.rows_per_group(), transfer.rows());
            memory.copy_rows(rows.map(|row| transfer.row(row)), transfer.size[0])
        } else {
            let Transfer { target, target_bytes, source, .. } = *args.cast();
            let bytes = share(BUILTIN_GROUP_BYTES, target_bytes);
            memory
                .copy_rows([[target + bytes.start, source + bytes.start]].into_iter(), bytes.len())
        }
    };
    Failure::guard(|| Ok(copied?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code_object::Target;

    #[test]
    fn there_is_code_for_every_gpu_of_rocm_6_and_7() {
        let gpus = "900 902 904 906 908 909 90a 90c 940 941 942 950 1010 1011 1012 1013 1030 1031 1032 1033 \
                    1034 1035 1036 1100 1101 1102 1103 1150 1151 1152 1153 1200 1201";
        for gpu in gpus.split(' ') {
            let code = gpu_code(BUNDLE, &Target::parse(&format!("gfx{gpu}")).unwrap()).expect(gpu);
            assert!(code.kernels.iter().all(|kernel| kernel.private_segment_size == 0), "{gpu}");
        }
    }

    #[test]
    fn the_code_for_gfx12_waits_for_scalar_registers() {
        const S_WAIT_ALU: [u8; 2] = [0x88, 0xBF];
        let gpu = Target::parse("gfx1201").unwrap();
        let code = gpu_code(BUNDLE, &gpu).unwrap().labelled_for(&gpu);
        assert!(code.chunks_exact(4).filter(|word| word[2..] == S_WAIT_ALU).count() > 100);
    }
}
