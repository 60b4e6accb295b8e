// The kernels in HIP. kernels.cl has the same ones in OpenCL.
#include "kernels.h"

namespace {

__global__ void saxpy(const float* x, const float*, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 0.5f * x[i] + y[i];
}

__global__ void stencil(const float* in, const float*, float* out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
        int i = y * n + x;
        out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
}

__global__ void grid_stride(const float* x, const float*, float* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        y[i] = 0.5f * x[i] + y[i];
    }
}

__global__ void reduce(const float* in, const float*, float* sums, int n) {
    __shared__ float partial[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void reduce_by_warps(const float* in, const float*, float* sums, int n) {
    __shared__ float partial[BLOCK / 64];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    float sum = i < n ? in[i] : 0;
    for (int half = 32; half > 0; half /= 2) sum += __shfl_down(sum, half);
    if (t % 64 == 0) partial[t / 64] = sum;
    __syncthreads();
    if (t == 0) sums[blockIdx.x] = partial[0] + partial[1] + partial[2] + partial[3];
}

__global__ void multiply(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

struct Record {
    int fields[ROW];
};

__global__ void row_sums(const float* table, const float*, float* sums, int) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int i = 0; i < ROW; i++)
        sum += reinterpret_cast<const Record*>(table)[row].fields[i] >> 20;
    sums[row] = sum;
}

void check(hipError_t status) {
    if (status != hipSuccess) fail(hipGetErrorString(status));
}

float* upload(const Floats& values) {
    float* copy = nullptr;
    check(hipMalloc(&copy, values.size() * sizeof(float)));
    check(hipMemcpy(copy, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
    return copy;
}

} // namespace

std::optional<Timing> run_hip(const Work& work, Data& data) {
    Kernels kernels = {
        {"saxpy", saxpy},       {"stencil", stencil},   {"grid_stride", grid_stride},
        {"reduce", reduce},     {"multiply", multiply}, {"reduce_by_warps", reduce_by_warps},
        {"row_sums", row_sums},
    };
    kernels.insert(WARP_KERNELS.begin(), WARP_KERNELS.end());
    auto kernel = kernels.at(work.kernel);
    float *a = upload(data.a), *b = upload(data.b), *out = upload(data.out);
    Timing timing = measure([&] {
        dim3 grid(work.groups[0], work.groups[1]), block(work.group[0], work.group[1]);
        kernel<<<grid, block>>>(a, b, out, work.n);
        check(hipDeviceSynchronize());
    });
    check(hipMemcpy(data.out.data(), out, data.out.size() * sizeof(float), hipMemcpyDeviceToHost));
    for (float* buffer : {a, b, out}) check(hipFree(buffer));
    return timing;
}
