// Device code that must be refused. A macro chooses which.
#include <hip/hip_runtime.h>

#if defined(ASSEMBLY)
__device__ void helper(int* out) { asm("v_mov_b32 %0, 1" : "=v"(*out)); }
#elif defined(INSTRUCTION)
__device__ void helper(int* out) { *out = __builtin_amdgcn_s_getreg(4); }
#elif defined(TEXTURE)
extern "C" __device__ int __ockl_image_load_1D(int*);
__device__ void helper(int* out) { *out = __ockl_image_load_1D(out); }
#elif defined(FUNCTION)
__device__ int elsewhere(float);
__device__ void helper(int* out) { *out = elsewhere(1); }
#elif defined(VARIABLE)
extern __device__ int elsewhere;
__device__ void helper(int* out) { *out = elsewhere; }
#elif defined(TABLE)
__device__ void helper(int* out) {
    __shared__ int a, b;
    static int* const table[] = {&a, &b};
    *out = *table[*out];
}
#elif defined(SHARED)
__device__ void helper(int* out) {
    __shared__ int values[16385];
    values[out[0]] = 1;
    out[1] = values[out[1]];
}
#elif defined(PACKED)
#pragma pack(8)
struct Tight {
    long before;
    __int128 wide;
};
__device__ void helper(int* out) { *out = reinterpret_cast<Tight*>(out)->wide; }
#elif defined(ADDRESS)
__device__ void helper(int* out) { *out = *(__attribute__((address_space(3))) int*)size_t(*out); }
#elif defined(UNREACHED)
__device__ int elsewhere(float);
__device__ void unused() { asm("s_nop 0"); }
__device__ void helper(int* out, bool calls = false) {
    asm volatile("" ::: "memory");
    *out = calls ? elsewhere(1) : 0;
}
#endif

__global__ void kernel(int* out) { helper(out); }
