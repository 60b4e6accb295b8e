/* Sharing with other processes and with graphics. These calls return hipErrorNotSupported. */
#pragma once

#include "api_stream.h"
#include "api_virtual_memory.h"

#define hipIpcMemLazyEnablePeerAccess 1
#define hipExternalMemoryDedicated 1

typedef void* hipExternalMemory_t;
typedef void* hipExternalSemaphore_t;
typedef struct _hipGraphicsResource hipGraphicsResource;
typedef hipGraphicsResource* hipGraphicsResource_t;

typedef struct hipIpcMemHandle_st {
  char reserved[HIP_IPC_HANDLE_SIZE];
} hipIpcMemHandle_t;

typedef struct hipMemPoolPtrExportData {
  unsigned char reserved[64];
} hipMemPoolPtrExportData;

typedef enum hipMemRangeHandleType {
  hipMemRangeHandleTypeDmaBufFd = 1,
} hipMemRangeHandleType;

typedef enum hipGraphicsRegisterFlags {
  hipGraphicsRegisterFlagsNone = 0,
  hipGraphicsRegisterFlagsReadOnly = 1,
  hipGraphicsRegisterFlagsWriteDiscard = 2,
  hipGraphicsRegisterFlagsSurfaceLoadStore = 4,
  hipGraphicsRegisterFlagsTextureGather = 8,
} hipGraphicsRegisterFlags;

typedef enum hipExternalMemoryHandleType_enum {
  hipExternalMemoryHandleTypeOpaqueFd = 1,
  hipExternalMemoryHandleTypeOpaqueWin32 = 2,
  hipExternalMemoryHandleTypeOpaqueWin32Kmt = 3,
  hipExternalMemoryHandleTypeD3D12Heap = 4,
  hipExternalMemoryHandleTypeD3D12Resource = 5,
  hipExternalMemoryHandleTypeD3D11Resource = 6,
  hipExternalMemoryHandleTypeD3D11ResourceKmt = 7,
  hipExternalMemoryHandleTypeNvSciBuf = 8,
} hipExternalMemoryHandleType;

typedef struct hipExternalMemoryHandleDesc_st {
  hipExternalMemoryHandleType type;
  union {
    int fd;
    struct {
      void* handle;
      const void* name;
    } win32;
    const void* nvSciBufObject;
  } handle;
  unsigned long long size;
  unsigned flags, reserved[16];
} hipExternalMemoryHandleDesc;

typedef struct hipExternalMemoryBufferDesc_st {
  unsigned long long offset, size;
  unsigned flags, reserved[16];
} hipExternalMemoryBufferDesc;

typedef enum hipExternalSemaphoreHandleType_enum {
  hipExternalSemaphoreHandleTypeOpaqueFd = 1,
  hipExternalSemaphoreHandleTypeOpaqueWin32 = 2,
  hipExternalSemaphoreHandleTypeOpaqueWin32Kmt = 3,
  hipExternalSemaphoreHandleTypeD3D12Fence = 4,
  hipExternalSemaphoreHandleTypeD3D11Fence = 5,
  hipExternalSemaphoreHandleTypeNvSciSync = 6,
  hipExternalSemaphoreHandleTypeKeyedMutex = 7,
  hipExternalSemaphoreHandleTypeKeyedMutexKmt = 8,
  hipExternalSemaphoreHandleTypeTimelineSemaphoreFd = 9,
  hipExternalSemaphoreHandleTypeTimelineSemaphoreWin32 = 10,
} hipExternalSemaphoreHandleType;

typedef struct hipExternalSemaphoreHandleDesc_st {
  hipExternalSemaphoreHandleType type;
  union {
    int fd;
    struct {
      void* handle;
      const void* name;
    } win32;
    const void* NvSciSyncObj;
  } handle;
  unsigned flags, reserved[16];
} hipExternalSemaphoreHandleDesc;

typedef struct hipExternalSemaphoreSignalParams_st {
  struct {
    struct {
      unsigned long long value;
    } fence;
    union {
      void* fence;
      unsigned long long reserved;
    } nvSciSync;
    struct {
      unsigned long long key;
    } keyedMutex;
    unsigned reserved[12];
  } params;
  unsigned flags, reserved[16];
} hipExternalSemaphoreSignalParams;

typedef struct hipExternalSemaphoreSignalNodeParams {
  hipExternalSemaphore_t* extSemArray;
  const hipExternalSemaphoreSignalParams* paramsArray;
  unsigned numExtSems;
} hipExternalSemaphoreSignalNodeParams;

typedef struct hipExternalSemaphoreWaitParams_st {
  struct {
    struct {
      unsigned long long value;
    } fence;
    union {
      void* fence;
      unsigned long long reserved;
    } nvSciSync;
    struct {
      unsigned long long key;
      unsigned timeoutMs;
    } keyedMutex;
    unsigned reserved[10];
  } params;
  unsigned flags, reserved[16];
} hipExternalSemaphoreWaitParams;

typedef struct hipExternalSemaphoreWaitNodeParams {
  hipExternalSemaphore_t* extSemArray;
  const hipExternalSemaphoreWaitParams* paramsArray;
  unsigned numExtSems;
} hipExternalSemaphoreWaitNodeParams;

__AQLGRAPH_BEGIN_C

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t*, void* address);
hipError_t hipIpcOpenMemHandle(void** address, hipIpcMemHandle_t, unsigned flags);
hipError_t hipIpcCloseMemHandle(void* address);
hipError_t hipMemPoolExportToShareableHandle(void*, hipMemPool_t, hipMemAllocationHandleType,
                                             unsigned flags);
hipError_t hipMemPoolImportFromShareableHandle(hipMemPool_t*, void*, hipMemAllocationHandleType,
                                               unsigned flags);
hipError_t hipMemPoolExportPointer(hipMemPoolPtrExportData*, void* address);
hipError_t hipMemPoolImportPointer(void** address, hipMemPool_t, hipMemPoolPtrExportData*);
hipError_t hipMemExportToShareableHandle(void*, hipMemGenericAllocationHandle_t,
                                         hipMemAllocationHandleType, unsigned long long flags);
hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t*, void*,
                                           hipMemAllocationHandleType);
hipError_t hipMemGetHandleForAddressRange(void*, hipDeviceptr_t, size_t, hipMemRangeHandleType,
                                          unsigned long long flags);

hipError_t hipImportExternalMemory(hipExternalMemory_t*, const hipExternalMemoryHandleDesc*);
hipError_t hipExternalMemoryGetMappedBuffer(void** address, hipExternalMemory_t,
                                            const hipExternalMemoryBufferDesc*);
hipError_t hipDestroyExternalMemory(hipExternalMemory_t);
hipError_t hipImportExternalSemaphore(hipExternalSemaphore_t*,
                                      const hipExternalSemaphoreHandleDesc*);
hipError_t hipDestroyExternalSemaphore(hipExternalSemaphore_t);

hipError_t hipSignalExternalSemaphoresAsync(const hipExternalSemaphore_t*,
                                            const hipExternalSemaphoreSignalParams*, unsigned,
                                            hipStream_t);
hipError_t hipGraphAddExternalSemaphoresSignalNode(hipGraphNode_t*, hipGraph_t,
                                                   const hipGraphNode_t*, size_t,
                                                   const hipExternalSemaphoreSignalNodeParams*);
hipError_t hipGraphExternalSemaphoresSignalNodeGetParams(hipGraphNode_t,
                                                         hipExternalSemaphoreSignalNodeParams*);
hipError_t hipGraphExternalSemaphoresSignalNodeSetParams(
    hipGraphNode_t, const hipExternalSemaphoreSignalNodeParams*);
hipError_t hipGraphExecExternalSemaphoresSignalNodeSetParams(
    hipGraphExec_t, hipGraphNode_t, const hipExternalSemaphoreSignalNodeParams*);

hipError_t hipWaitExternalSemaphoresAsync(const hipExternalSemaphore_t*,
                                          const hipExternalSemaphoreWaitParams*, unsigned,
                                          hipStream_t);
hipError_t hipGraphAddExternalSemaphoresWaitNode(hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*,
                                                 size_t, const hipExternalSemaphoreWaitNodeParams*);
hipError_t hipGraphExternalSemaphoresWaitNodeGetParams(hipGraphNode_t,
                                                       hipExternalSemaphoreWaitNodeParams*);
hipError_t hipGraphExternalSemaphoresWaitNodeSetParams(hipGraphNode_t,
                                                       const hipExternalSemaphoreWaitNodeParams*);
hipError_t hipGraphExecExternalSemaphoresWaitNodeSetParams(
    hipGraphExec_t, hipGraphNode_t, const hipExternalSemaphoreWaitNodeParams*);

hipError_t hipGraphicsMapResources(int count, hipGraphicsResource_t*,
                                   hipStream_t stream __AQLGRAPH_DEFAULT(0));
hipError_t hipGraphicsUnmapResources(int count, hipGraphicsResource_t*,
                                     hipStream_t stream __AQLGRAPH_DEFAULT(0));
hipError_t hipGraphicsResourceGetMappedPointer(void** address, size_t*, hipGraphicsResource_t);
hipError_t hipGraphicsSubResourceGetMappedArray(hipArray_t*, hipGraphicsResource_t, unsigned index,
                                                unsigned level);
hipError_t hipGraphicsUnregisterResource(hipGraphicsResource_t);

__AQLGRAPH_END_C
