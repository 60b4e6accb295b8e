//! Functions that programs can link with, and that return `hipErrorNotSupported`.
//!
//! A test calls each of them, and makes `docs/hip-unsupported.md` from this list.

use crate::call::call;
use crate::error::Code;

/// The C caller removes its own arguments, so none needs to be named.
macro_rules! unsupported {
    ($($why:literal => $($name:ident)+;)+) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Code {
            call(|_| Err(Code::NotSupported.because(concat!(stringify!($name), ": ", $why))))
        }
    )+)+};
}

unsupported! {
    "the device has no textures or surfaces" =>
        hipBindTexture hipBindTexture2D hipBindTextureToArray hipBindTextureToMipmappedArray
        hipCreateSurfaceObject hipCreateTextureObject hipDestroySurfaceObject
        hipDestroyTextureObject hipDeviceGetTexture1DLinearMaxWidth hipFreeMipmappedArray
        hipGetMipmappedArrayLevel hipGetTextureAlignmentOffset hipGetTextureObjectResourceDesc
        hipGetTextureObjectResourceViewDesc hipGetTextureObjectTextureDesc hipGetTextureReference
        hipMallocMipmappedArray hipMemMapArrayAsync hipMipmappedArrayCreate hipMipmappedArrayDestroy
        hipMipmappedArrayGetLevel hipModuleGetTexRef hipTexObjectCreate hipTexObjectDestroy
        hipTexObjectGetResourceDesc hipTexObjectGetResourceViewDesc hipTexObjectGetTextureDesc
        hipTexRefGetAddress hipTexRefGetAddressMode hipTexRefGetArray hipTexRefGetBorderColor
        hipTexRefGetFilterMode hipTexRefGetFlags hipTexRefGetFormat hipTexRefGetMaxAnisotropy
        hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode hipTexRefGetMipmapLevelBias
        hipTexRefGetMipmapLevelClamp hipTexRefSetAddress hipTexRefSetAddress2D
        hipTexRefSetAddressMode hipTexRefSetArray hipTexRefSetBorderColor hipTexRefSetFilterMode
        hipTexRefSetFlags hipTexRefSetFormat hipTexRefSetMaxAnisotropy hipTexRefSetMipmapFilterMode
        hipTexRefSetMipmapLevelBias hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray
        hipUnbindTexture;
    "the device works with no graphics interface" =>
        hipDestroyExternalMemory hipDestroyExternalSemaphore hipExternalMemoryGetMappedBuffer
        hipGLGetDevices hipGraphAddExternalSemaphoresSignalNode
        hipGraphAddExternalSemaphoresWaitNode hipGraphExecExternalSemaphoresSignalNodeSetParams
        hipGraphExecExternalSemaphoresWaitNodeSetParams
        hipGraphExternalSemaphoresSignalNodeGetParams hipGraphExternalSemaphoresSignalNodeSetParams
        hipGraphExternalSemaphoresWaitNodeGetParams hipGraphExternalSemaphoresWaitNodeSetParams
        hipGraphicsGLRegisterBuffer hipGraphicsGLRegisterImage hipGraphicsMapResources
        hipGraphicsResourceGetMappedPointer hipGraphicsSubResourceGetMappedArray
        hipGraphicsUnmapResources hipGraphicsUnregisterResource hipImportExternalMemory
        hipImportExternalSemaphore hipSignalExternalSemaphoresAsync hipWaitExternalSemaphoresAsync;
    "memory and events cannot be shared between processes" =>
        hipIpcCloseMemHandle hipIpcGetEventHandle hipIpcGetMemHandle hipIpcOpenEventHandle
        hipIpcOpenMemHandle hipMemExportToShareableHandle hipMemGetHandleForAddressRange
        hipMemImportFromShareableHandle hipMemPoolExportPointer hipMemPoolExportToShareableHandle
        hipMemPoolImportFromShareableHandle hipMemPoolImportPointer;
    "a grid cannot span devices" =>
        hipLaunchCooperativeKernelMultiDevice hipModuleLaunchCooperativeKernelMultiDevice;
    "code is linked when it is compiled" =>
        hipLinkAddData hipLinkAddFile hipLinkComplete hipLinkCreate hipLinkDestroy;
    "load code with hipModuleLoad, and find its kernels by name" =>
        hipKernelGetLibrary hipKernelGetName hipLibraryEnumerateKernels hipLibraryGetKernel
        hipLibraryGetKernelCount hipLibraryLoadData hipLibraryLoadFromFile hipLibraryUnload
        hipModuleGetFunctionCount;
    "a stream has only its flags and its priority" =>
        hipExtStreamCreateWithCUMask hipStreamCopyAttributes hipStreamGetAttribute
        hipStreamSetAttribute;
    "run the whole program under `aqlgraph profile`" =>
        hipProfilerStart hipProfilerStop;
    "choose devices with HIP_VISIBLE_DEVICES" =>
        hipSetValidDevices;
    "use hipDeviceGetP2PAttribute" =>
        hipExtGetLinkTypeAndHopCount;
    "use hipMemcpy3DAsync" =>
        hipMemcpy3DBatchAsync;
    "use hipOccupancyMaxActiveBlocksPerMultiprocessor" =>
        hipOccupancyAvailableDynamicSMemPerBlock;
}
