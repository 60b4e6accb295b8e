//! The structs that cross the boundary, laid out as in HIP 6 and 7. An address is a `usize`.

use std::ffi::c_void;

use crate::error::{Code, Result};
use crate::handle::Handle;
use crate::pointer::In;

/// The version of HIP that this library stands for. The same code is linked once for each soname.
pub fn hip_version() -> i32 {
    #[cfg(not(test))]
    // SAFETY: `scripts/install` defines it, as a constant `int`.
    unsafe extern "C" {
        #[link_name = "aqlgraph_hip_version"]
        safe static VERSION: i32;
    }
    #[cfg(test)]
    static VERSION: i32 = 0;
    VERSION
}

pub fn is_hip_7() -> bool {
    hip_version() >= 70_000_000
}

/// `hipHostFn_t`.
pub type HostFn = unsafe extern "C" fn(*mut c_void);

/// `dim3`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub fn sizes(self) -> [usize; 3] {
        self.0.map(|size| size as usize)
    }
}

/// `hipExtent`, and `hipPos`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Size3(pub [usize; 3]);

/// `hipPitchedPtr`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PitchedPtr {
    pub address: usize,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// `hipMemcpyKind`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Direction(pub u32);

impl Direction {
    pub const HOST_TO_HOST: Self = Self(0);
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const INFERRED: Self = Self(4);
    pub const DEVICE_TO_DEVICE_NO_CU: Self = Self(1024);

    pub fn check(self) -> Result {
        Code::InvalidMemcpyDirection
            .unless(self.0 <= Self::INFERRED.0 || self == Self::DEVICE_TO_DEVICE_NO_CU)
    }
}

/// `hipMemoryType`.
pub mod memory_type {
    pub const HOST: u32 = 1;
    pub const DEVICE: u32 = 2;
    pub const MANAGED: u32 = 3;
    pub const ARRAY: u32 = 10;
    pub const UNIFIED: u32 = 11;
}

/// One side of a [`CopyParams`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopySide {
    pub array: Handle,
    pub position: Size3,
    pub pointer: PitchedPtr,
}

/// `hipMemcpy3DParms`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopyParams {
    pub source: CopySide,
    pub target: CopySide,
    pub extent: Size3,
    pub direction: Direction,
}

/// One side of a [`DriverCopyParams`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DriverCopySide {
    pub position: Size3,
    pub level: usize,
    pub memory_type: u32,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
    pub pitch: usize,
    pub height: usize,
}

/// `HIP_MEMCPY3D`, which counts bytes along x even in arrays.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DriverCopyParams {
    pub source: DriverCopySide,
    pub target: DriverCopySide,
    pub extent: Size3,
}

/// `hipMemsetParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillParams {
    pub target: usize,
    pub element_bytes: u32,
    pub height: usize,
    pub pitch: usize,
    pub value: u32,
    pub width: usize,
}

/// `HIP_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverFillParams {
    pub target: usize,
    pub pitch: usize,
    pub value: u32,
    pub element_bytes: u32,
    pub width: usize,
    pub height: usize,
}

impl From<DriverFillParams> for FillParams {
    fn from(params: DriverFillParams) -> Self {
        let DriverFillParams { target, pitch, value, element_bytes, width, height } = params;
        Self { target, element_bytes, height, pitch, value, width }
    }
}

/// `hipKernelNodeParams`. Its two lists are addresses on the way out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelParams<List = In<In<u8>>> {
    pub block: Dim3,
    pub extra: List,
    pub function: usize,
    pub grid: Dim3,
    pub args: List,
    pub shared_bytes: u32,
}

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostParams {
    pub function: Option<HostFn>,
    pub data: usize,
}

/// `hipMemLocation`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: u32 = 1;
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grant {
    pub location: Location,
    pub flags: u32,
}

/// `hipMemAllocationTypePinned`, the only type that there is.
pub const PINNED: u32 = 1;

/// `hipMemPoolProps`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PoolProps {
    pub allocation_type: u32,
    pub handle_types: u32,
    pub location: Location,
    security: usize,
    /// No limit, if it is 0.
    pub max_bytes: usize,
    reserved: [usize; 7],
}

/// `hipMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocParams {
    pub pool: PoolProps,
    pub accesses: usize,
    pub access_count: usize,
    pub bytes: usize,
    pub address: usize,
}

impl AllocParams {
    pub fn on(device: usize, bytes: usize) -> Self {
        let location = Location { kind: Location::DEVICE, id: device as i32 };
        let pool = PoolProps { allocation_type: PINNED, location, ..PoolProps::default() };
        Self { pool, accesses: 0, access_count: 0, bytes, address: 0 }
    }
}

/// `hipGraphNodeParams`, up to the member of its union that is in use.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tagged<T> {
    pub tag: [u32; 4],
    pub params: T,
}

/// `hipGraphNodeType`.
pub mod node_type {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const HOST: u32 = 3;
    pub const GRAPH: u32 = 4;
    pub const EMPTY: u32 = 5;
    pub const WAIT: u32 = 6;
    pub const RECORD: u32 = 7;
    pub const SIGNAL_SEMAPHORE: u32 = 8;
    pub const WAIT_SEMAPHORE: u32 = 9;
    pub const ALLOC: u32 = 10;
    pub const FREE: u32 = 11;
    pub const BATCH: u32 = 14;
}
