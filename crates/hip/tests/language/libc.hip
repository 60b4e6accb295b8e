// printf, assert, abort, the heap and memory functions in kernels.
#include <cstring>
#include <thread>

#include "language.h"

CASE(printf_formats_its_arguments) {
    const char* name = shared_copy<char>({'h', 'i', 'p', 0});
    run(1, 1, [=] __device__ {
        printf("%s|%5d|%-4u|%llx|%c|%.2f|%e|%*d|100%%\n", name, -42, threadIdx.x, 1ull << 40, 'z',
               2.5f, 1e100, 3, 7);
        std::printf("plain\n");
        printf("[%s]\n", threadIdx.x ? name : nullptr);
    });
}

CASE(printf_keeps_each_line_whole) {
    run(8, 32, [] __device__ { printf("thread %u of block %u\n", threadIdx.x, blockIdx.x); });
}

CASE(printf_keeps_the_lanes_of_a_wave_apart) {
    run(1, 20, [] __device__ {
        const int next = __shfl_xor(int(threadIdx.x), 1);
        if (next % 3) printf("%s %u beside %d\n", next & 1 ? "even" : "odd", threadIdx.x, next);
    });
}

__global__ void demand_less_than(unsigned limit) { assert(threadIdx.x < limit); }

CASE(a_failed_assert_fails_the_launch) {
    demand_less_than<<<1, 8>>>(8);
    finish();
    demand_less_than<<<1, 8>>>(7);
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorAssert);
}

CASE(abort_fails_the_launch) {
    call<<<2, 8>>>([] __device__ {
        if (blockIdx.x == 1) abort();
    });
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorLaunchFailure);
}

CASE(memcpy_and_memset_take_any_length) {
    char* text = shared_with_host<char>(32);
    const size_t length = 5;
    run(1, 1, [=] __device__ {
        memset(text, 'a', length);
        std::memcpy(text + length, "0123456789", length + 2);
        std::memset(text + 1, 'b', 2);
    });
    CHECK_EQ(std::string(text), "abbaa0123456");
}

struct Tracked {
    __device__ explicit Tracked(int* alive) : alive(alive) { atomicAdd(alive, 1); }
    __device__ ~Tracked() { atomicSub(alive, 1); }
    int* alive;
};

CASE(new_and_delete_outlive_a_kernel) {
    int* alive = shared_with_host<int>();
    Tracked** objects = shared_with_host<Tracked*>(100);
    run(100, 1, [=] __device__ { objects[blockIdx.x] = new Tracked(alive); });
    CHECK_EQ(*alive, 100);
    run(1, 100, [=] __device__ { delete objects[threadIdx.x]; });
    CHECK_EQ(*alive, 0);
    CHECK_THREADS(1, bool, (objects[0] = (Tracked*)malloc(size_t(1) << 62)) == nullptr, true);
}

__global__ void allocate_and_sign(unsigned** blocks) {
    unsigned** const own = blocks + threadIdx.x;
    *own = (unsigned*)malloc(40 * sizeof(unsigned));
    for (int i = 0; i < 40; ++i) (*own)[i] = uintptr_t(own);
}

__global__ void verify_and_free(unsigned** blocks, unsigned* intact) {
    unsigned** const own = blocks + threadIdx.x;
    for (int i = 0; i < 40; ++i) atomicAdd(intact, (*own)[i] == unsigned(uintptr_t(own)));
    free(*own);
}

// The first use of the heap comes from all the streams at once.
CASE(racing_streams_share_one_heap) {
    constexpr int streams = 8, threads = 64;
    unsigned** blocks = shared_with_host<unsigned*>(streams * threads);
    unsigned* intact = shared_with_host<unsigned>();
    std::vector<std::thread> racers;
    for (int i = 0; i < streams; ++i) {
        racers.emplace_back([=] {
            allocate_and_sign<<<1, threads, 0, hipStreamPerThread>>>(blocks + i * threads);
            CHECK_HIP(hipStreamSynchronize(hipStreamPerThread));
        });
    }
    for (std::thread& racer : racers) racer.join();
    verify_and_free<<<1, streams * threads>>>(blocks, intact);
    finish();
    CHECK_EQ(*intact, streams * threads * 40);
}
