// The source of released.o, which stands for what users have already built and must never be made
// again. Version 0.1.0 compiled it with clang 19: aqlgraph-hipcc -c -march=x86-64 released.hip
#include <hip/hip_runtime.h>

__device__ int counted;

__global__ void through_shared(int* out) {
    __shared__ int values[256];
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    atomicAdd(out, values[255 - threadIdx.x]);
}

__global__ void by_shuffles(int* out) {
    int sum = threadIdx.x;
    for (int by = 32; by > 0; by /= 2) sum += __shfl_xor(sum, by);
    *out = sum;
}

__global__ void in_a_chain(volatile int* out) {
    while (*out != int(blockIdx.x)) {}
    *out = blockIdx.x + 1;
}

__global__ void report(const int* out) {
    printf("shared %d, shuffled %d, chained %d, counted %d\n", out[0], out[1], out[2], counted);
}

int main() {
    int *out, three = 3;
    if (hipMalloc(&out, 12) || hipMemset(out, 0, 12) || hipMemcpyToSymbol(counted, &three, 4)) return 1;
    through_shared<<<1, 256>>>(out);
    by_shuffles<<<1, 64>>>(out + 1);
    in_a_chain<<<500, 1>>>(out + 2);
    report<<<1, 1>>>(out);
    return hipDeviceSynchronize();
}
