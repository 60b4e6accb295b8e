// Code that a GPU runs, and that would crash or go wrong if it were compiled as the host's is.
#include "kernels.h"

#include <hip/hip_fp16.h>

template <class T> __global__ void divide(const T* pairs, T* out) {
    const unsigned at = 2 * threadIdx.x;
    out[at] = pairs[at] / pairs[at + 1];
    out[at + 1] = pairs[at] % pairs[at + 1];
}

// `Whole` is `T`, or a vector of it.
template <class T, class Whole = T> void check_division() {
    const T lowest = T(1) << (8 * sizeof(T) - 1), minus_one = -1;
    const T numbers[] = {0, 1, minus_one, 7, T(-7), lowest, T(~lowest), 2};
    const int count = 64, width = sizeof(Whole) / sizeof(T);
    T* pairs = filled<T>(2 * count * width, [&](size_t at) {
        return numbers[(at / width % 2 ? at / width / 16 + at % width : at / width / 2) % 8];
    });
    T* out = zeros<T>(2 * count * width);
    divide<<<1, count>>>(reinterpret_cast<Whole*>(pairs), reinterpret_cast<Whole*>(out));
    CHECK_HIP(hipDeviceSynchronize());
    for (int at = 0; at < 2 * count * width; at++) {
        if (at / width % 2 || pairs[at + width] == 0) continue;
        const T a = pairs[at], b = pairs[at + width];
        const bool overflows = minus_one < T(1) && a == lowest && b == minus_one;
        CHECK(out[at] == (overflows ? lowest : a / b));
        CHECK(out[at + width] == (overflows ? 0 : a % b));
    }
}

CASE(no_division_traps) {
    check_division<int>();
    check_division<unsigned>();
    check_division<long>();
    check_division<unsigned long>();
    check_division<__int128>();
    check_division<int, int __attribute__((ext_vector_type(4)))>();
}

KERNEL double_buffered(int* out, int side) {
    __shared__ int front[64], back[64];
    int* buffers[] = {front, back};
    struct {
        int step;
        int* start;
    } views[] = {{1, front + 1}, {-1, back + 63}};
    buffers[side][threadIdx.x] = threadIdx.x + blockIdx.x;
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = views[side].start[views[side].step * int(threadIdx.x)];
}

CASE(a_local_table_may_hold_shared_addresses) {
    int* out = zeros<int>(64 * 500);
    double_buffered<<<500, 64>>>(out, 1);
    CHECK_HIP(hipDeviceSynchronize());
    for (int at = 0; at < 64 * 500; at++) CHECK_EQ(out[at], 63 - at % 64 + at / 64);
}

struct Mixed {
    long double wide;
    int after[2];
};

KERNEL wide_numbers(Mixed* all, char, long double step) {
    Mixed& own = all[threadIdx.x];
    own.wide += step * own.after[1];
    own.after[0] = sizeof own;
}

CASE(long_double_is_the_hosts) {
    Mixed* all = filled<Mixed>(70, [](int at) { return Mixed{1, {0, at}}; });
    wide_numbers<<<1, 70>>>(all, 0, 0x1p-60L);
    CHECK_HIP(hipDeviceSynchronize());
    for (int at = 0; at < 70; at++)
        CHECK(all[at].wide == 1 + at * 0x1p-60L && all[at].after[0] == sizeof(Mixed));
}

KERNEL aliases(float4* vector, short* shorts, unsigned* word, float* out, int one) {
    vector->y = 1;
    (&vector->x)[one] = 5;
    out[0] = vector->y;

    shorts[one] = 7;
    int4& wide = *reinterpret_cast<int4*>(shorts);
    wide.x = wide.y = wide.z = wide.w = 0;
    out[1] = shorts[one];

    word[one] = 0;
    reinterpret_cast<half2*>(word)[1].x = 1.0f;
    out[2] = word[one];
}

CASE(vectors_and_halves_alias_anything) {
    float* out = zeros<float>(3);
    aliases<<<1, 1>>>(zeros<float4>(1), zeros<short>(8), zeros<unsigned>(2), out, 1);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK(out[0] == 5 && out[1] == 0 && out[2] == 0x3c00);
}
