// Failed launches, `AQLGRAPH_CHECK`, `HIP_LAUNCH_BLOCKING`, and `fork`.
#include <sys/wait.h>

#include <cassert>

#include "kernels.h"

static __device__ int variable = 5;

static __global__ void insist(int holds) { assert(holds); }

CASE(a_failure_sticks_until_a_reset) {
    for (int round = 0; round < 2; ++round) {
        int* word = pinned();
        hipStream_t stream = new_stream();
        hipGraph_t graph = chain_of(1, insist, 0);
        add_kernel(graph, nodes_of(graph), store, word, 1);
        CHECK_HIP(hipMemcpyToSymbol(variable, word, 4));
        CHECK_HIP(hipGraphLaunch(instantiate(graph), stream));
        store<<<1, 1>>>(word, 2);
        CHECK_ERROR(hipStreamSynchronize(round ? nullptr : stream), hipErrorAssert);
        CHECK(message_has("node") && message_has("insist"));
        CHECK_EQ(*word, 0);
        CHECK_ERROR(hipGetLastError(), hipErrorAssert);
        join(start_thread([&] {
            CHECK_ERROR(hipGetLastError(), hipErrorAssert);
            CHECK_ERROR(hipMemset(word, 0, 4), hipErrorAssert);
        }));

        CHECK_HIP(hipDeviceReset());
        CHECK_HIP(hipGetLastError());
        word = on_device();
        store<<<1, 1>>>(word, 3);
        CHECK_EQ(read(word), 3);
        int value;
        CHECK_HIP(hipMemcpyFromSymbol(&value, variable, 4));
        CHECK_EQ(value, 5);
    }
}

static __global__ void trap() { __builtin_trap(); }

CASE(every_kind_of_wait_reports_a_failure) {
    static hipStream_t stream;
    static hipEvent_t event;
    hipError_t (*const waits[])() = {
        [] { return hipDeviceSynchronize(); },   [] { return hipStreamQuery(stream); },
        [] { return hipStreamQuery(nullptr); },  [] { return hipEventQuery(event); },
        [] { return hipEventSynchronize(event); }, [] { return hipStreamDestroy(stream); },
    };
    for (const auto wait : waits) {
        stream = new_stream(), event = new_event();
        trap<<<1, 1, 0, stream>>>();
        CHECK_HIP(hipEventRecord(event, stream));
        hipError_t error;
        await([&] { return (error = wait()) != hipErrorNotReady; });
        CHECK_ERROR(error, hipErrorLaunchFailure);
        CHECK_HIP(hipDeviceReset());
        CHECK_EQ(read(on_device()), 0);
    }
}

CASE(a_callback_after_a_failure_gets_the_error) {
    static std::atomic<hipError_t> status{hipErrorNotReady};
    Gate gate;
    hipStream_t stream = new_stream();
    gate.hold(stream);
    trap<<<1, 1, 0, stream>>>();
    const auto note = [](hipStream_t, hipError_t error, void*) { status = error; };
    CHECK_HIP(hipStreamAddCallback(stream, note, nullptr, 0));
    gate.open();
    await([] { return status != hipErrorNotReady; });
    CHECK_ERROR(status, hipErrorLaunchFailure);
}

CASE(a_bad_launch_is_refused_and_does_not_stick) {
    int* word = on_device();
    store<<<0, 1>>>(word, 1);
    CHECK_ERROR(hipGetLastError(), hipErrorInvalidConfiguration);
    store<<<1, dim3(~0u, ~0u, ~0u)>>>(word, 1);
    CHECK(hipGetLastError() != hipSuccess);
    store<<<dim3(~0u, ~0u, ~0u), 1>>>(word, 1);
    CHECK(hipGetLastError() != hipSuccess);
    store<<<1, 1, SIZE_MAX>>>(word, 1);
    CHECK_ERROR(hipGetLastError(), hipErrorInvalidValue);
    CHECK_ERROR(hipLaunchKernel(reinterpret_cast<void*>(store), 1, 1, nullptr, 0, nullptr),
                hipErrorInvalidValue);
    CHECK_EQ(read(word), 0);
}

static int throws() { throw 0; }

CASE(launches_whose_arguments_throw_leave_later_ones_alone) {
    int* sum = on_device();
    for (int nth = 0; nth < 100; ++nth) {
        try {
            increase<<<2, 1>>>(sum, throws());
        } catch (int) {
            increase<<<1, 1>>>(sum, 1);
        }
    }
    CHECK_EQ(read(sum), 100);
}

// Launches `depth` kernels, each within the arguments of the last.
static int nest(int* sum, int depth) {
    if (depth > 0) increase<<<1, 1>>>(sum, nest(sum, depth - 1));
    return 1;
}

CASE(a_launch_that_has_lost_its_configuration_is_refused) {
    int* sum = on_device();
    nest(sum, 17);
    CHECK_ERROR(hipGetLastError(), hipErrorInvalidConfiguration);
    CHECK_EQ(read(sum), 16);
}

CASE(a_blocking_launch_returns_its_own_outcome) {
    int* word = pinned();
    hipStream_t stream = new_stream();
    Gate gate;
    gate.hold(stream);
    // Neither of these waits.
    begin_capture(stream);
    store<<<1, 1, 0, stream>>>(word, 1);
    CHECK_HIP(hipGraphLaunch(instantiate(end_capture(stream)), stream));
    pthread_t opener = start_thread([&] { settle(), gate.open(); });
    increase<<<1, 1, 0, stream>>>(word, 1);
    CHECK_EQ(*word, 2);
    join(opener);
    trap<<<1, 1>>>();
    CHECK_ERROR(hipGetLastError(), hipErrorLaunchFailure);
}

// Checks that a launch is refused before any of it runs, with a message that has these words.
static void expect_refusal(hipGraphExec_t exec, const char* node, const char* fault) {
    CHECK_ERROR(hipGraphLaunch(exec, nullptr), hipErrorInvalidDevicePointer);
    CHECK(message_has("node ") && message_has(node) && message_has(fault));
}

struct View {
    size_t length;
    int* words;
};
static __global__ void clear(View view) { view.words[0] = 0; }

CASE(the_check_names_the_node_that_uses_freed_memory) {
    int *ran = on_device(), *word = on_device();
    hipGraph_t graph = chain_of(1, increase, ran, 1), copies = new_graph(), parent = new_graph(),
               branches = new_graph();
    hipGraphNode_t user = add_kernel(graph, nodes_of(graph), forward, ran, word);
    add_copy(copies, {}, ran, word);
    add(hipGraphAddChildGraphNode, parent, {}, graph_that_puts(word, 1));
    add(aqlgraphAddIfNode, branches, {}, reinterpret_cast<unsigned*>(word), new_graph(), nullptr);
    hipGraphExec_t exec = instantiate(graph),
                   in_struct = instantiate(chain_of(1, clear, View{1, word}));
    run(exec);
    CHECK_HIP(hipFree(word));
    // Without the check, this would be likely to get the same address.
    on_device();

    expect_refusal(exec, "forward(int*, int const*)`: argument 1", "was freed");
    expect_refusal(in_struct, "clear", "was freed");
    expect_refusal(instantiate(copies), "memcpy: its source", "was freed");
    expect_refusal(instantiate(parent), "memset: its target", "was freed");
    expect_refusal(instantiate(branches), "its condition", "was freed");
    CHECK_EQ(read(ran), 0);
    CHECK_HIP(hipGraphNodeSetEnabled(exec, user, 0));
    run(exec);
    CHECK_EQ(read(ran), 1);
}

CASE(the_check_refuses_work_on_streams_too) {
    int *word = on_device(), *gone = on_device(), *pooled, local;
    CHECK_HIP(hipFree(gone));
    CHECK_HIP(hipMallocAsync(&pooled, 4, nullptr));
    CHECK_HIP(hipFreeAsync(pooled, nullptr));
    for (int* bad : {gone, pooled, &local}) {
        store<<<1, 1>>>(bad, 1);
        CHECK(message_has("store") && message_has("argument 0"));
        CHECK_ERROR(hipGetLastError(), hipErrorInvalidDevicePointer);
    }
    CHECK_ERROR(hipMemcpy(word, gone, 4, hipMemcpyDefault), hipErrorInvalidDevicePointer);
    CHECK_ERROR(hipMemcpyAsync(word, gone, 4, hipMemcpyDefault), hipErrorInvalidDevicePointer);
    CHECK_ERROR(hipMemcpy(gone, &local, 4, hipMemcpyDefault), hipErrorInvalidDevicePointer);
    expect_refusal(instantiate(chain_of(1, store, &local, 1)), "store", "did not allocate");
}

static __global__ void span(const int*, const int*) {}

CASE(the_check_accepts_all_that_is_valid) {
    int *words = on_device(4), *managed, *address, local = 7;
    CHECK_HIP(hipMallocManaged(&managed, 4));
    CHECK_HIP(hipHostRegister(&local, 4, 0));
    CHECK_HIP(hipGetSymbolAddress(reinterpret_cast<void**>(&address), variable));
    span<<<1, 1>>>(nullptr, words + 4);
    span<<<1, 1>>>(managed, pinned());
    span<<<1, 1>>>(address, &local);
    clear<<<1, 1>>>({reinterpret_cast<size_t>(&words), words});
    CHECK_HIP(hipGetLastError());
    CHECK_HIP(hipHostUnregister(&local));
    copy(words, &local, nullptr);
    CHECK_EQ(read(words), 7);
}

CASE(the_check_follows_graph_memory) {
    hipGraph_t maker = new_graph();
    const auto [node, address] = add_allocation(maker, {}, 4);
    add_kernel(maker, {node}, store, address, 1);
    hipGraphExec_t uses = instantiate(chain_of(1, increase, address, 1));
    expect_refusal(uses, "increase", "was freed");
    run(instantiate(maker));
    run(uses);
    CHECK_EQ(read(address), 2);
    CHECK_HIP(hipFree(address));
    expect_refusal(uses, "increase", "was freed");
}

CASE(the_check_finds_a_use_after_a_free_node) {
    for (bool allocates_again : {false, true}) {
        hipGraphExec_t exec = instantiate(captured([=](hipStream_t stream) {
            int* word;
            CHECK_HIP(hipMallocAsync(&word, 4, stream));
            store<<<1, 1, 0, stream>>>(word, 1);
            CHECK_HIP(hipFreeAsync(word, stream));
            if (allocates_again) CHECK_HIP(hipMallocAsync(&word, 4, stream));
            increase<<<1, 1, 0, stream>>>(word, 1);
            if (allocates_again) CHECK_HIP(hipFreeAsync(word, stream));
        }));
        allocates_again ? run(exec) : expect_refusal(exec, "increase", "was freed");
    }

    // The edges decide, whatever the order in which the nodes were added.
    hipGraph_t graph = new_graph();
    const auto [first, address] = add_allocation(graph, {}, 4);
    hipGraphNode_t frees = add(hipGraphAddMemFreeNode, graph, {first}, address),
                   user = add_kernel(graph, {first}, store, address, 1);
    CHECK_HIP(hipGraphAddDependencies(graph, &user, &frees, 1));
    run(instantiate(graph));
}

template <typename F> static void in_child(F body) {
    const pid_t child = fork();
    if (child == 0) {
        body();
        std::exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

CASE(a_child_may_use_the_device_only_if_its_parent_had_not) {
    const auto use = [] {
        int* word = on_device();
        store<<<1, 1, 0, hipStreamPerThread>>>(word, 7);
        CHECK_EQ(read(word), 7);
    };
    in_child(use);
    use();
    Gate gate;
    gate.hold(hipStreamPerThread);
    in_child([] {
        void* memory;
        CHECK_ERROR(hipMalloc(&memory, 4), hipErrorNotInitialized);
        CHECK(message_has("fork"));
        CHECK_ERROR(hipDeviceSynchronize(), hipErrorNotInitialized);
        CHECK_ERROR(hipDeviceReset(), hipErrorNotInitialized);
    });
    gate.open();
    use();
}

CASE(no_call_works_with_a_bad_setting) {
    int devices = 9;
    void* memory;
    CHECK_ERROR(hipGetDeviceCount(&devices), hipErrorNotInitialized);
    CHECK_EQ(devices, 0);
    CHECK_ERROR(hipMalloc(&memory, 4), hipErrorNotInitialized);
    trap<<<1, 1>>>();
    CHECK_ERROR(hipGetLastError(), hipErrorNotInitialized);
}
