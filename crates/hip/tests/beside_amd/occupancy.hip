// How many blocks fit a GPU. The kernels never run.
#include <hip/hip_runtime.h>

#include "check.h"

namespace {

__global__ void light(int* out) { *out = 1; }

__global__ void tiled(int* out) {
    __shared__ volatile int tile[5000];
    *out = tile[*out];
}

#ifdef __AQLGRAPH_CPU__
#define CLAIM(name)
#else
#define CLAIM(name) asm volatile("" ::: name)
#endif

__global__ __launch_bounds__(1024) void some_registers(int*) { CLAIM("v49"); }
__global__ __launch_bounds__(512) void many_registers(int*) { CLAIM("v100"); }
__global__ __launch_bounds__(256) void most_registers(int*) { CLAIM("v250"); }
__global__ __launch_bounds__(1024) void scalar_registers(int*) { CLAIM("s99"); }

} // namespace

CASE(occupancy) {
    hipDeviceProp_t device;
    CHECK_HIP(hipGetDeviceProperties(&device, 0));
    std::printf("%d units of %d threads\n", device.multiProcessorCount, device.maxThreadsPerMultiProcessor);
    for (auto kernel : {light, tiled, some_registers, many_registers, most_registers, scalar_registers}) {
        const void* function = reinterpret_cast<const void*>(kernel);
        hipFuncAttributes attributes;
        CHECK_HIP(hipFuncGetAttributes(&attributes, function));
        int grid, block;
        CHECK_HIP(hipOccupancyMaxPotentialBlockSize(&grid, &block, function, 0, attributes.maxThreadsPerBlock));
        std::printf("%d registers, at best %d blocks of %d; a unit holds", attributes.numRegs, grid, block);
        for (int threads : {1, 65, 256}) {
            for (size_t shared : {0, 9000}) {
                int blocks;
                CHECK_HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared));
                std::printf(" %d", blocks);
            }
        }
        std::puts("");
    }
}
