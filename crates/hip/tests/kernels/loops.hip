// Kernels that get loops over their work-items, and some that must not.
#include "kernels.h"

#include <sys/mman.h>

#include <climits>

KERNEL copy_some(const int* in, int* out, const char* wanted, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i];
    if (wanted[i]) out[i] += in[i];
}

CASE(guarded_accesses_stay_off_the_next_page) {
    auto before_a_hole = [](int count) {
        char* pages =
            (char*)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK_EQ(mprotect(pages + 4096, 4096, PROT_NONE), 0);
        return reinterpret_cast<int*>(pages + 4096) - count;
    };
    for (int n : {0, 1, 7, 255, 257, 1001}) {
        int *in = before_a_hole(n), *out = before_a_hole(n);
        for (int i = 0; i < n; i++) in[i] = i;
        char* wanted = filled<char>(1024, [=](int i) { return i < n && i % 3; });
        copy_some<<<4, 256>>>(in, out, wanted, n);
        FINISH(copy_some, LOOPS);
        for (int i = 0; i < n; i++) CHECK_EQ(out[i], i % 3 ? 2 * i : i);
    }
}

__host__ __device__ inline long compare(unsigned i, unsigned offset, unsigned bound) {
    unsigned u = i + offset;
    int s = u, n = bound;
    long bits = (u < bound) | (u <= bound) << 1 | (bound < u) << 2 | (bound <= u) << 3 |
                (s < n) << 4 | (s > n) << 5 | (n > s) << 6 | (n >= s) << 7 | (u == bound) << 8 |
                (s != n) << 9;
    return (long(s) + 3 * long(u)) * 1024 + bits;
}

KERNEL compare_all(long* out, unsigned offset, unsigned bound) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = compare(i, offset, bound);
}

CASE(guards_flip_and_indices_wrap_within_a_row) {
    long* out = zeros<long>(200);
    for (unsigned offset : {0u, -50u, unsigned(INT_MAX) - 70}) {
        for (unsigned distance : {0u, 1u, 49u, 50u, 71u, 199u, 200u, -1u, 1u << 31}) {
            compare_all<<<2, 100>>>(out, offset, offset + distance);
            FINISH(compare_all, LOOPS);
            for (unsigned i = 0; i < 200; i++)
                CHECK_EQ(out[i], compare(i, offset, offset + distance));
        }
    }
}

KERNEL by_global_ids(int* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * height + y) * width + x] += 1 + x + 100 * y + 10000 * z;
}

KERNEL by_fixed_size(int* out) { out[blockIdx.x * 32 + threadIdx.x] += 1; }

__device__ __noinline__ int own_ids() { return blockIdx.x * 1000 + threadIdx.x; }

KERNEL by_callee(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = own_ids(); }

KERNEL by_both(int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x; }

CASE(joined_workgroups_keep_their_ids) {
    const int width = 7 * 5, height = 3 * 4, depth = 2 * 3;
    int* out = zeros<int>(width * height * depth);
    by_global_ids<<<dim3(7, 3, 2), dim3(5, 4, 3)>>>(out, width, height);
    FINISH(by_global_ids, LOOPS);
    for (int i = 0; i < width * height * depth; i++) {
        CHECK_EQ(out[i], 1 + i % width + 100 * (i / width % height) + 10000 * (i / width / height));
    }
    for (int size : {32, 20}) {
        out = zeros<int>(64 * 32);
        by_fixed_size<<<64, size>>>(out);
        FINISH(by_fixed_size, LOOPS);
        for (int i = 0; i < 64 * 32; i++) CHECK_EQ(out[i], int(i % 32 < size));
    }
    by_callee<<<64, 20>>>(out);
    FINISH(by_callee, LOOPS);
    for (int i = 0; i < 64 * 20; i++) CHECK_EQ(out[i], i / 20 * 1000 + i % 20);
    by_both<<<64, 20>>>(out);
    FINISH(by_both, LOOPS);
    for (int i = 0; i < 64 * 20; i++) CHECK_EQ(out[i], i % 20);
}

KERNEL stride(const unsigned* in, unsigned* sums, unsigned start, unsigned end, unsigned step) {
    unsigned t = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (unsigned i = t + start; i < end; i += step) sum = sum * 3 + in[i - start];
    sums[t] = sum;
}

CASE(a_grid_stride_loop_makes_each_threads_passes) {
    const unsigned threads = 3000;
    unsigned *in = counting<unsigned>(20000), *sums = zeros<unsigned>(threads);
    for (unsigned start : {0u, UINT_MAX - 20000}) {
        for (auto [count, step] : {std::pair{0u, 64u},
                                   {1, 64},
                                   {2999, 3000},
                                   {3000, 3000},
                                   {9001, 3000},
                                   {700, 1},
                                   {5000, 77}}) {
            stride<<<12, 250>>>(in, sums, start, start + count, step);
            FINISH(stride, LOOPS);
            for (unsigned t = 0; t < threads; t++) {
                unsigned sum = 0;
                for (unsigned i = t; i < count; i += step) sum = sum * 3 + i;
                CHECK_EQ(sums[t], sum);
            }
        }
    }
}

KERNEL multiply(const int* a, const int* b, int* c, int n) {
    extern __shared__ int a_tile[];
    __shared__ int b_tile[8][8];
    int x = threadIdx.x, y = threadIdx.y, side = blockDim.x;
    int column = blockIdx.x * side + x, row = blockIdx.y * side + y, sum = 0;
    for (int start = 0; start < n; start += side) {
        a_tile[y * side + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
        b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < side; k++) sum += a_tile[y * side + k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = sum;
}

CASE(values_cross_barriers_in_loops) {
    const int n = 21;
    int *a = counting<int>(n * n), *c = zeros<int>(n * n);
    int* b = filled<int>(n * n, [](int i) { return i % 11; });
    for (int side : {8, 3}) {
        int tiles = (n + side - 1) / side;
        multiply<<<dim3(tiles, tiles), dim3(side, side), side * side * sizeof(int)>>>(a, b, c, n);
        FINISH(multiply, LOOPS);
        for (int i = 0; i < n * n; i++) {
            int sum = 0;
            for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
            CHECK_EQ(c[i], sum);
        }
    }
}

template <bool waits> __device__ void use_array(int* out, int pick) {
    int own[9];
    for (int k = 0; k < 9; k++) own[k * pick % 9] = threadIdx.x * 10 + k;
    if (waits) __syncthreads();
    out[threadIdx.x] = own[threadIdx.x * pick % 9];
}

KERNEL array_across_barrier(int* out, int pick) { use_array<true>(out, pick); }
KERNEL array_without_barrier(int* out, int pick) { use_array<false>(out, pick); }

CASE(each_thread_has_its_own_arrays) {
    int *across = zeros<int>(1024), *without = zeros<int>(1024);
    array_across_barrier<<<1, 1024>>>(across, 2);
    FINISH(array_across_barrier, LOOPS);
    array_without_barrier<<<1, 1024>>>(without, 2);
    FINISH(array_without_barrier, LOOPS);
    for (int t = 0; t < 1024; t++) CHECK(across[t] == t * 10 + t % 9 && without[t] == across[t]);
}

KERNEL until_none_is_left(int* values, int* rounds) {
    int value = values[threadIdx.x], count = 0;
    while (__syncthreads_or(value > 0)) value /= 2, count++;
    rounds[threadIdx.x] = count * 1000 + __syncthreads_count(threadIdx.x % 3 == 0);
}

CASE(shared_memory_decides_how_often_a_barrier_is_passed) {
    int* rounds = zeros<int>(100);
    until_none_is_left<<<1, 100>>>(counting<int>(100), rounds);
    FINISH(until_none_is_left, LOOPS);
    for (int t = 0; t < 100; t++) CHECK_EQ(rounds[t], 7034);
}

__device__ void rotate(int* __restrict__ shared, int* __restrict__ out) {
    int t = threadIdx.x;
    shared[t] = -1;
    __syncthreads();
    shared[(t + 1) % blockDim.x] = t;
    __syncthreads();
    out[t] = shared[t];
}

KERNEL retyped(int* out) {
    extern __shared__ int as_ints[];
    extern __shared__ float as_floats[];
    rotate(as_ints, out);
    __syncthreads();
    as_floats[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] += as_ints[threadIdx.x];
}

CASE(a_barrier_outranks_restrict_and_types) {
    int* out = zeros<int>(64);
    retyped<<<1, 64, 256>>>(out);
    FINISH(retyped, LOOPS);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], (t + 63) % 64 + 0x3f800000);
}

KERNEL through_two_names(int* a, int* b, int* out) {
    int t = threadIdx.x, first = a[2 * t];
    b[2 * t + 1] = first + 7;
    out[t] = a[2 * t + 1];
}

KERNEL reads_own_write(int* a, int* b, int* out) {
    if (threadIdx.x == 0) b[threadIdx.x] = 5;
    int seen = a[0];
    if (threadIdx.x == 0) *out = seen;
}

CASE(a_threads_own_accesses_keep_their_order) {
    int *a = counting<int>(128), *out = zeros<int>(64);
    through_two_names<<<1, 64>>>(a, a, out);
    FINISH(through_two_names, LOOPS);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], 2 * t + 7);
    reads_own_write<<<1, 1>>>(a, a, out);
    FINISH(reads_own_write, LOOPS);
    CHECK_EQ(*out, 5);
}

KERNEL divides_if_it_can(int* out, const int* maybe, int by) {
    if (threadIdx.x < unsigned(by)) out[threadIdx.x] = 100 / by + *maybe;
}

CASE(what_no_thread_runs_cannot_trap) {
    int* out = zeros<int>(8);
    divides_if_it_can<<<1, 8>>>(out, nullptr, 0);
    FINISH(divides_if_it_can, LOOPS);
    CHECK_EQ(*out, 0);
}

KERNEL keep_highest(const int* in, int n, int* highest, int* counts) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        atomicAdd(&counts[in[i] % 4], 1);
        for (int seen = 0, old; seen < in[i] && (old = atomicCAS(highest, seen, in[i])) != seen;)
            seen = old;
    }
}

CASE(atomics_and_retries_need_no_fibers) {
    int *highest = zeros<int>(1), *counts = zeros<int>(4);
    keep_highest<<<8, 64>>>(counting<int>(40000), 40000, highest, counts);
    FINISH(keep_highest, LOOPS);
    CHECK_EQ(*highest, 39999);
    for (int at = 0; at < 4; at++) CHECK_EQ(counts[at], 10000);
}

KERNEL leaves_early(int* out, int n) {
    __shared__ int values[256];
    int t = threadIdx.x;
    if (t >= n) return;
    values[t] = t;
    __syncthreads();
    out[t] = values[n - 1 - t] + 1000 * __syncthreads_count(1);
}

__device__ __noinline__ void wait_elsewhere() { __syncthreads(); }

KERNEL waits_in_a_callee(int* out) {
    __shared__ int values[256];
    values[threadIdx.x] = threadIdx.x;
    wait_elsewhere();
    out[threadIdx.x] = values[255 - threadIdx.x];
}

CASE(a_barrier_may_follow_a_return_or_be_in_a_callee) {
    int* out = zeros<int>(256);
    leaves_early<<<1, 256>>>(out, 100);
    FINISH(leaves_early, WAVES);
    for (int t = 0; t < 256; t++) CHECK_EQ(out[t], t < 100 ? 100099 - t : 0);
    waits_in_a_callee<<<1, 256>>>(out);
    FINISH(waits_in_a_callee, WAVES);
    for (int t = 0; t < 256; t++) CHECK_EQ(out[t], 255 - t);
}

// Thread 3 is a run of its own, so LLVM removes the loop over it from within the loop over passes.
KERNEL one_thread_differs(unsigned* values, unsigned* sums) {
    unsigned t = threadIdx.x, value = values[t], sum = 5;
    __shared__ unsigned unread[16];
    unread[t + blockDim.x] += unread[t];
    for (unsigned pass = -1; ++pass < 2;) {
        if (t == 3) value = value * 3 + t;
        sum = sum * 3 + value;
    }
    values[t] = value;
    sums[t] = sum;
}

CASE(a_threads_passes_stay_in_order_when_it_runs_alone) {
    unsigned *values = filled<unsigned>(8, [](int) { return 10; }), *sums = zeros<unsigned>(8);
    one_thread_differs<<<1, 8>>>(values, sums);
    FINISH(one_thread_differs, LOOPS);
    for (int t = 0; t < 8; t++) {
        CHECK_EQ(values[t], t == 3 ? 102 : 10);
        CHECK_EQ(sums[t], t == 3 ? 246 : 85);
    }
}
