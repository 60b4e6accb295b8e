// C++ forms of the host calls: typed pointers, variables as symbols, and kernels by name.
#pragma once

#include "api_per_thread.h"

// The user may have included us inside extern "C".
extern "C++" {

template <class T>
hipError_t hipMalloc(T** address, size_t bytes) {
  return hipMalloc((void**)address, bytes);
}

template <class T>
hipError_t hipMallocPitch(T** address, size_t* pitch, size_t width, size_t height) {
  return hipMallocPitch((void**)address, pitch, width, height);
}

template <class T>
hipError_t hipMallocManaged(T** address, size_t bytes, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void**)address, bytes, flags);
}

template <class T>
hipError_t hipHostMalloc(T** address, size_t bytes, unsigned flags = hipHostMallocDefault) {
  // The function itself has no default, so this template also serves void**.
  hipError_t (*untyped)(void**, size_t, unsigned) = hipHostMalloc;
  return untyped((void**)address, bytes, flags);
}

template <class T>
hipError_t hipHostAlloc(T** address, size_t bytes, unsigned flags = hipHostAllocDefault) {
  return hipHostMalloc(address, bytes, flags);
}

template <class T>
hipError_t hipMallocAsync(T** address, size_t bytes, hipStream_t stream) {
  return hipMallocAsync((void**)address, bytes, stream);
}

template <class T>
hipError_t hipMallocFromPoolAsync(T** address, size_t bytes, hipMemPool_t pool,
                                  hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)address, bytes, pool, stream);
}

template <class T>
hipError_t hipMallocAsync(T** address, size_t bytes, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void**)address, bytes, pool, stream);
}

template <class T>
hipError_t hipGetSymbolAddress(void** address, const T& symbol) {
  return hipGetSymbolAddress(address, (const void*)&symbol);
}

template <class T>
hipError_t hipGetSymbolSize(size_t* bytes, const T& symbol) {
  return hipGetSymbolSize(bytes, (const void*)&symbol);
}

// These four are static, as the files of one program may differ in their default stream.

template <class T>
static inline hipError_t hipMemcpyToSymbol(const T& symbol, const void* from, size_t bytes,
                                           size_t offset = 0,
                                           hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void*)&symbol, from, bytes, offset, kind);
}

template <class T>
static inline hipError_t hipMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                                size_t offset, hipMemcpyKind kind,
                                                hipStream_t stream = 0) {
  return hipMemcpyToSymbolAsync((const void*)&symbol, from, bytes, offset, kind, stream);
}

template <class T>
static inline hipError_t hipMemcpyFromSymbol(void* to, const T& symbol, size_t bytes,
                                             size_t offset = 0,
                                             hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void*)&symbol, bytes, offset, kind);
}

template <class T>
static inline hipError_t hipMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes,
                                                  size_t offset, hipMemcpyKind kind,
                                                  hipStream_t stream = 0) {
  return hipMemcpyFromSymbolAsync(to, (const void*)&symbol, bytes, offset, kind, stream);
}

// Takes the arguments as the kernel does, so that they are converted as in an ordinary call.
template <class... Parameters>
hipError_t __aqlgraph_launch(const hipLaunchConfig_t* config, const void* kernel,
                             Parameters... arguments) {
  void* addresses[] = {(void*)&arguments..., nullptr};
  return hipLaunchKernelExC(config, kernel, addresses);
}

template <class... Parameters, class... Arguments>
hipError_t hipLaunchKernelEx(const hipLaunchConfig_t* config, void (*kernel)(Parameters...),
                             Arguments&&... arguments) {
  return __aqlgraph_launch<Parameters...>(config, (const void*)kernel,
                                          static_cast<Arguments&&>(arguments)...);
}

template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel kernel, int threads,
                                                        size_t sharedBytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads,
                                                      sharedBytes);
}

template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Kernel kernel,
                                                                 int threads, size_t sharedBytes,
                                                                 unsigned flags) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, (const void*)kernel, threads,
                                                               sharedBytes, flags);
}

template <class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel kernel,
                                             size_t sharedBytes = 0, int threadLimit = 0) {
  return hipOccupancyMaxPotentialBlockSize(blocks, threads, (const void*)kernel, sharedBytes,
                                           threadLimit);
}

// The only flag concerns a cache that these devices do not have.
template <class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSizeWithFlags(int* blocks, int* threads, Kernel kernel,
                                                      size_t sharedBytes = 0, int threadLimit = 0,
                                                      unsigned = hipOccupancyDefault) {
  return hipOccupancyMaxPotentialBlockSize(blocks, threads, kernel, sharedBytes, threadLimit);
}

// Finds the largest block that keeps the most threads resident, when a block of n threads needs
// sharedBytesFor(n) bytes of dynamic shared memory.
template <class Sizer, class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(
    int* blocks, int* threads, Kernel kernel, Sizer sharedBytesFor, int threadLimit = 0,
    unsigned flags = hipOccupancyDefault) {
  if (!blocks || !threads || !(const void*)kernel || threadLimit < 0) return hipErrorInvalidValue;
  int device = 0, warp = 0, processors = 0;
  hipFuncAttributes attributes = {};
  hipError_t error = hipGetDevice(&device);
  if (!error) error = hipDeviceGetAttribute(&warp, hipDeviceAttributeWarpSize, device);
  if (!error)
    error = hipDeviceGetAttribute(&processors, hipDeviceAttributeMultiprocessorCount, device);
  if (!error) error = hipFuncGetAttributes(&attributes, (const void*)kernel);
  if (error) return error;

  int size = attributes.maxThreadsPerBlock, bestSize = 0, bestResident = 0;
  if (threadLimit > 0 && threadLimit < size) size = threadLimit;
  for (; size > 0; size = (size - 1) / warp * warp) {
    int resident = 0;
    error = hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &resident, (const void*)kernel, size, sharedBytesFor(size), flags);
    if (error) return error;
    if (resident * size > bestResident * bestSize) {
      bestResident = resident;
      bestSize = size;
    }
  }
  *blocks = bestResident * processors;
  *threads = bestSize;
  return hipSuccess;
}

template <class Sizer, class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMem(int* blocks, int* threads, Kernel kernel,
                                                         Sizer sharedBytesFor,
                                                         int threadLimit = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(blocks, threads, kernel,
                                                                sharedBytesFor, threadLimit);
}

template <class Result, class... Parameters>
hipError_t hipLaunchCooperativeKernel(Result (*kernel)(Parameters...), dim3 grid, dim3 block,
                                      void** arguments, unsigned sharedBytes, hipStream_t stream) {
  return hipLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, sharedBytes,
                                    stream);
}

}  // extern "C++"
