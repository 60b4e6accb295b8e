//! What a device is, and the kinds of memory that it has.

/// Where memory is, which decides who can reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The device's own.
    Device,
    /// The host's, which kernels can use too.
    Pinned,
    /// Either's, which both can use.
    Managed,
}

/// When a GPU and the host see each other's writes. On the CPU device it makes no difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    /// At the ends of launches. A GPU's own floating-point atomics work only on such memory.
    Coarse,
    /// While kernels run.
    Fine,
    /// The same, and the GPU does not cache it.
    Uncached,
}

/// A device's name and size.
#[derive(Clone, Debug)]
pub struct Properties {
    /// For people to read.
    pub name: String,
    /// What its code is compiled for: `cpu`, or a target such as `gfx90a:sramecc+:xnack-`.
    pub target: String,
    /// Its cores or compute units. On RDNA a pair of them is one, as in HIP.
    pub compute_units: usize,
    /// The most work-items that one of those holds at once.
    pub unit_items: u32,
    /// Work-items in a wave.
    pub wave_size: u32,
    /// The most shared memory that a workgroup may have.
    pub shared_bytes: u32,
    /// The rate of its kernels' `clock64`.
    pub clock_khz: u32,
    /// The rate of its kernels' `wall_clock64`.
    pub wall_clock_khz: u32,
    /// All its memory.
    pub total_bytes: usize,
    /// Its PCI domain, bus, device and function, or zeros.
    pub pci_address: [u32; 4],
    /// The characters that follow `GPU-` in its id, or zeros.
    pub uuid: [u8; 16],
}

/// What decides how a device uses its GPU, for a bug report.
#[derive(Clone, Debug)]
pub struct GpuFacts {
    /// That of AMD's runtime library.
    pub rocr_version: String,
    /// Whether the GPU's atomics work in the host's memory.
    pub has_atomics: bool,
    /// Whether the host can map all the GPU's memory.
    pub has_large_bar: bool,
    /// Whether an exec's arguments are in the GPU's memory.
    pub has_arguments_on_gpu: bool,
}
