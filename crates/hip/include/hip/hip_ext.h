/* AMD's launches that also record a start and a stop event. */
#pragma once

#include "hip_runtime.h"

__AQLGRAPH_BEGIN_C

/* Unlike every other launch, this one measures the grid in threads. */
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t threadsX, uint32_t threadsY,
                                    uint32_t threadsZ, uint32_t blockX, uint32_t blockY,
                                    uint32_t blockZ, size_t sharedBytes, hipStream_t stream,
                                    void** arguments, void** extra,
                                    hipEvent_t start __AQLGRAPH_DEFAULT(0),
                                    hipEvent_t stop __AQLGRAPH_DEFAULT(0),
                                    uint32_t flags __AQLGRAPH_DEFAULT(0));
hipError_t hipHccModuleLaunchKernel(hipFunction_t function, uint32_t threadsX, uint32_t threadsY,
                                    uint32_t threadsZ, uint32_t blockX, uint32_t blockY,
                                    uint32_t blockZ, size_t sharedBytes, hipStream_t stream,
                                    void** arguments, void** extra,
                                    hipEvent_t start __AQLGRAPH_DEFAULT(0),
                                    hipEvent_t stop __AQLGRAPH_DEFAULT(0));

__AQLGRAPH_END_C

#ifdef __cplusplus
#include <type_traits>

/* The arguments are converted to the kernel's parameter types, as in an ordinary call. */
template <class... Parameters>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block,
                           uint32_t sharedBytes, hipStream_t stream, hipEvent_t start,
                           hipEvent_t stop, uint32_t flags,
                           typename std::decay<Parameters>::type... arguments) {
  void* addresses[] = {(void*)&arguments..., nullptr};
  hipExtLaunchKernel((const void*)kernel, grid, block, addresses, sharedBytes, stream, start, stop,
                     (int)flags);
}

namespace __aqlgraph {
template <class... Parameters>
struct KernelTaking {
  struct Pointer {
    Pointer(void (*kernel)(Parameters...)) : address(kernel) {}
    void (*address)(Parameters...);
  };
};
}  // namespace __aqlgraph

/* For a template or an overloaded name, the arguments choose the kernel. */
template <class... Arguments>
void hipExtLaunchKernelGGL(typename __aqlgraph::KernelTaking<Arguments...>::Pointer kernel,
                           dim3 grid, dim3 block, uint32_t sharedBytes, hipStream_t stream,
                           hipEvent_t start, hipEvent_t stop, uint32_t flags,
                           Arguments... arguments) {
  hipExtLaunchKernelGGL(kernel.address, grid, block, sharedBytes, stream, start, stop, flags,
                        arguments...);
}
#endif
