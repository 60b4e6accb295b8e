//! The kernels that every back end supplies, and their arguments.

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    /// Takes [`Transfer`], whose source is a pattern of 16 bytes. Target and size are multiples of 16.
    FillAligned,
    /// Takes [`Transfer`], whose source is a pattern of any size.
    Fill,
    /// Takes [`Transfer`], whose source is as large as its target.
    Copy,
    /// The same, for a host thread to run. Either side may be pageable.
    HostCopy,
    /// Takes [`PitchedTransfer`].
    Pitched,
    /// The same, for a host thread to run. Either side may be pageable.
    HostPitched,
}

/// What each workgroup of a [`Builtin`] covers.
pub(crate) const BUILTIN_GROUP_BYTES: usize = 1 << 16;

/// Two addresses, each with a size in bytes.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Transfer {
    pub target: usize,
    pub target_bytes: usize,
    pub source: usize,
    pub source_bytes: usize,
}

/// A fill or a copy of a box, row by row.
#[derive(Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PitchedTransfer {
    pub target: usize,
    /// Bytes from row to row, and from slice to slice.
    pub target_pitch: [usize; 2],
    /// 0 for a fill.
    pub source: usize,
    pub source_pitch: [usize; 2],
    /// Bytes in a row, rows in a slice, and slices.
    pub size: [usize; 3],
    /// What a fill repeats, from the start of each row.
    pub pattern: [u8; 8],
}

impl PitchedTransfer {
    pub fn rows(&self) -> usize {
        self.size[1] * self.size[2]
    }

    pub fn rows_per_group(&self) -> usize {
        (BUILTIN_GROUP_BYTES / self.size[0]).max(1)
    }

    /// Where a row begins in the target, and in the source.
    pub fn row(&self, row: usize) -> [usize; 2] {
        let (y, z) = (row % self.size[1], row / self.size[1]);
        [(self.target, self.target_pitch), (self.source, self.source_pitch)]
            .map(|(start, pitch)| start + y * pitch[0] + z * pitch[1])
    }
}
