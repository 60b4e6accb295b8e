// The support code, the descriptor, and names that could be taken for the C library's.
#include "kernels.h"

#include <cassert>
#include <cstddef>
#include <thread>

struct Odd {
    char tag;
    double value;
    short more[3];
};
struct alignas(64) Wide {
    int values[3];
};

KERNEL __launch_bounds__(96)
    arguments(char c, Odd odd, bool flag, Wide wide, short s, double* out) {
    __shared__ double shared[10];
    shared[threadIdx.x] = c + odd.tag + odd.value + odd.more[flag + 1] + wide.values[flag] + s;
    __syncthreads();
    out[0] = shared[0];
    volatile auto address = reinterpret_cast<uintptr_t>(&wide);
    out[1] = address % 64;
}

CASE(the_descriptor_has_a_gpus_layout_and_the_kernels_limits) {
    double* out = zeros<double>(2);
    arguments<<<1, 1>>>(1, {2, 0.5, {0, 0, 40}}, true, {{0, 300, 0}}, -5000, out);
    FINISH(arguments, LOOPS);
    CHECK(out[0] == -4656.5 && out[1] == 0);
    const KernelInfo& info = described("arguments");
    const ParamInfo expected[] = {{0, 1, 0},   {8, 24, 0},  {32, 1, 0},
                                  {64, 64, 0}, {128, 2, 0}, {136, 8, 1}};
    CHECK_EQ(info.param_count, 6);
    CHECK_EQ(std::memcmp(info.params, expected, sizeof expected), 0);
    CHECK(info.max_items == 96 && info.shared_bytes == 80);
}

KERNEL from_the_packet(unsigned* out) {
    if (blockIdx.x + threadIdx.y != 3) return;
    out[0] = __builtin_amdgcn_workgroup_size_y();
    out[1] = __builtin_amdgcn_grid_size_x();
    out[2] = ((const unsigned*)__builtin_amdgcn_implicitarg_ptr())[0];
    out[3] = ((const unsigned short*)__builtin_amdgcn_dispatch_ptr())[2];
}

CASE(sizes_come_from_the_packet_and_the_hidden_arguments) {
    unsigned* out = zeros<unsigned>(4);
    from_the_packet<<<3, dim3(5, 2)>>>(out);
    FINISH(from_the_packet, LOOPS);
    CHECK(out[0] == 2 && out[1] == 15 && out[2] == 3 && out[3] == 5);
}

namespace like_libc {
extern "C" __device__ __noinline__ int fflush_(int x) asm("fflush");
extern "C" __device__ __noinline__ int fflush_(int x) { return x + 1; }
__device__ int stdout_ asm("stdout") = 41;
} // namespace like_libc

KERNEL print(const char* format) {
    printf("%d addrspace(1) @llvm.trap \"#0\" ; %s\n", like_libc::fflush_(like_libc::stdout_), "}");
    int length = printf("%5.2f|%-4d|%*d|%.*s|%lld|%zu|%hhd|%c|%#x|%%|%e\n", 1.5f, -7, 3, 9, 2,
                        "abc", -(1ll << 40), size_t(1) << 33, 257, 'z', 255, 1e100);
    printf(format, length, "late");
}

CASE(prints_formats) {
    print<<<1, 1>>>(std::strcpy(zeros<char>(16), "%d %s\n"));
    FINISH(print, CALLS);
}

KERNEL print_lines() { printf("%d %s %d\n", blockIdx.x, "and", threadIdx.x); }

CASE(prints_whole_lines) {
    print_lines<<<64, 32>>>();
    CHECK_HIP(hipDeviceSynchronize());
}

KERNEL fails(int* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(i != 70);
    out[i] = 1;
}

KERNEL traps_among_fibers() {
    if (__shfl_xor(int(threadIdx.x), 1) == 4) __builtin_trap();
}

CASE(an_assertion_fails_the_launch) {
    fails<<<4, 32>>>(zeros<int>(128));
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorAssert);
}

CASE(a_trap_fails_the_launch) {
    traps_among_fibers<<<1, 64>>>();
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorLaunchFailure);
}

struct Shape {
    __device__ virtual int corners() const = 0;
    __device__ virtual ~Shape() {}
};
struct Polygon : Shape {
    __device__ int corners() const override { return threadIdx.x + 3; }
};

KERNEL make(Shape** shapes) { shapes[threadIdx.x] = new Polygon; }
KERNEL use(Shape** shapes, int* out) {
    out[threadIdx.x] = shapes[threadIdx.x]->corners();
    delete shapes[threadIdx.x];
}

CASE(the_heap_and_virtual_calls_work_across_kernels) {
    Shape** shapes = zeros<Shape*>(40);
    int* out = zeros<int>(40);
    make<<<1, 40>>>(shapes);
    use<<<1, 40>>>(shapes, out);
    FINISH(use, LOOPS);
    for (int t = 0; t < 40; t++) CHECK_EQ(out[t], t + 3);
}

__device__ __noinline__ void copy_vector(float4& to, const float4& from) { to = from; }

KERNEL copy_vectors(float* out, const float* in) {
    auto to = reinterpret_cast<float4*>(out + 1) + 2 * threadIdx.x;
    auto from = reinterpret_cast<const float4*>(in + 3) + 2 * threadIdx.x;
    to[0] = from[0];
    copy_vector(to[1], from[1]);
}

CASE(vectors_need_no_alignment) {
    float* out = zeros<float>(81);
    copy_vectors<<<1, 10>>>(out, counting<float>(83));
    FINISH(copy_vectors, LOOPS);
    for (int at = 1; at <= 80; at++) CHECK_EQ(out[at], at + 2);
}

KERNEL out_of_range(const double* in, unsigned* out) {
    unsigned t = threadIdx.x;
    out[t] = int(float(in[t]));
    out[64 + t] = unsigned(in[t]);
    out[128 + t] = 1u << t;
}

CASE(conversions_saturate_and_shift_counts_wrap) {
    const double in[] = {1e20, -INFINITY, NAN, -3.5, 0x1p31, 0x1p32 - 1.5, 0x1p32, 7.9};
    const int as_signed[] = {INT32_MAX, INT32_MIN, 0, -3, INT32_MAX, INT32_MAX, INT32_MAX, 7};
    const unsigned as_unsigned[] = {UINT32_MAX, 0, 0, 0, 1u << 31, UINT32_MAX - 1, UINT32_MAX, 7};
    unsigned* out = zeros<unsigned>(192);
    out_of_range<<<1, 64>>>(filled<double>(64, [&](int t) { return in[t % 8]; }), out);
    FINISH(out_of_range, LOOPS);
    for (int t = 0; t < 64; t++) {
        CHECK_EQ(int(out[t]), as_signed[t % 8]);
        CHECK_EQ(out[64 + t], as_unsigned[t % 8]);
        CHECK_EQ(out[128 + t], 1u << t % 32);
    }
}

KERNEL shuffle(int* out) { out[threadIdx.x] = __shfl(int(threadIdx.x), 1); }

CASE(a_threads_fiber_stack_goes_with_it) {
    auto mappings = [] {
        int lines = 0;
        FILE* maps = std::fopen("/proc/self/maps", "r");
        for (int c; (c = std::fgetc(maps)) != EOF;) lines += c == '\n';
        return std::fclose(maps), lines;
    };
    int* out = zeros<int>(64);
    auto run_on_new_threads = [&](int count) {
        while (count--)
            std::thread([&] {
                shuffle<<<1, 64>>>(out);
                CHECK_HIP(hipDeviceSynchronize());
            }).join();
    };
    run_on_new_threads(10);
    int before = mappings();
    run_on_new_threads(300);
    CHECK(mappings() < before + 2 * int(std::thread::hardware_concurrency()) + 20);
}

extern "C" __device__ float __ocml_add_rtp_f32(float, float);
extern "C" __device__ float __ocml_cvtrtn_f32_u64(uint64_t);

KERNEL special(const double* in, double (*out)[5]) {
    double x = in[threadIdx.x], *own = out[threadIdx.x];
    own[0] = erf(erfinv(x)) / x;
    own[1] = erfc(erfcinv(x)) / x;
    own[2] = normcdf(normcdfinv(x)) / x;
    own[3] = erfcx(26 * x) / (exp(676 * x * x) * erfc(26 * x));
    own[4] = sinpi(x / 2) / sin(M_PI * x / 2);
}

KERNEL exact(double* out, double one) {
    out[0] = sinpi(1e15 * one) + cospi(2.5 * one);
    out[1] = cospi(-3 * one);
    out[2] = cyl_bessel_i0(one);
    out[3] = cyl_bessel_i1(-10 * one);
    out[4] = norm3d(3e200 * one, 4e200, 12e200);
    out[5] = __ocml_add_rtp_f32(one, 1e-20f);
    out[6] = __ocml_cvtrtn_f32_u64(UINT64_MAX * uint64_t(one));
    out[7] = erfinv(one);
}

CASE(functions_that_libm_lacks_are_accurate) {
    const double inputs[] = {1e-300, 1e-9, 0.01, 0.3, 0.5, 0.51, 0.9, 0.97, 1 - 1e-12};
    const int count = std::size(inputs);
    auto ratios = reinterpret_cast<double(*)[5]>(zeros<double>(count * 5));
    special<<<1, count>>>(filled<double>(count, [&](int at) { return inputs[at]; }), ratios);
    double* out = zeros<double>(8);
    exact<<<1, 1>>>(out, 1);
    CHECK_HIP(hipDeviceSynchronize());
    for (int at = 0; at < count * 5; at++) CHECK_NEAR(ratios[at / 5][at % 5], 1, 1e-12);
    CHECK(out[0] == 0 && out[1] == -1);
    CHECK_NEAR(out[2], 1.2660658777520084, 1e-15);
    CHECK_NEAR(out[3], -2670.988303701255, 1e-11);
    CHECK_NEAR(out[4], 13e200, 1e186);
    CHECK(out[5] == std::nextafter(1.f, 2.f) && out[6] == std::nextafter(0x1p64f, 0.f) &&
          out[7] == INFINITY);
}
