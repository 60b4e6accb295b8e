// Launch syntax, arguments and the grid.
#include <hip/hip_ext.h>

#include <chrono>

#include "language.h"

__global__ void store(double* out, double value) { *out = value; }

template <class T, int factor> __global__ void scale(T* value) { *value *= factor; }

template <class... Terms> __global__ void add_all(double* out, Terms... terms) {
    *out = (terms + ...);
}

__global__ void __launch_bounds__(64) bounded(int* out) { out[threadIdx.x] = 1; }
__global__ void __launch_bounds__(64, 2) bounded_twice(int* out) { out[threadIdx.x] += 1; }

CASE(every_launch_syntax_converts_its_arguments) {
    double* out = shared_with_host<double>(4);
    hipEvent_t stop;
    CHECK_HIP(hipEventCreate(&stop));
    store<<<1, 1>>>(out, 1);
    store<<<dim3(1), dim3(1), 0, hipStreamPerThread>>>(out + 1, 2.0f);
    hipLaunchKernelGGL(store, 1, 1, 0, 0, out + 2, '\3');
    hipExtLaunchKernelGGL(store, 1, 1, 0, 0, nullptr, stop, 0, out + 3, 4);
    finish();
    for (int i = 0; i < 4; ++i) CHECK_EQ(out[i], i + 1);
}

CASE(templates_are_kernels) {
    int* integer = shared_copy<int>({7});
    double* real = shared_copy<double>({0.5, 0, 0});
    scale<int, 3><<<1, 1>>>(integer);
    hipLaunchKernelGGL(HIP_KERNEL_NAME(scale<int, 5>), 1, 1, 0, 0, integer);
    hipLaunchKernelGGL((scale<double, 3>), 1, 1, 0, 0, real);
    add_all<<<1, 1>>>(real + 1, char(1), 20.0, short(300), 4000.0f, 50000ll, true);
    hipExtLaunchKernelGGL(add_all, 1, 1, 0, 0, nullptr, nullptr, 0, real + 2, 1, 0.25f);
    finish();
    CHECK_EQ(*integer, 105);
    CHECK_EQ(real[0], 1.5);
    CHECK_EQ(real[2], 1.25);
    CHECK_EQ(real[1], 54322);
}

CASE(lambdas_carry_their_captures) {
    const auto twice = [offset = 0.25] __host__ __device__(auto x) { return 2 * x + offset; };
    const char table[3] = {5, 6, 7};
    CHECK_THREADS(9, double, twice(table[i % 3]), twice(table[i % 3]));
}

struct alignas(32) Padded {
    char tag;
    double weights[3];
    struct {
        short low : 4, high : 9;
    } fields;
    float3 point;
};

struct Nothing {};

__global__ void unpack(char before, Nothing, Padded padded, bool after, double* out) {
    // A by-value argument is each thread's own.
    padded.weights[1] += threadIdx.x;
    out[threadIdx.x] =
        before + padded.tag + padded.weights[1] + padded.fields.high + padded.point.z + after;
}

CASE(struct_arguments_keep_their_layout) {
    double* out = shared_with_host<double>(4);
    unpack<<<1, 4>>>(1, {}, {20, {0, 3000, 0}, {-1, 200}, {0, 0, 0.5f}}, true, out);
    finish();
    for (int i = 0; i < 4; ++i) CHECK_EQ(out[i], 3222.5 + i);
}

CASE(a_grid_has_three_dimensions) {
    struct Place {
        uint3 thread, block;
        dim3 threads, blocks;
        int visits;
    };
    Place* places = shared_with_host<Place>(24 * 105);
    run({2, 3, 4}, {7, 5, 3}, [=] __device__ {
        const unsigned block =
            (hipBlockIdx_z * hipGridDim_y + hipBlockIdx_y) * hipGridDim_x + hipBlockIdx_x;
        const unsigned thread =
            (hipThreadIdx_z * hipBlockDim_y + hipThreadIdx_y) * hipBlockDim_x + hipThreadIdx_x;
        Place& place = places[block * 35 * hipBlockDim_z + thread];
        place = {threadIdx, blockIdx, blockDim, gridDim, place.visits + 1};
    });
    for (unsigned i = 0; i < 24 * 105; ++i) {
        const Place& place = places[i];
        CHECK_EQ(place.visits, 1);
        CHECK(place.thread == make_uint3(i % 7, i / 7 % 5, i / 35 % 3));
        CHECK(place.block == make_uint3(i / 105 % 2, i / 210 % 3, i / 630));
        CHECK(place.threads.x == 7 && place.threads.y == 5 && place.threads.z == 3);
        CHECK(place.blocks.x == 2 && place.blocks.y == 3 && place.blocks.z == 4);
    }
}

CASE(launch_bounds_allow_their_block) {
    int* out = shared_with_host<int>(64);
    bounded<<<1, 64>>>(out);
    bounded_twice<<<1, 64>>>(out);
    finish();
    CHECK_EQ(std::count(out, out + 64, 2), 64);
}

CASE(occupancy_fits_shared_memory_that_grows_with_the_block) {
    int blocks = 0, threads = 0;
    CHECK_HIP(hipOccupancyMaxPotentialBlockSizeVariableSMem(&blocks, &threads, store,
                                                            [](int n) { return size_t(n) * 200; }));
    CHECK(blocks > 0 && threads > 0 && threads * 200 <= 65536);
    CHECK_HIP(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, store, 0, 128));
    CHECK(blocks > 0 && threads > 0 && threads <= 128);
}

struct Shape {
    __device__ virtual int corners() const = 0;
};
struct Triangle final : Shape {
    __device__ int corners() const override { return 3; }
};
struct Square final : Shape {
    __device__ int corners() const override { return 4; }
};

__host__ __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ int corners_of(unsigned which) {
    const Triangle triangle;
    const Square square;
    const Shape* shapes[] = {&triangle, &square};
    return shapes[which]->corners();
}

CASE(kernels_recurse_and_call_virtual_functions) {
    CHECK_THREADS(12, int, fibonacci(i), fibonacci(i));
    CHECK_THREADS(4, int, corners_of(i % 2), 3 + i % 2);
}

struct Addend {
    __device__ Addend(int* sum, int by);
    __device__ ~Addend();
    int *sum, by;
};
struct Doubled : Addend {
    __device__ Doubled(int* sum, int by);
    __device__ ~Doubled();
};
__device__ Addend::Addend(int* sum, int by) : sum(sum), by(by) {}
__device__ Addend::~Addend() { *sum += by; }
__device__ Doubled::Doubled(int* sum, int by) : Addend(sum, 2 * by) {}
__device__ Doubled::~Doubled() {}

__device__ int tripled(int x) {
    int sum = 0;
    (void)Addend(&sum, x), (void)Doubled(&sum, x);
    return sum;
}

CASE(constructors_and_destructors_need_not_be_inline) { CHECK_THREADS(4, int, tripled(i), 3 * i); }

CASE(clocks_advance_at_the_stated_rate) {
    int kilohertz = 0;
    CHECK_HIP(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, 0));
    long long* ticks = shared_with_host<long long>(2);
    const auto start = std::chrono::steady_clock::now();
    run(1, 1, [=] __device__ {
        const long long wall = wall_clock64(), wide = clock64(), narrow = clock();
        while (wall_clock64() - wall < 5ll * kilohertz) {
        }
        ticks[0] = clock64() - wide;
        ticks[1] = clock() - narrow;
    });
    CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(5));
    CHECK(ticks[0] > 0 && ticks[1] > 0);
}
