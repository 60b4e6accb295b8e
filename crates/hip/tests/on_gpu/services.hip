// What a kernel gets from the runtime: printf, assert, the heap, and a barrier for its whole grid.
// The cases use only what AMD's library has too.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

#include <cassert>
#include <vector>

#include "check.h"

namespace {

template <class T> T* pinned(size_t count = 1) {
    T* memory;
    CHECK_HIP(hipHostMalloc(&memory, count * sizeof(T)));
    std::memset((void*)memory, 0, count * sizeof(T));
    return memory;
}

hipStream_t new_stream() {
    hipStream_t stream;
    CHECK_HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

void finish() {
    CHECK_HIP(hipGetLastError());
    CHECK_HIP(hipDeviceSynchronize());
}

// Captures what `record` puts in a stream, and launches that `times`.
template <class F> void replay(int times, F record) {
    const hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    record(stream);
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    while (times--) CHECK_HIP(hipGraphLaunch(exec, stream));
}

// ---- printf ----

__global__ void print_formats(const char* text, const char* null) {
    printf("%d %i %u %o %x %X %c %%\n", -1, 2, ~0u, 8, 255, 255, 'z');
    printf("%hhd %hu %ld %llu %zu %#llx\n", 257, 65537, -(1l << 40), ~0ull, sizeof(double), 1ull << 63);
    printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%*d] [%-*.*f]\n", 1, 2, 3, 4, 5, 6, 4, 7, 8, 2, 0.125);
    printf("%f %.0f %e %G %a %lf %F %g\n", 1.5f, 2.5, 1e100, 1e-10, 1.0, -0.0, INFINITY, NAN);
    printf("%p %p [%s] [%s] [%s] [%s]\n", (void*)0x1234, (void*)nullptr, "", "1234567", "12345678", null);
    printf("%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
           15, 16);
    const int length = printf("%s and then %d\n", text, 9);
    printf("%d, with no end of line", length);
}

__global__ void print_place() { printf("block %u, thread %u%s\n", blockIdx.x, threadIdx.x, threadIdx.x % 3 ? "" : ", a third"); }

__global__ void print_and_count(int* count, char name) { printf("%c%d\n", name, (*count)++); }

// ---- assert ----

__global__ void demand_less_than(unsigned limit) { assert(threadIdx.x < limit); }

// ---- The heap ----

__global__ void allocate(unsigned** blocks, size_t words) {
    const unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
    blocks[me] = me % 2 ? new unsigned[words] : (unsigned*)malloc(words * sizeof(unsigned));
    blocks[me][0] = blocks[me][words - 1] = me;
}

__global__ void verify_and_free(unsigned** blocks, size_t words, unsigned* intact) {
    const unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(intact, blocks[me][0] == me && blocks[me][words - 1] == me);
    me % 2 ? delete[] blocks[me] : free(blocks[me]);
}

__global__ void ask_too_much(size_t bytes, void** block) { *block = malloc(bytes); }

// ---- Cooperative launches ----

// Each round, every block takes the value that the next one had, and adds 1.
__global__ void rotate(unsigned* values, int rounds) {
    const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    while (rounds--) {
        const unsigned next = values[(blockIdx.x + 1) % gridDim.x];
        grid.sync();
        if (threadIdx.x == 0) values[blockIdx.x] = next + grid.is_valid();
        grid.sync();
    }
}

// A `rotate` that fills the device.
struct Rotation {
    Rotation() {
        int per_unit, units;
        CHECK_HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_unit, rotate, THREADS, 0));
        CHECK_HIP(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
        blocks = per_unit * units;
        std::vector<unsigned> first(blocks);
        for (unsigned at = 0; at < blocks; at++) first[at] = 1000 * at;
        CHECK_HIP(hipMalloc(&values, blocks * sizeof *values));
        CHECK_HIP(hipMemcpy(values, first.data(), blocks * sizeof *values, hipMemcpyDefault));
    }

    hipError_t launch(hipStream_t stream, unsigned extra_blocks = 0) {
        return hipLaunchCooperativeKernel((void*)rotate, blocks + extra_blocks, THREADS, arguments, 0, stream);
    }

    hipGraphNode_t add_to(hipGraph_t graph) {
        const hipKernelNodeParams params = {THREADS, nullptr, (void*)rotate, blocks, arguments, 0};
        hipGraphNode_t node;
        hipKernelNodeAttrValue value = {};
        value.cooperative = 1;
        CHECK_HIP(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
        CHECK_HIP(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeCooperative, &value));
        return node;
    }

    void check(unsigned launches) const {
        std::vector<unsigned> last(blocks);
        CHECK_HIP(hipMemcpy(last.data(), values, blocks * sizeof *values, hipMemcpyDefault));
        const unsigned steps = launches * rounds;
        for (unsigned at = 0; at < blocks; at++) CHECK_EQ(last[at], (at + steps) % blocks * 1000 + steps);
    }

    static constexpr unsigned THREADS = 256;
    unsigned blocks, *values;
    int rounds = 3;
    void* arguments[2] = {&values, &rounds};
};

// ---- Warps of either size ----

__global__ void sum_each_warp(unsigned long long* sums) {
    unsigned long long sum = threadIdx.x;
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down(sum, step);
    const unsigned long long odd = __ballot(threadIdx.x % 2);
    sums[threadIdx.x] = __shfl(sum, 0) * 1000 + __popcll(odd & __lanemask_lt());
}

} // namespace

CASE(formats) {
    char* text = pinned<char>(301);
    for (int at = 0; at < 300; at++) text[at] = 'a' + at % 26;
    print_formats<<<1, 1>>>(text, nullptr);
    finish();
}

CASE(many_waves_print_at_once) {
    print_place<<<6, 150, 0, new_stream()>>>();
    print_place<<<2, 70, 0, new_stream()>>>();
    finish();
}

CASE(graphs_print_in_order_with_the_host) {
    int* count = pinned<int>();
    std::printf("before\n");
    replay(3, [=](hipStream_t stream) {
        print_and_count<<<1, 1, 0, stream>>>(count, 'a');
        print_and_count<<<1, 1, 0, stream>>>(count, 'b');
    });
    finish();
    std::printf("after\n");
}

CASE(an_assertion_fails_in_a_graph) {
    demand_less_than<<<2, 100>>>(100);
    finish();
    replay(1, [](hipStream_t stream) { demand_less_than<<<1, 100, 0, stream>>>(99); });
    CHECK_ERROR(hipDeviceSynchronize(), hipErrorAssert);
}

// Small blocks come from the first slabs. The next size outgrows those, and the last is the host's to give.
CASE(the_heap_grows_in_graphs) {
    unsigned** blocks = pinned<unsigned*>(1024);
    for (const auto [count, words] : {std::pair{256, 5}, {1024, 700}, {8, 1 << 20}}) {
        unsigned* intact = pinned<unsigned>();
        replay(2, [=, count = count, words = words](hipStream_t stream) {
            allocate<<<4, count / 4, 0, stream>>>(blocks, words);
            verify_and_free<<<2, count / 2, 0, stream>>>(blocks, words, intact);
        });
        finish();
        std::printf("%u\n", *intact);
    }
    blocks[0] = pinned<unsigned>();
    ask_too_much<<<1, 1>>>(size_t(1) << 40, (void**)blocks);
    finish();
    std::printf("%p\n", (void*)blocks[0]);
}

CASE(cooperative_launches_on_several_streams_take_turns) {
    Rotation rotations[3];
    for (Rotation& rotation : rotations) {
        const hipStream_t stream = new_stream();
        CHECK_ERROR(rotation.launch(stream, 1), hipErrorCooperativeLaunchTooLarge);
        for (int nth = 0; nth < 2; nth++) CHECK_HIP(rotation.launch(stream));
    }
    CHECK_HIP(hipDeviceSynchronize());
    for (const Rotation& rotation : rotations) rotation.check(2);
}

CASE(cooperative_nodes_take_turns_in_an_order_that_the_edges_allow) {
    Rotation rotations[4];
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipGraphCreate(&graph, 0));
    const hipGraphNode_t first = rotations[0].add_to(graph);
    rotations[1].add_to(graph);
    const hipGraphNode_t last = rotations[2].add_to(graph);
    CHECK_HIP(hipGraphAddDependencies(graph, &last, &first, 1));
    size_t edges;
    CHECK_HIP(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
    CHECK_EQ(edges, 1);
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    const hipStream_t stream = new_stream();
    for (int nth = 0; nth < 2; nth++) CHECK_HIP(hipGraphLaunch(exec, stream));
    replay(2, [&](hipStream_t stream) { CHECK_HIP(rotations[3].launch(stream)); });
    finish();
    for (const Rotation& rotation : rotations) rotation.check(2);
}

CASE(warps_have_the_size_that_the_device_says) {
    int size;
    CHECK_HIP(hipDeviceGetAttribute(&size, hipDeviceAttributeWarpSize, 0));
    unsigned long long* sums = pinned<unsigned long long>(128);
    sum_each_warp<<<1, 128>>>(sums);
    finish();
    for (int at = 0; at < 128; at++)
        CHECK_EQ(sums[at], (at / size * size * size + size * (size - 1) / 2) * 1000 + at % size / 2);
    std::printf("%d\n", size);
}

CASE(a_refused_launch_fails_the_next_wait) {
    print_place<<<1, 1>>>();
    std::fprintf(stderr, "launched\n");
    CHECK(hipDeviceSynchronize() != hipSuccess);
}

// Doubles the words of a buffer, as Tensile's kernels address theirs, and adds the word after next.
static __global__ void add_neighbours(unsigned* words, int count) {
#if defined(__HIP_DEVICE_COMPILE__) && !defined(__AQLGRAPH_CPU__)
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(words, 0, 4 * count, 0x31020000);
    const unsigned own = __builtin_amdgcn_raw_buffer_load_b32(buffer, 4 * threadIdx.x, 0, 0),
                   next = __builtin_amdgcn_raw_buffer_load_b32(buffer, 4 * threadIdx.x + 8, 0, 0);
    __builtin_amdgcn_raw_buffer_store_b32(2 * own + next, buffer, 4 * threadIdx.x, 0, 0);
#else
    (void)words, (void)count;
#endif
}

CASE(a_buffer_ends_where_its_descriptor_says) {
    unsigned* words = pinned<unsigned>(4);
    for (unsigned at = 0; at < 4; at++) words[at] = 10 + at;
    add_neighbours<<<1, 4>>>(words, 3);
    finish();
    for (unsigned at = 0; at < 4; at++) std::printf("%u ", words[at]);
}
