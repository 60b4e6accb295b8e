//! `hipDeviceProp_t`.

use bytemuck::Zeroable;

use crate::call::call;
use crate::context::Context;
use crate::device::MAX_BLOCK_ITEMS;
use crate::error::{Code, Result};
use crate::memory::ALIGNMENT;
use crate::pointer::{In, Out};
use crate::runtime::Runtime;

/// The bits of `hipDeviceArch_t`: all but surfaces and dynamic parallelism.
const ARCH_FEATURES: u32 = 0xBFFF;

/// Under HIP's names. Runs of fields that are always 0 are arrays.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Properties {
    pub name: [u8; 256],
    pub uuid: [u8; 16],
    pub luid: [u8; 8],
    pub luidDeviceNodeMask: i32,
    pub totalGlobalMem: usize,
    pub sharedMemPerBlock: usize,
    pub regsPerBlock: i32,
    pub warpSize: i32,
    pub memPitch: usize,
    pub maxThreadsPerBlock: i32,
    pub maxThreadsDim: [i32; 3],
    pub maxGridSize: [i32; 3],
    pub clockRate: i32,
    pub totalConstMem: usize,
    pub major: i32,
    pub minor: i32,
    pub textureAlignment: usize,
    pub texturePitchAlignment: usize,
    pub deviceOverlap: i32,
    pub multiProcessorCount: i32,
    pub kernelExecTimeoutEnabled: i32,
    pub integrated: i32,
    pub canMapHostMemory: i32,
    pub computeMode: i32,
    pub textureAndSurfaceLimits: [i32; 40],
    pub surfaceAlignment: usize,
    pub concurrentKernels: i32,
    pub ECCEnabled: i32,
    pub pciBusID: i32,
    pub pciDeviceID: i32,
    pub pciDomainID: i32,
    pub tccDriver: i32,
    pub asyncEngineCount: i32,
    pub unifiedAddressing: i32,
    pub memoryClockRate: i32,
    pub memoryBusWidth: i32,
    pub l2CacheSize: i32,
    pub persistingL2CacheMaxSize: i32,
    pub maxThreadsPerMultiProcessor: i32,
    pub streamPrioritiesSupported: i32,
    pub globalL1CacheSupported: i32,
    pub localL1CacheSupported: i32,
    pub sharedMemPerMultiprocessor: usize,
    pub regsPerMultiprocessor: i32,
    pub managedMemory: i32,
    pub isMultiGpuBoard: i32,
    pub multiGpuBoardGroupID: i32,
    pub hostNativeAtomicSupported: i32,
    pub singleToDoublePrecisionPerfRatio: i32,
    pub pageableMemoryAccess: i32,
    pub concurrentManagedAccess: i32,
    pub computePreemptionSupported: i32,
    pub canUseHostPointerForRegisteredMem: i32,
    pub cooperativeLaunch: i32,
    pub cooperativeMultiDeviceLaunch: i32,
    pub sharedMemPerBlockOptin: usize,
    pub pageableMemoryAccessUsesHostPageTables: i32,
    pub directManagedMemAccessFromHost: i32,
    pub maxBlocksPerMultiProcessor: i32,
    pub accessPolicyMaxWindowSize: i32,
    pub reservedSharedMemPerBlock: usize,
    pub hostRegisterSupported: i32,
    pub sparseHipArraySupported: i32,
    pub hostRegisterReadOnlySupported: i32,
    pub timelineSemaphoreInteropSupported: i32,
    pub memoryPoolsSupported: i32,
    pub interopAndReserved: [i32; 103],
    pub gcnArchName: [u8; 256],
    pub maxSharedMemoryPerMultiProcessor: usize,
    pub clockInstructionRate: i32,
    pub arch: u32,
    pub hdpFlushRegisters: [usize; 2],
    pub cooperativeMultiDeviceUnmatched: [i32; 4],
    pub isLargeBar: i32,
    pub asicRevision: i32,
}

const _: () = assert!(size_of::<Properties>() == 1472);

fn text(text: &str) -> [u8; 256] {
    std::array::from_fn(|at| *text.as_bytes().get(at).filter(|_| at < 255).unwrap_or(&0))
}

/// The CPU device has the name that `aqlgraph-hipcc` gives its kernels' macros.
fn architecture(target: &str) -> &str {
    if target == "cpu" { "gfx90c" } else { target }
}

/// A target's major and minor version: 9 and 0 for gfx90a, which is also how the CPU behaves.
pub fn version_of(target: &str) -> [i32; 2] {
    let parse = || {
        let digits = target.split(':').next()?.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        Some([major.parse().ok()?, rest.chars().next()?.to_digit(16)? as i32])
    };
    parse().unwrap_or([9, 0])
}

impl Properties {
    pub fn of(context: &'static Context) -> Self {
        let device = context.properties();
        let (shared, is_host) = (device.shared_bytes as usize, i32::from(device.target == "cpu"));
        let [major, minor] = version_of(&device.target);
        let [pciDomainID, pciBusID, pciDeviceID, _] = device.pci_address.map(u32::cast_signed);
        Self {
            name: text(&device.name),
            uuid: device.uuid,
            pciDomainID,
            pciBusID,
            pciDeviceID,
            gcnArchName: text(architecture(&device.target)),
            major,
            minor,
            arch: ARCH_FEATURES,
            totalGlobalMem: device.total_bytes,
            totalConstMem: i32::MAX as usize,
            memPitch: i32::MAX as usize,
            textureAlignment: ALIGNMENT,
            texturePitchAlignment: ALIGNMENT,
            sharedMemPerBlock: shared,
            sharedMemPerBlockOptin: shared,
            sharedMemPerMultiprocessor: shared,
            maxSharedMemoryPerMultiProcessor: shared,
            regsPerBlock: 1 << 16,
            regsPerMultiprocessor: 1 << 16,
            warpSize: device.wave_size as i32,
            maxThreadsPerBlock: MAX_BLOCK_ITEMS as i32,
            maxThreadsDim: [MAX_BLOCK_ITEMS as i32; 3],
            maxGridSize: [i32::MAX, 1 << 16, 1 << 16],
            maxThreadsPerMultiProcessor: device.unit_items as i32,
            maxBlocksPerMultiProcessor: (device.unit_items / device.wave_size) as i32,
            multiProcessorCount: device.compute_units as i32,
            clockRate: device.clock_khz as i32,
            clockInstructionRate: device.clock_khz as i32,
            integrated: is_host,
            pageableMemoryAccess: is_host,
            pageableMemoryAccessUsesHostPageTables: is_host,
            canUseHostPointerForRegisteredMem: is_host,
            hostNativeAtomicSupported: is_host,
            isLargeBar: is_host,
            cooperativeLaunch: 1,
            deviceOverlap: 1,
            asyncEngineCount: 1,
            concurrentKernels: 1,
            canMapHostMemory: 1,
            unifiedAddressing: 1,
            globalL1CacheSupported: 1,
            localL1CacheSupported: 1,
            managedMemory: 1,
            concurrentManagedAccess: 1,
            directManagedMemAccessFromHost: 1,
            hostRegisterSupported: 1,
            memoryPoolsSupported: 1,
            ..Self::zeroed()
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(properties: Out<Properties>, device: i32) -> Code {
    call(|_| properties.put(|| Context::of(device).map(Properties::of)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) -> Code {
    call(|_| {
        let context = Context::of(device)?;
        let version = version_of(&context.properties().target);
        major.write(version[0]).and(minor.write(version[1]))
    })
}

/// The first device that meets the most of these wishes.
pub fn closest_device(version: [i32; 2], bytes: usize, units: i32) -> Result<i32> {
    let misses = |device| {
        let has = Properties::of(Context::of(device)?);
        let meets = [
            [has.major, has.minor] >= version,
            has.totalGlobalMem >= bytes,
            has.multiProcessorCount >= units,
        ];
        Ok((meets.iter().filter(|&&meets| !meets).count(), device))
    };
    let devices = 0..Runtime::get()?.device_count() as i32;
    Ok(devices.map(misses).collect::<Result<Vec<_>>>()?.into_iter().min().map_or(0, |best| best.1))
}

#[unsafe(no_mangle)]
extern "C" fn hipChooseDeviceR0600(device: Out<i32>, wanted: In<Properties>) -> Code {
    call(|_| {
        device.put(|| {
            let Properties { major, minor, totalGlobalMem, multiProcessorCount, .. } =
                wanted.read()?;
            closest_device([major, minor], totalGlobalMem, multiProcessorCount)
        })
    })
}
