//! Host functions over buffers that the host cannot see: they get copies, which are written back.

use crate::aql::{Body, Packet, Scope};
use crate::command_buffer::{Code, Verdict};
use crate::error::Result;
use crate::pages::Pages;
use crate::timeline::Timeline;

/// One such buffer. A host function's packet has their number as its private bytes, and they begin
/// at the offset in its arguments that is its group bytes.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct StagingCopy {
    /// Where its address is among the arguments.
    pub offset: usize,
    pub bytes: usize,
    /// For a block of a matrix, the distance between its rows' starts. Otherwise 0.
    pub pitch: usize,
    /// 1 if the function may write it.
    pub writes: usize,
}

impl Timeline {
    /// Runs `packet`, which has staging copies, by calling `run` with a packet that has none.
    ///
    /// # Safety
    /// The packet's launch is waiting for it.
    pub(crate) unsafe fn with_staging(
        &self,
        packet: &Packet,
        run: impl FnOnce(&Packet) -> Verdict,
    ) -> Result<Verdict> {
        let (mut dispatch, args) = (packet.dispatch(), Code::args_of(packet));
        let (count, args_bytes) = (dispatch.private_bytes as usize, dispatch.group_bytes as usize);
        let own_args = Pages::zeroed(args_bytes, 1)?;
        let own_start = std::ptr::with_exposed_provenance_mut::<u8>(own_args.address());
        // SAFETY: the packet's arguments are followed by `count` staging copies, which are aligned.
        let buffers: &[StagingCopy] = unsafe {
            own_start.copy_from(args, args_bytes);
            std::slice::from_raw_parts(args.add(args_bytes).cast(), count)
        };
        let mut copies = Vec::with_capacity(count);
        // An empty buffer keeps its own address, which is aligned and is never read.
        let buffers = buffers.iter().filter(|it| it.bytes > 0);
        for buffer in buffers.clone() {
            // SAFETY: there is an address at that offset, of a buffer that the launch has claimed.
            unsafe {
                let slot = own_start.add(buffer.offset).cast::<usize>();
                let original = slot.read();
                // The elements' alignment divides both the address and the size.
                let align = 1 << (original | buffer.bytes).trailing_zeros();
                let copy = Pages::zeroed(buffer.bytes, align)?;
                self.backend.copy(copy.address(), original, buffer.bytes)?;
                slot.write(copy.address());
                copies.push((original, copy));
            }
        }
        dispatch.kernarg = own_args.address() as u64;
        let verdict = run(&Packet::new(Body::KernelDispatch(dispatch), Scope::None));
        for (buffer, (original, copy)) in buffers.zip(copies).filter(|(m, _)| m.writes == 1) {
            // What lies between a block's rows may be another node's.
            let StagingCopy { bytes, pitch, .. } = *buffer;
            let (width, pitch) =
                if pitch == 0 { (bytes, bytes.max(1)) } else { (bytes % pitch, pitch) };
            for row in (0..bytes).step_by(pitch) {
                // SAFETY: the row is in both, and the launch has claimed the original.
                unsafe { self.backend.copy(original + row, copy.address() + row, width)? };
            }
        }
        Ok(verdict)
    }
}
