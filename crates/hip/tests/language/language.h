// What the language's cases share. Each case is a process of its own, so nothing is freed.
#pragma once

#include <hip/hip_runtime.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "check.h"

using u64 = unsigned long long;

// Zeroed memory that both sides can use.
template <class T> T* shared_with_host(size_t count = 1) {
    T* memory = nullptr;
    CHECK_HIP(hipMallocManaged(&memory, count * sizeof(T)));
    std::memset((void*)memory, 0, count * sizeof(T));
    return memory;
}

template <class T> T* shared_copy(const std::vector<T>& values) {
    T* memory = shared_with_host<T>(values.size());
    std::copy(values.begin(), values.end(), memory);
    return memory;
}

inline void finish() {
    CHECK_HIP(hipGetLastError());
    CHECK_HIP(hipDeviceSynchronize());
}

template <class Body> __global__ void call(Body body) { body(); }

template <class Body> void run(dim3 grid, dim3 block, Body body, size_t shared_bytes = 0) {
    call<<<grid, block, shared_bytes>>>(body);
    finish();
}

// What each thread of one block returns, given its index.
template <class T, class Body> T* per_thread(unsigned threads, Body body) {
    T* results = shared_with_host<T>(threads);
    run(1, threads, [=] __device__ { results[threadIdx.x] = body(threadIdx.x); });
    return results;
}

// Applies `body` to each input in a kernel, where the compiler cannot work it out beforehand.
template <class T, class Input, class Body> T* mapped(const std::vector<Input>& values, Body body) {
    const size_t count = values.size();
    const Input* inputs = shared_copy(values);
    T* results = shared_with_host<T>(count);
    run((count + 255) / 256, 256, [=] __device__ {
        const size_t i = blockIdx.x * 256 + threadIdx.x;
        if (i < count) results[i] = body(inputs[i]);
    });
    return results;
}

template <class To, class From> To bits_of(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy((void*)&to, &from, sizeof to);
    return to;
}

// Tells 0 from -0, and takes all NaNs for one.
inline bool identical(double a, double b) {
    return bits_of<u64>(a) == bits_of<u64>(b) || (a != a && b != b);
}

// Numbers of every length, with long runs of ones and zeros, where rounding and carries go wrong.
inline std::vector<u64> awkward_integers() {
    std::vector<u64> values;
    std::mt19937_64 random(1);
    for (int high = 0; high < 64; ++high) {
        for (int low : {0, high - 8, high - 11, high - 24, high - 53}) {
            for (int step : {-1, 0, 1}) {
                const u64 value = (1ull << high) + (low > 0 ? 1ull << low : 0) + step;
                values.insert(values.end(), {value, -value});
            }
        }
        for (int i = 0; i < 8; ++i) values.push_back(random() >> high);
    }
    return values;
}

template <class T> std::vector<T> awkward() {
    std::vector<T> values;
    for (const u64 n : awkward_integers()) {
        if constexpr (std::is_integral_v<T>) {
            values.push_back(T(n));
        } else {
            for (const int exponent : {0, -1, -30, -160, 70})
                values.push_back(T(std::ldexp((long long)n, exponent)));
        }
    }
    if constexpr (!std::is_integral_v<T>)
        values.insert(values.end(), {-0.0, INFINITY, -INFINITY, NAN, 0x1p64, 65519, 65520});
    return values;
}

// One result for each direction: to nearest, toward zero, down and up.
template <class T> struct Rounded {
    T in[4];
};

#define ALL_ROUNDINGS(name, To, inputs)                                                            \
    mapped<Rounded<To>>(inputs, [] __device__(auto x) {                                            \
        return Rounded<To>{{name##_rn(x), name##_rz(x), name##_rd(x), name##_ru(x)}};              \
    })

// Checks that each thread of one block computes `actual` as the host computes `expected`.
#define CHECK_THREADS(threads, T, actual, expected)                                                \
    do {                                                                                           \
        const T* got = per_thread<T>(                                                              \
            threads, [=] __device__(unsigned i [[maybe_unused]]) { return actual; });              \
        for (unsigned i = 0; i < threads; ++i)                                                     \
            check::expect_equal(got[i], T(expected),                                               \
                                (#actual " in thread " + std::to_string(i)).c_str(), __FILE__,     \
                                __LINE__);                                                         \
    } while (0)
