// Loaded by loading.hip, and built once for each ANSWER.
#include <hip/hip_runtime.h>

extern "C" __global__ void answer(int* out) { *out = ANSWER; }

extern "C" __global__ void mark(int* out, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * width + x] += 1;
}

extern "C" __global__ void count_at_barrier(int* out, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * width + x] = __syncthreads_count(1);
}

extern "C" __global__ void count_in_wave(int* out, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * width + x] = __popcll(__ballot(1));
}
