// Atomics, under contention from many blocks.
#include "language.h"

constexpr int contenders = 64 * 100;

// What `start` becomes once every thread has applied `update` to it.
template <class T, class Update> T contended(T start, Update update) {
    T* value = shared_copy<T>({start});
    run(64, 100, [=] __device__ { update(value, blockIdx.x * 100 + threadIdx.x); });
    return *value;
}

#define CONTENDED(T, start, update)                                                                \
    contended<T>(start, [] __device__(T * at, unsigned i [[maybe_unused]]) { update; })

template <class T> void check_arithmetic() {
    CHECK_EQ(CONTENDED(T, 5, atomicAdd(at, 2)), T(5 + 2 * contenders));
    CHECK_EQ(CONTENDED(T, 5, atomicSub_system(at, 2)), T(5 - 2 * contenders));
    CHECK_EQ(CONTENDED(T, 9999, atomicMin(at, (i ^ 77) + 3)), 3);
    CHECK_EQ(CONTENDED(T, 0, atomicMax(at, i * 7 % contenders)), contenders - 1);
    CHECK_EQ(CONTENDED(T, 0,
                       for (T seen = 0, tried = 1;
                            seen != tried;)(tried = seen, seen = atomicCAS(at, tried, tried + 1))),
             contenders);

    // An exchange loses no value: each is returned once, or is the one that stays.
    T* returned = shared_with_host<T>();
    const T left = contended<T>(
        0, [=] __device__(T * at, unsigned i) { atomicAdd(returned, atomicExch(at, i % 8)); });
    CHECK_EQ(*returned + left, contenders / 8 * 28);
}

template <class T> void check_bitwise() {
    CHECK_EQ(CONTENDED(T, 0, atomicOr(at, T(1) << i % 31)), 0x7fffffff);
    CHECK_EQ(CONTENDED(T, T(-1), atomicAnd(at, ~(T(1) << i % 30))), T(-0x40000000));
    CHECK_EQ(CONTENDED(T, 1, atomicXor(at, i + 1)), contenders + 1);
}

CASE(integer_atomics_lose_no_update) {
    check_arithmetic<int>();
    check_arithmetic<unsigned>();
    check_arithmetic<u64>();
    check_bitwise<int>();
    check_bitwise<unsigned long>();
    CHECK_EQ(CONTENDED(int, 0, atomicMin(at, -int(i))), 1 - contenders);
    CHECK_EQ(CONTENDED(long long, 0, atomicMin(at, -1ll * i)), 1 - contenders);
    CHECK_EQ(CONTENDED(unsigned, 1, atomicMax(at, -i)), ~0u);
}

CASE(float_atomics_lose_no_update) {
    check_arithmetic<float>();
    check_arithmetic<double>();
    CHECK_EQ(CONTENDED(float, -9, atomicMax(at, -2.5f - i)), -2.5);
    CHECK_EQ(CONTENDED(double, 0, unsafeAtomicAdd(at, 0.5)), contenders / 2);
    CHECK(std::isnan(CONTENDED(float, NAN, atomicMin(at, 1))));
}

CASE(increments_and_decrements_wrap) {
    CHECK_EQ(CONTENDED(unsigned, 0, atomicInc(at, 6)), contenders % 7);
    CHECK_EQ(CONTENDED(unsigned, 0, atomicDec(at, 6)), 7 - contenders % 7);
    CHECK_EQ(CONTENDED(unsigned, 99, if (i == 0) atomicInc(at, 6)), 0);
    CHECK_EQ(CONTENDED(unsigned, 99, if (i == 0) atomicDec(at, 6)), 6);
}

CASE(atomics_work_on_shared_memory) {
    int* totals = shared_with_host<int>(8);
    run(20, 256, [=] __device__ {
        __shared__ int bins[8];
        if (threadIdx.x < 8) bins[threadIdx.x] = 0;
        __syncthreads();
        atomicAdd_block(&bins[threadIdx.x % 8], threadIdx.x % 8);
        __syncthreads();
        if (threadIdx.x < 8) atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
    });
    for (int bin = 0; bin < 8; ++bin) CHECK_EQ(totals[bin], 20 * 32 * bin);
}
