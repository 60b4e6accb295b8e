//! The device's properties, one at a time.

use super::properties::Properties;
use crate::call::call;
use crate::context::Context;
use crate::error::{Code, Result};
use crate::pointer::Out;

const CAN_WAIT_FOR_VALUES: u32 = 10013;
const HAS_FINE_GRAINED_MEMORY: u32 = 10016;
const WALL_CLOCK_RATE: u32 = 10017;
const LAST_PORTABLE: u32 = 91;
const FIRST_OF_AMD: u32 = 10000;

/// By its number in `hipDeviceAttribute_t`.
fn attribute(context: &'static Context, number: u32) -> Result<i32> {
    let device = Properties::of(context);
    let clamp = |bytes: usize| bytes.try_into().unwrap_or(i32::MAX);
    Ok(match number {
        2 => device.asyncEngineCount,
        3 => device.canMapHostMemory,
        4 => device.canUseHostPointerForRegisteredMem,
        5 => device.clockRate,
        8 => device.concurrentKernels,
        9 => device.concurrentManagedAccess,
        10 => device.cooperativeLaunch,
        12 => device.deviceOverlap,
        13 => device.directManagedMemAccessFromHost,
        14 => device.globalL1CacheSupported,
        15 => device.hostNativeAtomicSupported,
        16 => device.integrated,
        20 => device.localL1CacheSupported,
        23 => device.major,
        24 => device.managedMemory,
        25 => device.maxBlocksPerMultiProcessor,
        26 => device.maxThreadsDim[0],
        27 => device.maxThreadsDim[1],
        28 => device.maxThreadsDim[2],
        29 => device.maxGridSize[0],
        30 => device.maxGridSize[1],
        31 => device.maxGridSize[2],
        55 => device.maxThreadsDim[0],
        56 => device.maxThreadsPerBlock,
        57 => device.maxThreadsPerMultiProcessor,
        58 => clamp(device.memPitch),
        61 => device.minor,
        63 => device.multiProcessorCount,
        65 => device.pageableMemoryAccess,
        66 => device.pageableMemoryAccessUsesHostPageTables,
        67 => device.pciBusID,
        68 => device.pciDeviceID,
        69 => device.pciDomainID,
        71 => device.regsPerBlock,
        72 => device.regsPerMultiprocessor,
        74 => clamp(device.sharedMemPerBlock),
        75 => clamp(device.sharedMemPerBlockOptin),
        76 => clamp(device.sharedMemPerMultiprocessor),
        81 => clamp(device.textureAlignment),
        82 => clamp(device.texturePitchAlignment),
        83 => clamp(device.totalConstMem),
        84 => clamp(device.totalGlobalMem),
        85 => device.unifiedAddressing,
        87 => device.warpSize,
        88 => device.memoryPoolsSupported,
        89 => context.runtime.is_cpu.into(),
        90 => device.hostRegisterSupported,
        10000 => device.clockInstructionRate,
        10002 => clamp(device.maxSharedMemoryPerMultiProcessor),
        10011 => device.isLargeBar,
        10015 => device.multiProcessorCount,
        CAN_WAIT_FOR_VALUES | HAS_FINE_GRAINED_MEMORY => 1,
        WALL_CLOCK_RATE => context.properties().wall_clock_khz as i32,
        // The device has none of the rest.
        ..=LAST_PORTABLE | FIRST_OF_AMD..WALL_CLOCK_RATE => 0,
        _ => return Err(Code::InvalidValue.into()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(value: Out<i32>, number: u32, device: i32) -> Code {
    call(|_| value.put(|| attribute(Context::of(device)?, number)))
}
