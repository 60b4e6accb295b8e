// Kernels whose lanes see each other's loads and stores with no barrier, and some that need not.
#include "kernels.h"

#include <sys/mman.h>

__device__ __noinline__ void add_to(long* to, const long* from) { *to += *from; }

struct Adder {
    __device__ virtual void add(long* to, const long* from) const = 0;
};
struct Plus : Adder {
    __device__ void add(long* to, const long* from) const override { *to += *from; }
};
struct Minus : Adder {
    __device__ void add(long* to, const long* from) const override { *to -= *from; }
};

template <typename Add> __device__ void scan(long* cells, long* out, int lanes, Add add) {
    const int t = threadIdx.x;
    cells[t] = t + 1;
    for (int gap = 1; gap < lanes; gap *= 2) {
        if (t >= gap) add(cells + t, cells + t - gap);
    }
    out[t] = cells[t];
}

KERNEL scan_shared(long* out, int lanes) {
    __shared__ long cells[64];
    scan(cells, out, lanes, add_to);
}

KERNEL scan_global(long* out, int lanes) { scan(out + 64, out, lanes, add_to); }

KERNEL scan_either(long* out, int lanes) {
    __shared__ long cells[64];
    long* choices[] = {cells, out + 64};
    scan(choices[lanes % 2], out, lanes, add_to);
}

KERNEL scan_virtually(long* out, int lanes) {
    __shared__ long cells[64];
    Plus plus;
    Minus minus;
    const Adder* adder = lanes > 0 ? static_cast<Adder*>(&plus) : &minus;
    scan(cells, out, lanes, [=](long* to, const long* from) { adder->add(to, from); });
}

#define CHECK_SCAN(kernel, schedule)                                                               \
    do {                                                                                           \
        long* out = zeros<long>(128);                                                              \
        kernel<<<1, 64>>>(out, 64);                                                                \
        FINISH(kernel, schedule);                                                                  \
        for (int t = 0; t < 64; t++) CHECK_EQ(out[t], (t + 1) * (t + 2) / 2);                      \
    } while (false)

CASE(a_wave_scans_without_barriers) {
    CHECK_SCAN(scan_shared, WAVES);
    CHECK_SCAN(scan_global, WAVES);
    CHECK_SCAN(scan_either, WAVES);
    CHECK_SCAN(scan_virtually, FIBERS);
}

struct Triple {
    int a, b, c;
};

__device__ __noinline__ void shift(Triple* cells, int times) {
    if (times > 1) shift(cells, times - 1);
    cells[threadIdx.x + 1] = cells[threadIdx.x];
}

KERNEL shift_structs(Triple* cells) { cells[threadIdx.x + 1] = cells[threadIdx.x]; }
KERNEL shift_recursively(Triple* cells, int times) { shift(cells, times); }

CASE(all_lanes_read_a_struct_before_any_writes) {
    Triple* cells = filled<Triple>(65, [](int at) { return Triple{at, 2 * at, 3 * at}; });
    shift_structs<<<1, 64>>>(cells);
    FINISH(shift_structs, WAVES);
    shift_recursively<<<1, 64>>>(cells, 2);
    FINISH(shift_recursively, FIBERS);
    for (int at = 3; at < 65; at++) CHECK(cells[at].a == at - 3 && cells[at].c == 3 * (at - 3));
}

KERNEL elect(int* winners) {
    __shared__ int chosen[8];
    chosen[threadIdx.x / 8] = threadIdx.x;
    winners[threadIdx.x] = chosen[threadIdx.x / 8];
}

KERNEL count_alone(int* count) { *count += 1; }
KERNEL count_columns(int* counts) { counts[threadIdx.x] += 1; }
KERNEL count_diagonals(int* counts) { counts[threadIdx.x + threadIdx.y] += 1; }

CASE(lanes_that_write_one_place_write_it_together) {
    int* out = zeros<int>(64);
    count_alone<<<1, 64>>>(out);
    FINISH(count_alone, CALLS);
    count_columns<<<1, dim3(4, 4, 4)>>>(out);
    FINISH(count_columns, LOOPS);
    count_diagonals<<<1, dim3(8, 8)>>>(out);
    FINISH(count_diagonals, WAVES);
    for (int at = 0; at < 16; at++) CHECK_EQ(out[at], (at < 1) + (at < 4) + (at < 15));
    elect<<<1, 64>>>(out);
    FINISH(elect, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], t | 7);
}

KERNEL raise_flag(int* out, unsigned who) {
    __shared__ int flag;
    flag = 0;
    if (threadIdx.x == who) flag = 1;
    out[threadIdx.x] = flag;
}

KERNEL pass_along(int* out) {
    __shared__ int cells[65];
    const int t = threadIdx.x;
    cells[t] = t == 0;
    for (int pass = 0; pass < 4; pass++) cells[t + 1] = cells[t] + 1;
    out[t] = cells[t];
}

KERNEL branch_twice(int* out) {
    __shared__ int cells[64];
    const bool is_low = threadIdx.x < 32;
    if (is_low)
        cells[threadIdx.x] = 1;
    else
        atomicExch(&cells[threadIdx.x], 2);
    if (is_low) out[threadIdx.x] = cells[threadIdx.x + 32];
}

// For one thread, LLVM would merge these stores, loads and branches.
CASE(no_optimisation_hides_another_lanes_store) {
    int* out = zeros<int>(64);
    raise_flag<<<1, 64>>>(out, 3);
    FINISH(raise_flag, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], 1);
    pass_along<<<1, 64>>>(out);
    FINISH(pass_along, WAVES);
    for (int t = 0; t < 64; t++) CHECK_EQ(out[t], t <= 4 ? t + 1 : 4);
    branch_twice<<<1, 64>>>(out);
    FINISH(branch_twice, WAVES);
    for (int t = 0; t < 32; t++) CHECK_EQ(out[t], 2);
}

#define GLOBAL(axis) int(blockIdx.axis * blockDim.axis + threadIdx.axis)

KERNEL own_element(float* a, int n) {
    for (int i = GLOBAL(x); i < n; i += blockDim.x * gridDim.x) a[i] += 1;
}

KERNEL own_cell(float* a, int n) {
    if (GLOBAL(x) < n && GLOBAL(y) < n) a[GLOBAL(y) * n + GLOBAL(x)] += 1;
}

KERNEL own_row(float* a, int n) {
    for (int k = 0; k < n; k++) a[GLOBAL(x) * n + k] += 1;
}

KERNEL own_column(float* a, int n) {
    for (int k = 0; k < n && GLOBAL(x) < n; k++) a[k * n + GLOBAL(x)] += 1;
}

KERNEL first_only(float* a, int n) {
    if (threadIdx.x == 0) a[blockIdx.x] += n;
}

KERNEL other_half(float* a, int) {
    __shared__ float sums[16];
    sums[threadIdx.x] = 1;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
        __syncthreads();
    }
    a[threadIdx.x] += sums[0] / 16;
}

CASE(lanes_that_keep_to_their_own_elements_pay_nothing) {
    float* a = zeros<float>(256);
    own_element<<<2, 16>>>(a, 256);
    FINISH(own_element, LOOPS);
    own_cell<<<dim3(4, 4), dim3(5, 5)>>>(a, 16);
    FINISH(own_cell, LOOPS);
    own_row<<<1, 16>>>(a, 16);
    FINISH(own_row, LOOPS);
    own_column<<<1, 20>>>(a, 16);
    FINISH(own_column, LOOPS);
    first_only<<<1, 16>>>(a, 16);
    FINISH(first_only, LOOPS);
    other_half<<<1, 16>>>(a, 16);
    FINISH(other_half, LOOPS);
    for (int at = 0; at < 256; at++) CHECK_EQ(a[at], 4 + (at < 16) + 16 * (at == 0));
}

struct Pitched {
    int* cells;
    size_t pitch;
};

KERNEL count_pitched(int* cells, int pitch) { cells[GLOBAL(y) * pitch + GLOBAL(x)] += 1; }
KERNEL count_in_struct(char, Pitched in) { in.cells[GLOBAL(y) * in.pitch + GLOBAL(x)] += 1; }

CASE(rows_that_overlap_at_a_launch_are_in_lockstep) {
    for (int pitch : {8, 7, 1, 0, -3}) {
        int* cells = zeros<int>(128) + 32;
        count_pitched<<<1, dim3(8, 8)>>>(cells, pitch);
        FINISH(count_pitched, LOOPS);
        count_in_struct<<<1, dim3(8, 8)>>>(0, {cells, size_t(pitch)});
        FINISH(count_in_struct, LOOPS);
        for (int at = -32; at < 96; at++) {
            CHECK_EQ(cells[at],
                     2 * (at >= std::min(7 * pitch, 0) && at < std::max(7 * pitch, 0) + 8));
        }
    }
}

// A ring of 4 GiB, whose index wraps round within a vector.
KERNEL around_the_ring(unsigned char* ring, unsigned head) {
    unsigned at = head + threadIdx.x;
    ring[at] = __shfl_xor(ring[at] + int(threadIdx.x), 1);
}

CASE(an_index_may_wrap_within_a_wave) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    auto ring = (unsigned char*)mmap(0, 1ul << 32, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(ring != MAP_FAILED);
    around_the_ring<<<1, 64>>>(ring, -13u);
    FINISH(around_the_ring, WAVES);
    for (unsigned t = 0; t < 64; t++) CHECK_EQ(unsigned(ring[t - 13]), t ^ 1);
}

template <typename T> __device__ void add_neighbour(const T* in, T* out, int n) {
    const int t = threadIdx.x;
    if (t < n) out[t] = in[t] + T(__popcll(__ballot(1)));
}

KERNEL at_the_edge(const char* in, char* out, int n) {
    add_neighbour((const char*)in - n, (char*)out - n, n);
    add_neighbour((const short*)in - n, (short*)out - n, n);
    add_neighbour((const int*)in - n, (int*)out - n, n);
    add_neighbour((const double*)in - n, (double*)out - n, n);
    add_neighbour((const int4*)in - n, (int4*)out - n, n);
}

CASE(inactive_lanes_touch_no_memory) {
    auto hole = [] {
        char* pages =
            (char*)mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK_EQ(mprotect(pages + 4096, 4096, PROT_NONE), 0);
        return pages + 4096;
    };
    for (int n : {1, 7, 9, 63}) {
        char* out = hole();
        at_the_edge<<<1, 64>>>(hole(), out, n);
        FINISH(at_the_edge, WAVES);
        for (int at = 1; at <= 4 * n; at++) CHECK_EQ(((int*)out)[-at], n);
    }
}

struct Weights {
    int small[5], large[300];
};

typedef long Pair __attribute__((ext_vector_type(2)));

// These types and operations have no vector form.
KERNEL unusual(__int128* out, Weights weights, Pair by) {
    const int t = threadIdx.x;
    int own[3] = {t, 2 * t, 3 * t}, exponent;
    int* chosen = t % 2 ? &own[1] : &own[2];
    *chosen += weights.small[t % 5] + weights.large[4 * t];
    frexpf(t + 1, &exponent);
    out[t] = (__int128(own[1] + own[2]) << 70) + __shfl_xor(long(t) << 40, 3) / by.y + exponent;
}

CASE(a_wave_runs_what_has_no_vector_form) {
    Weights weights;
    for (int at = 0; at < 300; at++)
        weights.large[at] = at, weights.small[at % 5] = 1000 * (at % 5);
    __int128* out = zeros<__int128>(70);
    unusual<<<1, 64>>>(out, weights, Pair{0, 7});
    FINISH(unusual, WAVES);
    for (int t = 0; t < 64; t++) {
        __int128 high = __int128(9 * t + 1000 * (t % 5)) << 70;
        CHECK(out[t] == high + (long(t ^ 3) << 40) / 7 + 32 - __builtin_clz(t + 1));
    }
}
