/* The layouts of HIP 6's structs. Compiling this file is the test, as C and as C++. */
#include <hip/hip_runtime.h>
#include <stddef.h>

/* clang-format off */
#define SIZE(bytes, alignment) static_assert(sizeof(T) == bytes && __alignof__(T) == alignment, "");
#define AT(field, offset) static_assert(offsetof(T, field) == offset, #field);

#define T hipUUID
SIZE(16, 1) AT(bytes, 0)
#undef T
#define T hipDeviceArch_t
SIZE(4, 4)
#undef T
#define T hipDeviceProp_t
SIZE(1472, 8) AT(name, 0) AT(uuid, 256) AT(luid, 272) AT(luidDeviceNodeMask, 280)
AT(totalGlobalMem, 288) AT(sharedMemPerBlock, 296) AT(regsPerBlock, 304) AT(warpSize, 308)
AT(memPitch, 312) AT(maxThreadsPerBlock, 320) AT(maxThreadsDim, 324) AT(maxGridSize, 336)
AT(clockRate, 348) AT(totalConstMem, 352) AT(major, 360) AT(minor, 364) AT(textureAlignment, 368)
AT(texturePitchAlignment, 376) AT(deviceOverlap, 384) AT(multiProcessorCount, 388)
AT(kernelExecTimeoutEnabled, 392) AT(integrated, 396) AT(canMapHostMemory, 400) AT(computeMode, 404)
AT(maxTexture1D, 408) AT(maxTexture1DMipmap, 412) AT(maxTexture1DLinear, 416) AT(maxTexture2D, 420)
AT(maxTexture2DMipmap, 428) AT(maxTexture2DLinear, 436) AT(maxTexture2DGather, 448)
AT(maxTexture3D, 456) AT(maxTexture3DAlt, 468) AT(maxTextureCubemap, 480)
AT(maxTexture1DLayered, 484) AT(maxTexture2DLayered, 492) AT(maxTextureCubemapLayered, 504)
AT(maxSurface1D, 512) AT(maxSurface2D, 516) AT(maxSurface3D, 524) AT(maxSurface1DLayered, 536)
AT(maxSurface2DLayered, 544) AT(maxSurfaceCubemap, 556) AT(maxSurfaceCubemapLayered, 560)
AT(surfaceAlignment, 568) AT(concurrentKernels, 576) AT(ECCEnabled, 580) AT(pciBusID, 584)
AT(pciDeviceID, 588) AT(pciDomainID, 592) AT(tccDriver, 596) AT(asyncEngineCount, 600)
AT(unifiedAddressing, 604) AT(memoryClockRate, 608) AT(memoryBusWidth, 612) AT(l2CacheSize, 616)
AT(persistingL2CacheMaxSize, 620) AT(maxThreadsPerMultiProcessor, 624)
AT(streamPrioritiesSupported, 628) AT(globalL1CacheSupported, 632) AT(localL1CacheSupported, 636)
AT(sharedMemPerMultiprocessor, 640) AT(regsPerMultiprocessor, 648) AT(managedMemory, 652)
AT(isMultiGpuBoard, 656) AT(multiGpuBoardGroupID, 660) AT(hostNativeAtomicSupported, 664)
AT(singleToDoublePrecisionPerfRatio, 668) AT(pageableMemoryAccess, 672)
AT(concurrentManagedAccess, 676) AT(computePreemptionSupported, 680)
AT(canUseHostPointerForRegisteredMem, 684) AT(cooperativeLaunch, 688)
AT(cooperativeMultiDeviceLaunch, 692) AT(sharedMemPerBlockOptin, 696)
AT(pageableMemoryAccessUsesHostPageTables, 704) AT(directManagedMemAccessFromHost, 708)
AT(maxBlocksPerMultiProcessor, 712) AT(accessPolicyMaxWindowSize, 716)
AT(reservedSharedMemPerBlock, 720) AT(hostRegisterSupported, 728) AT(sparseHipArraySupported, 732)
AT(hostRegisterReadOnlySupported, 736) AT(timelineSemaphoreInteropSupported, 740)
AT(memoryPoolsSupported, 744) AT(gpuDirectRDMASupported, 748)
AT(gpuDirectRDMAFlushWritesOptions, 752) AT(gpuDirectRDMAWritesOrdering, 756)
AT(memoryPoolSupportedHandleTypes, 760) AT(deferredMappingHipArraySupported, 764)
AT(ipcEventSupported, 768) AT(clusterLaunch, 772) AT(unifiedFunctionPointers, 776) AT(reserved, 780)
AT(hipReserved, 1032) AT(gcnArchName, 1160) AT(maxSharedMemoryPerMultiProcessor, 1416)
AT(clockInstructionRate, 1424) AT(arch, 1428) AT(hdpMemFlushCntl, 1432) AT(hdpRegFlushCntl, 1440)
AT(cooperativeMultiDeviceUnmatchedFunc, 1448) AT(cooperativeMultiDeviceUnmatchedGridDim, 1452)
AT(cooperativeMultiDeviceUnmatchedBlockDim, 1456) AT(cooperativeMultiDeviceUnmatchedSharedMem, 1460)
AT(isLargeBar, 1464) AT(asicRevision, 1468)
#undef T
#define T hipPos
SIZE(24, 8) AT(x, 0) AT(y, 8) AT(z, 16)
#undef T
#define T hipExtent
SIZE(24, 8) AT(width, 0) AT(height, 8) AT(depth, 16)
#undef T
#define T hipPitchedPtr
SIZE(32, 8) AT(ptr, 0) AT(pitch, 8) AT(xsize, 16) AT(ysize, 24)
#undef T
#define T hipMemcpy3DParms
SIZE(160, 8) AT(srcArray, 0) AT(srcPos, 8) AT(srcPtr, 32) AT(dstArray, 64) AT(dstPos, 72)
AT(dstPtr, 96) AT(extent, 128) AT(kind, 152)
#undef T
#define T hip_Memcpy2D
SIZE(128, 8) AT(srcXInBytes, 0) AT(srcY, 8) AT(srcMemoryType, 16) AT(srcHost, 24) AT(srcDevice, 32)
AT(srcArray, 40) AT(srcPitch, 48) AT(dstXInBytes, 56) AT(dstY, 64) AT(dstMemoryType, 72)
AT(dstHost, 80) AT(dstDevice, 88) AT(dstArray, 96) AT(dstPitch, 104) AT(WidthInBytes, 112)
AT(Height, 120)
#undef T
#define T HIP_MEMCPY3D
SIZE(184, 8) AT(srcXInBytes, 0) AT(srcY, 8) AT(srcZ, 16) AT(srcLOD, 24) AT(srcMemoryType, 32)
AT(srcHost, 40) AT(srcDevice, 48) AT(srcArray, 56) AT(srcPitch, 64) AT(srcHeight, 72)
AT(dstXInBytes, 80) AT(dstY, 88) AT(dstZ, 96) AT(dstLOD, 104) AT(dstMemoryType, 112)
AT(dstHost, 120) AT(dstDevice, 128) AT(dstArray, 136) AT(dstPitch, 144) AT(dstHeight, 152)
AT(WidthInBytes, 160) AT(Height, 168) AT(Depth, 176)
#undef T
#define T hipChannelFormatDesc
SIZE(20, 4) AT(x, 0) AT(y, 4) AT(z, 8) AT(w, 12) AT(f, 16)
#undef T
#define T HIP_ARRAY_DESCRIPTOR
SIZE(24, 8) AT(Width, 0) AT(Height, 8) AT(Format, 16) AT(NumChannels, 20)
#undef T
#define T HIP_ARRAY3D_DESCRIPTOR
SIZE(40, 8) AT(Width, 0) AT(Height, 8) AT(Depth, 16) AT(Format, 24) AT(NumChannels, 28)
AT(Flags, 32)
#undef T
#define T dim3
SIZE(12, 4) AT(x, 0) AT(y, 4) AT(z, 8)
#undef T
#define T hipFuncAttributes
SIZE(56, 8) AT(binaryVersion, 0) AT(cacheModeCA, 4) AT(constSizeBytes, 8) AT(localSizeBytes, 16)
AT(maxDynamicSharedSizeBytes, 24) AT(maxThreadsPerBlock, 28) AT(numRegs, 32)
AT(preferredShmemCarveout, 36) AT(ptxVersion, 40) AT(sharedSizeBytes, 48)
#undef T
#define T hipMemLocation
SIZE(8, 4) AT(type, 0) AT(id, 4)
#undef T
#define T hipMemAccessDesc
SIZE(12, 4) AT(location, 0) AT(flags, 8)
#undef T
#define T hipMemPoolProps
SIZE(88, 8) AT(allocType, 0) AT(handleTypes, 4) AT(location, 8) AT(win32SecurityAttributes, 16)
AT(maxSize, 24) AT(reserved, 32)
#undef T
#define T hipKernelNodeParams
SIZE(64, 8) AT(blockDim, 0) AT(extra, 16) AT(func, 24) AT(gridDim, 32) AT(kernelParams, 48)
AT(sharedMemBytes, 56)
#undef T
#define T hipMemcpyNodeParams
SIZE(176, 8) AT(flags, 0) AT(reserved, 4) AT(copyParams, 16)
#undef T
#define T hipMemsetParams
SIZE(48, 8) AT(dst, 0) AT(elementSize, 8) AT(height, 16) AT(pitch, 24) AT(value, 32) AT(width, 40)
#undef T
#define T HIP_MEMSET_NODE_PARAMS
SIZE(40, 8) AT(dst, 0) AT(pitch, 8) AT(value, 16) AT(elementSize, 20) AT(width, 24) AT(height, 32)
#undef T
#define T hipHostNodeParams
SIZE(16, 8) AT(fn, 0) AT(userData, 8)
#undef T
#define T hipChildGraphNodeParams
SIZE(8, 8) AT(graph, 0)
#undef T
#define T hipEventWaitNodeParams
SIZE(8, 8) AT(event, 0)
#undef T
#define T hipEventRecordNodeParams
SIZE(8, 8) AT(event, 0)
#undef T
#define T hipMemAllocNodeParams
SIZE(120, 8) AT(poolProps, 0) AT(accessDescs, 88) AT(accessDescCount, 96) AT(bytesize, 104)
AT(dptr, 112)
#undef T
#define T hipMemFreeNodeParams
SIZE(8, 8) AT(dptr, 0)
#undef T
#define T hipGraphNodeParams
SIZE(256, 8) AT(type, 0) AT(reserved0, 4) AT(reserved1, 16) AT(kernel, 16) AT(memcpy, 16)
AT(memset, 16) AT(host, 16) AT(graph, 16) AT(eventWait, 16) AT(eventRecord, 16) AT(alloc, 16)
AT(free, 16) AT(reserved2, 248)
#undef T
#define T hipAccessPolicyWindow
SIZE(32, 8) AT(base_ptr, 0) AT(hitProp, 8) AT(hitRatio, 12) AT(missProp, 16) AT(num_bytes, 24)
#undef T
#define T hipLaunchAttributeValue
SIZE(64, 8) AT(accessPolicyWindow, 0) AT(cooperative, 0) AT(priority, 0)
#undef T
#define T hipLaunchAttribute
SIZE(72, 8) AT(id, 0) AT(val, 8)
#undef T
#define T hipLaunchConfig_t
SIZE(56, 8) AT(dynamicSmemBytes, 24) AT(stream, 32) AT(attrs, 40) AT(numAttrs, 48)
#undef T
#define T hipStreamBatchMemOpParams
SIZE(48, 8) AT(waitValue.address, 8) AT(waitValue.value64, 16) AT(waitValue.flags, 24)
#undef T
#define T hipMemAllocationProp
SIZE(32, 8) AT(requestedHandleType, 4) AT(location, 8) AT(allocFlags, 24)
#undef T
#define T hipGraphEdgeData
SIZE(8, 1) AT(from_port, 0) AT(reserved, 1) AT(to_port, 6) AT(type, 7)
#undef T
#define T hipGraphInstantiateParams
SIZE(32, 8) AT(errNode_out, 0) AT(flags, 8) AT(result_out, 16) AT(uploadStream, 24)
#undef T
#define T hipPointerAttribute_t
SIZE(32, 8) AT(type, 0) AT(device, 4) AT(devicePointer, 8) AT(hostPointer, 16) AT(isManaged, 24)
AT(allocationFlags, 28)
#undef T
#define T hipIpcEventHandle_t
SIZE(64, 1) AT(reserved, 0)
#undef T
#define T hipResourceDesc
SIZE(64, 8) AT(resType, 0) AT(res, 8)
#undef T
#define T hipTextureDesc
SIZE(64, 4) AT(addressMode, 0) AT(filterMode, 12) AT(readMode, 16) AT(sRGB, 20) AT(borderColor, 24)
AT(normalizedCoords, 40) AT(maxAnisotropy, 44) AT(mipmapFilterMode, 48) AT(mipmapLevelBias, 52)
AT(minMipmapLevelClamp, 56) AT(maxMipmapLevelClamp, 60)
#undef T

#define VECTOR(V, bytes, alignment) \
    static_assert(sizeof(V) == bytes && __alignof__(V) == alignment, #V);
VECTOR(char1, 1, 1) VECTOR(char2, 2, 2) VECTOR(char3, 3, 1) VECTOR(char4, 4, 4) VECTOR(uchar1, 1, 1)
VECTOR(uchar2, 2, 2) VECTOR(uchar3, 3, 1) VECTOR(uchar4, 4, 4) VECTOR(short1, 2, 2)
VECTOR(short2, 4, 4) VECTOR(short3, 6, 2) VECTOR(short4, 8, 8) VECTOR(ushort1, 2, 2)
VECTOR(ushort2, 4, 4) VECTOR(ushort3, 6, 2) VECTOR(ushort4, 8, 8) VECTOR(int1, 4, 4)
VECTOR(int2, 8, 8) VECTOR(int3, 12, 4) VECTOR(int4, 16, 16) VECTOR(uint1, 4, 4) VECTOR(uint2, 8, 8)
VECTOR(uint3, 12, 4) VECTOR(uint4, 16, 16) VECTOR(long1, 8, 8) VECTOR(long2, 16, 16)
VECTOR(long3, 24, 8) VECTOR(long4, 32, 32) VECTOR(ulong1, 8, 8) VECTOR(ulong2, 16, 16)
VECTOR(ulong3, 24, 8) VECTOR(ulong4, 32, 32) VECTOR(longlong1, 8, 8) VECTOR(longlong2, 16, 16)
VECTOR(longlong3, 24, 8) VECTOR(longlong4, 32, 32) VECTOR(ulonglong1, 8, 8)
VECTOR(ulonglong2, 16, 16) VECTOR(ulonglong3, 24, 8) VECTOR(ulonglong4, 32, 32) VECTOR(float1, 4, 4)
VECTOR(float2, 8, 8) VECTOR(float3, 12, 4) VECTOR(float4, 16, 16) VECTOR(double1, 8, 8)
VECTOR(double2, 16, 16) VECTOR(double3, 24, 8) VECTOR(double4, 32, 32)
