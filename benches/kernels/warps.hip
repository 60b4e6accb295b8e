// Kernels that use warp functions, each beside a twin that uses shared memory and barriers.
// kernels.cl has the twins in OpenCL.
#include "kernels.h"

namespace {

constexpr int WAVE = 64, WAVES = BLOCK / WAVE;

struct Sum {
    __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
    __device__ float operator()(float a, float b) const { return a > b ? a : b; }
};

// Each gives all threads of the block the result.
struct ByWarps {
    template <class Combine> static __device__ float reduce(float value, Combine combine) {
        __shared__ float partial[WAVES];
        for (int gap = WAVE / 2; gap > 0; gap /= 2) value = combine(value, __shfl_xor(value, gap));
        if (threadIdx.x % WAVE == 0) partial[threadIdx.x / WAVE] = value;
        __syncthreads();
        value = combine(combine(partial[0], partial[1]), combine(partial[2], partial[3]));
        __syncthreads();
        return value;
    }

    // The sum of the values up to and with the thread's own.
    static __device__ float scan(float value) {
        __shared__ float totals[WAVES];
        const int lane = threadIdx.x % WAVE, wave = threadIdx.x / WAVE;
        for (int gap = 1; gap < WAVE; gap *= 2) {
            float below = __shfl_up(value, gap);
            if (lane >= gap) value += below;
        }
        if (lane == WAVE - 1) totals[wave] = value;
        __syncthreads();
        for (int earlier = 0; earlier < wave; earlier++) value += totals[earlier];
        return value;
    }

    // How many threads before this one keep their value.
    static __device__ int rank(bool keeps) {
        __shared__ int counts[WAVES];
        const int lane = threadIdx.x % WAVE, wave = threadIdx.x / WAVE;
        unsigned long long votes = __ballot(keeps);
        if (lane == 0) counts[wave] = __popcll(votes);
        __syncthreads();
        int before = __popcll(votes & ((1ull << lane) - 1));
        for (int earlier = 0; earlier < wave; earlier++) before += counts[earlier];
        return before;
    }
};

struct ByBarriers {
    template <class Combine> static __device__ float reduce(float value, Combine combine) {
        __shared__ float partial[BLOCK];
        const int t = threadIdx.x;
        partial[t] = value;
        __syncthreads();
        for (int half = BLOCK / 2; half > 0; half /= 2) {
            if (t < half) partial[t] = combine(partial[t], partial[t + half]);
            __syncthreads();
        }
        value = partial[0];
        __syncthreads();
        return value;
    }

    template <class T> static __device__ T scan(T value) {
        __shared__ T sums[BLOCK];
        const int t = threadIdx.x;
        for (int gap = 1; gap < BLOCK; gap *= 2) {
            sums[t] = value;
            __syncthreads();
            if (t >= gap) value += sums[t - gap];
            __syncthreads();
        }
        return value;
    }

    static __device__ int rank(bool keeps) { return scan<int>(keeps) - keeps; }
};

template <class Block> __global__ void softmax(const float* in, const float*, float* out, int) {
    in += blockIdx.x * ROW, out += blockIdx.x * ROW;
    float highest = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < ROW; i += BLOCK) highest = Max()(highest, in[i]);
    highest = Block::reduce(highest, Max());
    for (int i = threadIdx.x; i < ROW; i += BLOCK) sum += out[i] = expf(in[i] - highest);
    sum = Block::reduce(sum, Sum());
    for (int i = threadIdx.x; i < ROW; i += BLOCK) out[i] /= sum;
}

template <class Block> __global__ void layer_norm(const float* in, const float*, float* out, int) {
    in += blockIdx.x * ROW, out += blockIdx.x * ROW;
    float sum = 0, squares = 0;
    for (int i = threadIdx.x; i < ROW; i += BLOCK) sum += in[i], squares += in[i] * in[i];
    float mean = Block::reduce(sum, Sum()) / ROW;
    float scale = rsqrtf(Block::reduce(squares, Sum()) / ROW - mean * mean + 1e-5f);
    for (int i = threadIdx.x; i < ROW; i += BLOCK) out[i] = (in[i] - mean) * scale;
}

template <class Block> __global__ void scan(const float* in, const float*, float* out, int) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    out[i] = Block::scan(in[i]);
}

template <class Block> __global__ void compact(const float* in, const float*, float* out, int) {
    float value = in[blockIdx.x * BLOCK + threadIdx.x];
    int rank = Block::rank(value >= LEAST_KEPT);
    if (value >= LEAST_KEPT) out[blockIdx.x * BLOCK + rank] = value;
}

// A row of 4-bit weights for each block. A thread takes a word of them, and eight bytes of `x`.
template <class Block>
__global__ void quantised(const float* weights, const float* x, float* out, int) {
    auto row = reinterpret_cast<const unsigned*>(weights) + blockIdx.x * ROW;
    auto bytes = reinterpret_cast<const signed char*>(x);
    float sum = 0;
    for (int i = threadIdx.x; i < ROW; i += BLOCK) {
        int dot = 0;
        for (int k = 0; k < 8; k++) dot += (int(row[i] >> 4 * k & 15) - 8) * bytes[8 * i + k];
        sum += dot;
    }
    sum = Block::reduce(sum, Sum());
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

#define TWINS(name)                                                                                \
    {#name "_by_warps", name<ByWarps>}, { #name, name<ByBarriers> }

} // namespace

const Kernels WARP_KERNELS = {
    TWINS(softmax), TWINS(layer_norm), TWINS(scan), TWINS(compact), TWINS(quantised),
};
