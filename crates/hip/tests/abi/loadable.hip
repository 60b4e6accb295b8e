// Built both as a module and as a shared library.
#include <hip/hip_runtime.h>

__device__ int total = 100;

extern "C" __global__ void accumulate(int* seen, char by) { *seen = atomicAdd(&total, by) + by; }

extern "C" hipError_t launch_accumulate(int* seen, char by, hipStream_t stream) {
    accumulate<<<1, 1, 0, stream>>>(seen, by);
    return hipGetLastError();
}

extern "C" hipError_t copy_total(int* to, hipStream_t stream) {
    return hipMemcpyFromSymbolAsync(to, total, sizeof(int), 0, hipMemcpyDefault, stream);
}
