//! `hipDeviceProp_t` as it was before HIP 6, which the unversioned names still stand for.

use super::properties::{Properties, closest_device};
use crate::call::call;
use crate::context::Context;
use crate::error::Code;
use crate::pointer::{In, Out};

/// Declares the struct. A field with `= value` has that, and the rest are as in [`Properties`].
macro_rules! old_properties {
    (@value $new:ident $field:ident) => { $new.$field };
    (@value $new:ident $field:ident $value:expr) => { $value };
    ($($field:ident: $type:ty $(= $value:expr)?,)+) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        struct OldProperties { $($field: $type,)+ }

        impl From<Properties> for OldProperties {
            fn from(new: Properties) -> Self {
                Self { $($field: old_properties!(@value new $field $($value)?),)+ }
            }
        }
    };
}

old_properties! {
    name: [u8; 256],
    totalGlobalMem: usize,
    sharedMemPerBlock: usize,
    regsPerBlock: i32,
    warpSize: i32,
    maxThreadsPerBlock: i32,
    maxThreadsDim: [i32; 3],
    maxGridSize: [i32; 3],
    clockRate: i32,
    memoryClockRate: i32,
    memoryBusWidth: i32,
    totalConstMem: usize,
    major: i32,
    minor: i32,
    multiProcessorCount: i32,
    l2CacheSize: i32,
    maxThreadsPerMultiProcessor: i32,
    computeMode: i32,
    clockInstructionRate: i32,
    arch: u32,
    concurrentKernels: i32,
    pciDomainID: i32,
    pciBusID: i32,
    pciDeviceID: i32,
    maxSharedMemoryPerMultiProcessor: usize,
    isMultiGpuBoard: i32,
    canMapHostMemory: i32,
    gcnArch: i32 = 0,
    gcnArchName: [u8; 256],
    integrated: i32,
    cooperativeLaunch: i32,
    cooperativeMultiDeviceLaunch: i32,
    textureLimits: [i32; 7] = [0; 7],
    hdpFlushRegisters: [usize; 2],
    memPitch: usize,
    textureAlignment: usize,
    texturePitchAlignment: usize,
    kernelExecTimeoutEnabled: i32,
    ECCEnabled: i32,
    tccDriver: i32,
    cooperativeMultiDeviceUnmatched: [i32; 4],
    isLargeBar: i32,
    asicRevision: i32,
    managedMemory: i32,
    directManagedMemAccessFromHost: i32,
    concurrentManagedAccess: i32,
    pageableMemoryAccess: i32,
    pageableMemoryAccessUsesHostPageTables: i32,
}

const _: () = assert!(size_of::<OldProperties>() == 792);

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0000(properties: Out<OldProperties>, device: i32) -> Code {
    call(|_| properties.put(|| Ok(Properties::of(Context::of(device)?).into())))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(properties: Out<OldProperties>, device: i32) -> Code {
    hipGetDevicePropertiesR0000(properties, device)
}

#[unsafe(no_mangle)]
extern "C" fn hipChooseDeviceR0000(device: Out<i32>, wanted: In<OldProperties>) -> Code {
    call(|_| {
        device.put(|| {
            let OldProperties { major, minor, totalGlobalMem, multiProcessorCount, .. } =
                wanted.read()?;
            closest_device([major, minor], totalGlobalMem, multiProcessorCount)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipChooseDevice(device: Out<i32>, wanted: In<OldProperties>) -> Code {
    hipChooseDeviceR0000(device, wanted)
}
