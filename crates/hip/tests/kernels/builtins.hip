// The architecture that device code sees, and the GPU's built-ins that libraries then use.
#include "kernels.h"

#include <functional>

#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__)
#error "libraries have assembly for this GPU"
#endif

KERNEL architecture([[maybe_unused]] char* name, [[maybe_unused]] int* lanes) {
#if defined(__gfx90c__) && defined(__GFX9__)
    memcpy(name, __amdgcn_processor__, sizeof __amdgcn_processor__);
    lanes[0] = warpSize;
#if __has_builtin(__builtin_amdgcn_wavefrontsize)
    lanes[1] = __builtin_amdgcn_wavefrontsize();
#else
    lanes[1] = warpSize;
#endif
#endif
}

CASE(the_host_and_the_macros_name_one_architecture) {
    hipDeviceProp_t device;
    CHECK_HIP(hipGetDeviceProperties(&device, 0));
    char* name = zeros<char>(32);
    int* lanes = zeros<int>(2);
    architecture<<<1, 1>>>(name, lanes);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(std::string(name), device.gcnArchName);
    CHECK(device.warpSize == 64 && lanes[0] == 64 && lanes[1] == 64);
    CHECK(device.major == 9 && device.minor == 0);
}

template <class Body> __global__ void each_thread(int* out, Body body) {
    out[threadIdx.x] = body(int(threadIdx.x));
}

// Two waves run `actual`. In that and in `expected`, `i` is the lane.
#define CHECK_LANES(actual, expected)                                                              \
    do {                                                                                           \
        int* got = zeros<int>(128);                                                                \
        each_thread<<<1, 128>>>(got, [] __device__(int i) { return i %= 64, int(actual); });       \
        CHECK_HIP(hipDeviceSynchronize());                                                         \
        for (int thread = 0, i = 0; thread < 128; i = ++thread % 64)                               \
            check::expect_equal(got[thread], int(expected),                                        \
                                (#actual " in lane " + std::to_string(i)).c_str(), __FILE__,       \
                                __LINE__);                                                         \
    } while (0)

#define SOURCE(control) __builtin_amdgcn_update_dpp(-1, i, control, 15, 15, false)

CASE(dpp_moves_by_every_pattern) {
    CHECK_LANES(SOURCE(0x1b), i / 4 * 4 + 3 - i % 4);
    CHECK_LANES(SOURCE(0x103), i % 16 < 13 ? i + 3 : -1);
    CHECK_LANES(SOURCE(0x112), i % 16 >= 2 ? i - 2 : -1);
    CHECK_LANES(SOURCE(0x124), i % 16 >= 4 ? i - 4 : i + 12);
    CHECK_LANES(SOURCE(0x130), i < 63 ? i + 1 : -1);
    CHECK_LANES(SOURCE(0x134), (i + 1) % 64);
    CHECK_LANES(SOURCE(0x138), i - 1);
    CHECK_LANES(SOURCE(0x13c), (i + 63) % 64);
    CHECK_LANES(SOURCE(0x140), i / 16 * 16 + 15 - i % 16);
    CHECK_LANES(SOURCE(0x141), i / 8 * 8 + 7 - i % 8);
    CHECK_LANES(SOURCE(0x142), i / 16 * 16 - 1);
    CHECK_LANES(SOURCE(0x143), i >= 32 ? 31 : -1);
    CHECK_LANES(__builtin_amdgcn_mov_dpp(i + 1, 0x111, 15, 15, false), i % 16 ? i : 0);
}

CASE(dpp_leaves_masked_lanes_and_those_without_a_source) {
    CHECK_LANES(__builtin_amdgcn_update_dpp(-1, i, 0x111, 0xa, 0x3, true),
                i / 16 % 2 == 0 || i % 16 >= 8 ? -1 : i % 16 ? i - 1 : 0);
    CHECK_LANES(i % 3 ? SOURCE(0x138) : -2, i % 3 == 0 ? -2 : i % 3 == 1 ? -1 : i - 1);
}

CASE(swizzles_rotate_and_reverse) {
    CHECK_LANES(__builtin_amdgcn_ds_swizzle(i, 0xc020), i / 32 * 32 + (i + 1) % 32);
    CHECK_LANES(__builtin_amdgcn_ds_swizzle(i, 0xc438), i / 8 * 8 + (i + 7) % 8);
    CHECK_LANES(__builtin_amdgcn_ds_swizzle(i, 0xe01c), i % 4 == 1 ? i + 1 : i - (i % 4 == 2));
    CHECK_LANES(__builtin_amdgcn_ds_swizzle(i, 0x1e0), i / 32 * 32 + 15);
}

CASE(a_permute_goes_to_the_highest_active_sender) {
    CHECK_LANES(__builtin_amdgcn_ds_permute(4 * (i * 5 + 64), i * 5 % 64), i);
    CHECK_LANES(i < 39 ? __builtin_amdgcn_ds_permute(i / 2 * 4, i + 100) : -1,
                i < 19 ? 2 * i + 101 : i == 19 ? 138 : i < 39 ? 0 : -1);
}

CASE(bytes_are_picked_and_multiplied) {
    const int picked[] = {0x01, 0x82, 0x03, 0x04, 0x05, 0x06, 0x07, 0x88, 0xff, 0, 0, 0xff, 0};
    CHECK_LANES(__builtin_amdgcn_perm(0x88070605, 0x04038201, 0x0c000c07 | i << 16),
                (i < 13 ? picked[i] : 0xff) << 16 | 0x88);
    CHECK_LANES(__builtin_amdgcn_sdot4(0x80ff0200 + i, 0x7f03fe05, 7, false), 5 * i - 16256);
    CHECK_LANES(__builtin_amdgcn_udot4(0x80ff0200 + i, 0x7f03fe05, 7, false), 5 * i + 17536);
    CHECK_LANES(__builtin_amdgcn_sudot4(true, 0xff00 + i, false, 0xff02, 0, false), 2 * i - 255);
    CHECK_LANES(__builtin_amdgcn_sdot8(0xf0000001, 0x70000002, i, false), i - 5);
    CHECK_LANES(__builtin_amdgcn_sdot4(i, 1, INT32_MAX - 9, true), INT32_MAX - std::max(9 - i, 0));
    CHECK_LANES(__builtin_amdgcn_alignbyte(0x11223344, 0x55667788, i),
                0x1122334455667788 >> 8 * (i % 4));
    CHECK_LANES(__builtin_amdgcn_sbfe(i << 4, 4, 6), i < 32 ? i : i - 64);
    CHECK_LANES(__builtin_amdgcn_ubfe(i << 4, 5, 3), i / 2 % 8);
    CHECK_LANES(__builtin_amdgcn_sad_u8(0xff000000 + i, 0x00020020, 1), 258 + std::abs(i - 32));
}

KERNEL by_assembly(__uint128_t* wide, int* narrow) {
    __uint128_t both = 0;
    int byte = 0;
#ifdef __HIP_DEVICE_COMPILE__
    asm volatile("global_load_dwordx4 %0, %1 off glc\ns_waitcnt vmcnt(0)" : "=v"(both) : "v"(wide));
    asm volatile("flat_store_dwordx4 %0, %1" : : "v"(wide + 1), "v"(~both) : "memory");
    asm volatile("flat_load_sbyte %0, %1 glc\n\ts_waitcnt(%2)" : "=v"(byte) : "v"(narrow), "I"(0));
    asm volatile("flat_store_short %0, %1 glc slc" : : "v"(narrow + 1), "v"(byte));
#endif
    wide[2] = both;
    narrow[2] = byte;
}

CASE(assembly_that_only_loads_or_stores_works) {
    auto wide = filled<__uint128_t>(3, [](size_t) { return __uint128_t(5) << 100 | 7; });
    int* narrow = filled<int>(3, [](size_t) { return 0x123456fe; });
    by_assembly<<<1, 1>>>(wide, narrow);
    CHECK_HIP(hipDeviceSynchronize());
    CHECK(wide[1] == ~wide[0] && wide[2] == wide[0]);
    CHECK(narrow[1] == 0x1234fffe && narrow[2] == -2);
}

template <class Function> __global__ void apply(float* values, Function function) {
    float& value = values[blockIdx.x * 256 + threadIdx.x];
    value = function(value);
}

// The inputs are spread over all of a float's bits, and include zeros, infinities and NaNs.
template <class Function>
void check_ulps(Function function, std::function<double(double)> exact, double most) {
    const size_t count = 1 << 20;
    const auto input = [](size_t at) {
        const uint32_t bits = at << 12 | (at % 2048 ? at * 2654435761u % 4096 : 0);
        return __builtin_bit_cast(float, bits);
    };
    float* values = filled<float>(count, input);
    apply<<<count / 256, 256>>>(values, function);
    CHECK_HIP(hipDeviceSynchronize());
    for (size_t at = 0; at < count; at++) {
        const double expected = exact(input(at));
        const float nearest = expected;
        if (std::isnan(nearest)) {
            CHECK(std::isnan(values[at]));
        } else if (std::isinf(nearest) || expected == 0) {
            CHECK(values[at] == nearest && std::signbit(values[at]) == std::signbit(nearest));
        } else {
            const double ulp = std::ldexp(1., std::max(std::ilogb(expected), -126) - 23);
            CHECK_NEAR(values[at], expected, most * ulp);
        }
    }
}

#define CHECK_ULPS(name, most)                                                                     \
    check_ulps([] __device__(float x) { return name##f(x); }, [](double x) { return name(x); }, most)

CASE(exponentials_and_logarithms_are_within_their_ulps) {
    CHECK_ULPS(exp, 1.5);
    CHECK_ULPS(exp2, 1.5);
    CHECK_ULPS(log, 1.5);
    CHECK_ULPS(tanh, 2);
}
