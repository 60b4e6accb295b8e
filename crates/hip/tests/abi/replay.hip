// Graphs of kernels: the faults that other engines have had in replaying and updating them.
#include <hip/hip_ext.h>
#include <malloc.h>
#include <sys/resource.h>
#include <time.h>

#include <algorithm>
#include <random>

#include "kernels.h"

CASE(an_exec_edit_leaves_the_graph_alone) {
    int* word = on_device();
    hipGraph_t graph = chain_of(1, store, word, 1);
    hipGraphExec_t exec = instantiate(graph);
    run(exec);
    set_kernel(exec, nodes_of(graph)[0], store, word, 2);
    run(exec);
    CHECK_EQ(read(word), 2);
    set_kernel(exec, nodes_of(graph)[0], increase, word, 10);
    run(exec);
    CHECK_EQ(read(word), 12);
    run(instantiate(graph));
    CHECK_EQ(read(word), 1);
}

CASE(parameters_that_were_read_back_can_be_set_again) {
    int* word = on_device();
    hipGraph_t graph = chain_of(1, increase, word, 1);
    hipKernelNodeParams params;
    CHECK_HIP(hipGraphKernelNodeGetParams(nodes_of(graph)[0], &params));
    *static_cast<int*>(params.kernelParams[1]) = 3;
    params.gridDim = dim3(2, 5);
    CHECK_HIP(hipGraphKernelNodeSetParams(nodes_of(graph)[0], &params));
    run(instantiate(graph));
    CHECK_EQ(read(word), 30);
}

CASE(kernel_nodes_keep_their_attributes) {
    const Nodes nodes = nodes_of(chain_of(2, store, on_device(), 1));
    hipKernelNodeAttrValue value = {};
    value.priority = -1;
    CHECK_HIP(hipGraphKernelNodeSetAttribute(nodes[0], hipKernelNodeAttributePriority, &value));
    value.priority = 9;
    CHECK_ERROR(hipGraphKernelNodeSetAttribute(nodes[0], hipKernelNodeAttributePriority, &value),
                hipErrorInvalidValue);
    CHECK_HIP(hipGraphKernelNodeCopyAttributes(nodes[0], nodes[1]));
    CHECK_HIP(hipGraphKernelNodeGetAttribute(nodes[1], hipKernelNodeAttributePriority, &value));
    CHECK_EQ(value.priority, -1);
}

CASE(each_captured_graph_has_its_own_arguments) {
    int* words = on_device(8);
    hipGraphExec_t execs[8];
    for (int nth = 0; nth < 8; ++nth) {
        execs[nth] = instantiate(captured(
            [=](hipStream_t stream) { store<<<1, 1, 0, stream>>>(words + nth, nth + 1); }));
    }
    for (hipGraphExec_t exec : execs) CHECK_HIP(hipGraphLaunch(exec, nullptr));
    for (int nth = 0; nth < 8; ++nth) CHECK_EQ(read(words + nth), nth + 1);
}

struct Bulk {
    int values[500];
};
static __global__ void store_last(int* word, Bulk bulk) { *word = bulk.values[499]; }

CASE(updates_take_no_more_memory) {
    int* word = on_device();
    Bulk bulk = {};
    hipGraph_t graph = chain_of(32, store_last, word, bulk);
    hipGraphExec_t exec = instantiate(graph);
    hipGraphNode_t last = nodes_of(graph).back();
    const auto round = [&](int nth) {
        bulk.values[499] = nth;
        set_kernel(exec, last, store_last, word, bulk);
        CHECK_HIP(hipGraphLaunch(exec, nullptr));
        if (nth % 10 < 9) return;
        CHECK_EQ(read(word), nth);
        update(exec, graph);
    };
    CHECK(growth_over(2000, round) < 1 << 20);
}

CASE(an_update_that_runs_out_of_memory_changes_nothing) {
    // Other threads' arenas would have room to spare.
    mallopt(M_ARENA_MAX, 1);
    int* word = pinned();
    Bulk one = {}, two = {};
    one.values[499] = 1, two.values[499] = 2;
    hipGraph_t other = chain_of(4000, store_last, word, two);
    hipGraphExec_t exec = instantiate(chain_of(4000, store_last, word, one));
    run(exec);

    // The new arguments need 8 MB.
    rlimit usual, tight;
    CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    tight = {rlim_t(mapped_bytes() + (3 << 20)), usual.rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    CHECK_ERROR(hipGraphExecUpdate(exec, other, &culprit, &result), hipErrorOutOfMemory);
    CHECK_EQ(result, hipGraphExecUpdateError);
    CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);

    *word = 0;
    run(exec);
    CHECK_EQ(*word, 1);
    update(exec, other);
    run(exec);
    CHECK_EQ(*word, 2);
}

CASE(an_update_reaches_only_later_launches) {
    int* sum = on_device();
    hipGraph_t graph = chain_of(1, increase, sum, 1);
    hipGraphExec_t exec = instantiate(graph);
    Gate gate;
    gate.hold(nullptr);
    for (int nth = 0; nth < 300; ++nth) {
        if (nth == 100) set_kernel(exec, nodes_of(graph)[0], increase, sum, 1000);
        if (nth == 200) update(exec, chain_of(1, increase, sum, 1000'000));
        CHECK_HIP(hipGraphLaunch(exec, nullptr));
    }
    CHECK_HIP(hipGraphExecDestroy(exec));
    gate.open();
    CHECK_EQ(read(sum), 100'100'100);
}

static __global__ void store_slowly(int* word, int value) {
    for (const long long start = wall_clock64(); wall_clock64() - start < 5'000'000;) {}
    *word = value;
}

CASE(order_holds_through_a_disabled_node) {
    int* words = on_device(4);
    hipGraph_t graph = new_graph();
    hipGraphNode_t writer = add_kernel(graph, {}, store_slowly, words, 7);
    // These take the writer's queue, so that the reader gets another.
    add_kernel(graph, {add_kernel(graph, {writer}, store, words + 3, 1)}, store, words + 3, 2);
    hipGraphNode_t middle = add_kernel(graph, {writer}, store, words + 1, 1);
    add_kernel(graph, {middle}, forward, words + 2, words);
    hipGraphExec_t exec = instantiate(graph);
    CHECK_HIP(hipGraphNodeSetEnabled(exec, middle, 0));
    run(exec);
    CHECK(read(words + 1) == 0 && read(words + 2) == 7);
}

CASE(each_replay_reads_its_own_step) {
    constexpr int STEPS = 100;
    int *step = on_device(), *seen = on_device(), *log = pinned(STEPS);
    hipGraphExec_t exec = instantiate(chain_of(200, forward, seen, step));
    hipStream_t stream = new_stream();
    for (int nth = 0; nth < STEPS; ++nth) {
        copy(step, &nth, stream);
        CHECK_HIP(hipGraphLaunch(exec, stream));
        copy(log + nth, seen, stream);
    }
    CHECK_HIP(hipStreamSynchronize(stream));
    for (int nth = 0; nth < STEPS; ++nth) CHECK_EQ(log[nth], nth);
}

CASE(a_host_node_sees_what_a_kernel_wrote) {
    static int *word = pinned(), calls;
    hipGraph_t graph = chain_of(1, increase, word, 1);
    add_host(graph, nodes_of(graph), [](void*) { CHECK_EQ(*word, ++calls); }, nullptr);
    hipGraphExec_t exec = instantiate(graph);
    for (int nth = 0; nth < 200; ++nth) CHECK_HIP(hipGraphLaunch(exec, nullptr));
    CHECK_HIP(hipDeviceSynchronize());
    CHECK_EQ(calls, 200);
}

static __host__ __device__ void meet(int* arrivals) {
    __atomic_fetch_add(arrivals, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(arrivals, __ATOMIC_SEQ_CST) < 3) {}
}

static __global__ void meet_in_a_kernel(int* arrivals) { meet(arrivals); }

// None of the three can end before the others have begun, whichever was added first.
static void meet_in_every_order() {
    for (int kernel_at = 0; kernel_at < 3; ++kernel_at) {
        int* arrivals = pinned();
        hipGraph_t graph = new_graph();
        for (int nth = 0; nth < 3; ++nth) {
            if (nth == kernel_at) add_kernel(graph, {}, meet_in_a_kernel, arrivals);
            else add_host(graph, {}, [](void* word) { meet(static_cast<int*>(word)); }, arrivals);
        }
        run(instantiate(graph));
        CHECK_EQ(*arrivals, 3);
    }
}

CASE(a_kernel_and_unconnected_host_nodes_meet) { meet_in_every_order(); }
CASE(a_kernel_and_unconnected_host_nodes_meet_through_the_rings) { meet_in_every_order(); }

CASE(a_deep_graph_needs_little_stack) {
    constexpr int LENGTH = 200'000;
    int* sum = on_device();
    const auto use = [=] {
        hipGraph_t graph = chain_of(LENGTH, increase, sum, 1), clone;
        CHECK_HIP(hipGraphClone(&clone, graph));
        hipGraphExec_t exec = instantiate(clone);
        // Every node changes. If that took quadratic time, the case would time out.
        update(exec, chain_of(LENGTH, increase, sum, 2));
        run(exec);
        CHECK_HIP(hipGraphDestroy(graph));
        CHECK_HIP(hipGraphDestroy(clone));
        CHECK_HIP(hipGraphExecDestroy(exec));
    };
    join(start_thread(use, 256 << 10));
    CHECK_EQ(read(sum), 2 * LENGTH);
}

CASE(threads_share_one_small_ring) {
    int* turns = on_device(4);
    on_threads(4, [=](int thread) {
        const auto take_turns = [=](hipStream_t stream, int first) {
            for (int nth = 0; nth < 500; ++nth) {
                take_turn<<<1, 1, 0, stream>>>(turns + thread, first + nth);
            }
        };
        hipGraph_t graph = captured([=](hipStream_t stream) { take_turns(stream, 0); });
        CHECK_HIP(hipGraphLaunch(instantiate(graph), hipStreamPerThread));
        take_turns(hipStreamPerThread, 500);
    });
    for (int thread = 0; thread < 4; ++thread) CHECK_EQ(read(turns + thread), 1000);
}

// Two launches that overlapped would lose a count.
static __global__ void next_of(int* to, const int* from) { *to = *from + 1; }

CASE(launches_of_a_forked_exec_never_overlap) {
    int* words = on_device(3);
    hipGraph_t graph = chain_of(1, forward, words + 1, words);
    const Nodes root = nodes_of(graph);
    add_kernel(graph,
               {add_kernel(graph, root, forward, words + 2, words + 1),
                add_kernel(graph, root, next_of, words, words + 1)},
               next_of, words, words + 2);
    hipGraphExec_t exec = instantiate(graph);
    on_threads(2, [=](int) {
        for (int nth = 0; nth < 1000; ++nth) CHECK_HIP(hipGraphLaunch(exec, hipStreamPerThread));
    });
    CHECK_EQ(read(words), 2000);
}

// The test caps the signals, and runs this with and without a trace.
CASE(a_forked_graph_replays_with_few_signals) {
    const int replays = std::atoi(std::getenv("REPLAYS"));
    int* sum = on_device();
    hipGraph_t graph = chain_of(1, increase, sum, 1);
    const Nodes root = nodes_of(graph);
    for (int nth = 0; nth < 2; ++nth) add_kernel(graph, root, increase, sum, 1);
    hipGraphExec_t exec = instantiate(graph);
    for (int nth = 0; nth < replays; ++nth) CHECK_HIP(hipGraphLaunch(exec, nullptr));
    CHECK_EQ(read(sum), 3 * replays);
}

// The test counts the records of this, on a small ring.
CASE(a_thousand_kernels_take_turns) {
    int* turn = on_device();
    hipGraphExec_t exec = instantiate(captured([=](hipStream_t stream) {
        store_slowly<<<1, 1, 0, stream>>>(turn, 0);
        for (int nth = 0; nth < 1000; ++nth) take_turn<<<1, 1, 0, stream>>>(turn, nth);
    }));
    run(exec);
    CHECK_EQ(read(turn), 1000);
}

static __global__ void mix(unsigned* values, int to, int a, int b) {
    values[to] = values[a] * 31 + values[b] + to;
}

CASE(a_graph_built_in_any_order_gives_one_result) {
    constexpr int NODES = 60;
    std::mt19937 random(1);
    int inputs[NODES][2], order[NODES - 1];
    unsigned expected[NODES] = {}, *values = pinned<unsigned>(NODES);
    for (int node = 1; node < NODES; ++node) {
        for (int& input : inputs[node]) input = random() % node;
        expected[node] = expected[inputs[node][0]] * 31 + expected[inputs[node][1]] + node;
        order[node - 1] = node;
    }
    for (int round = 0; round < 8; ++round) {
        hipGraph_t graph = new_graph();
        hipGraphNode_t nodes[NODES] = {add(hipGraphAddEmptyNode, graph, {})};
        std::shuffle(order, order + NODES - 1, random);
        for (int at : order)
            nodes[at] = add_kernel(graph, {}, mix, values, at, inputs[at][0], inputs[at][1]);
        for (int at : order) {
            const hipGraphNode_t from[] = {nodes[inputs[at][0]], nodes[inputs[at][1]]},
                                 to[] = {nodes[at], nodes[at]};
            CHECK_HIP(hipGraphAddDependencies(graph, from, to, from[0] == from[1] ? 1 : 2));
        }
        std::memset(values, 0, sizeof expected);
        run(instantiate(graph));
        CHECK(std::equal(values, values + NODES, expected));
    }
}

CASE(an_exec_costs_what_its_graph_holds) {
    hipGraph_t graph = chain_of(2, increase, on_device(), 1);
    CHECK(growth_over(1000, [=](int) { run(instantiate(graph)); }) < 1000 * (16 << 10));
}

// A GPU keeps the memory for as long as its address.
CASE(a_trim_returns_idle_graph_memory_to_the_system) {
    constexpr long BYTES = 16 << 20;
    int* seen = on_device();
    hipGraphExec_t exec = instantiate(captured([=](hipStream_t stream) {
        int* scratch;
        CHECK_HIP(hipMallocAsync(&scratch, BYTES, stream));
        CHECK_HIP(hipMemsetAsync(scratch, 1, BYTES, stream));
        copy(seen, scratch + BYTES / 8, stream);
        CHECK_HIP(hipFreeAsync(scratch, stream));
    }));
    for (int round = 0; round < 2; ++round) {
        put(seen, 0, nullptr);
        run(exec);
        const long before = resident_bytes();
        size_t reserved;
        CHECK_HIP(hipDeviceGraphMemTrim(0));
        CHECK_HIP(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrReservedMemCurrent, &reserved));
        CHECK(reserved == 0 && before - resident_bytes() > BYTES / 2);
        CHECK_EQ(read(seen), 0x01010101);
    }
}

CASE(timed_captures_leave_nothing_behind) {
    int* word = on_device();
    hipEvent_t start = new_event(), stop = new_event();
    const auto round = [=](int nth) {
        hipGraph_t graph = captured([=](hipStream_t stream) {
            hipExtLaunchKernelGGL(store, 1, 1, 0, stream, start, stop, 0, word, nth);
        });
        hipGraphExec_t exec = instantiate(graph);
        if (nth % 2) run(exec);
        CHECK_HIP(hipGraphExecDestroy(exec));
        CHECK_HIP(hipGraphDestroy(graph));
    };
    CHECK(growth_over(1000, round) < 256 << 10);
    float millis = -1;
    CHECK_HIP(hipEventElapsedTime(&millis, start, stop));
    CHECK(millis >= 0 && read(word) == 999);
}

CASE(a_refused_launch_records_no_event) {
    int* word = on_device();
    CHECK(nodes_of(captured([=](hipStream_t stream) {
              hipExtLaunchKernelGGL(store, 1, 1, 1 << 20, stream, new_event(), new_event(), 0, word,
                                    1);
              CHECK_ERROR(hipGetLastError(), hipErrorInvalidValue);
          })).empty());
}

CASE(an_idle_device_sleeps_and_wakes) {
    int* sum = on_device();
    hipGraphExec_t exec = instantiate(chain_of(4, increase, sum, 1));
    run(exec);
    // A thread that spun would be charged for all the time that it got a core.
    for (clock_t used = CLOCKS_PER_SEC; used > CLOCKS_PER_SEC / 500;) {
        const clock_t before = clock();
        usleep(100'000);
        used = clock() - before;
    }
    run(exec);
    CHECK_EQ(read(sum), 8);
}

static __global__ void use_heap(int* sum) {
    int* volatile own = static_cast<int*>(malloc(sizeof(int)));
    *own = 1;
    atomicAdd(sum, *own);
    free(own);
}

CASE(streams_race_to_the_heap) {
    int* sum = on_device();
    on_threads(4, [=](int) {
        run(instantiate(captured([=](hipStream_t on) { use_heap<<<4, 8, 0, on>>>(sum); })),
            hipStreamPerThread);
    });
    CHECK_EQ(read(sum), 4 * 4 * 8);
}

// The test counts the records of this.
CASE(ten_replays_of_three_branches) {
    int* words = on_device(3);
    hipGraph_t graph = chain_of(1, store, words, 1);
    const Nodes root = nodes_of(graph);
    for (int nth = 0; nth < 3; ++nth) add_kernel(graph, root, increase, words + 1, 1);
    hipGraphNode_t disabled = add_kernel(graph, root, forward, words + 2, words);
    hipGraphExec_t exec = instantiate(graph);
    CHECK_HIP(hipGraphNodeSetEnabled(exec, disabled, 0));
    for (int nth = 0; nth < 10; ++nth) run(exec);
    CHECK_EQ(read(words + 1), 30);
}

static __global__ void say_goodbye() { printf("goodbye"); }

CASE(exit_with_work_in_flight) {
    hipGraph_t graph = chain_of(20, increase, on_device(), 1);
    hipGraphExec_t exec = instantiate(graph);
    for (int nth = 0; nth < 10; ++nth) CHECK_HIP(hipGraphLaunch(exec, hipStreamPerThread));
    store_slowly<<<1, 1>>>(pinned(), 1);
    say_goodbye<<<1, 1>>>();
    CHECK_HIP(hipGraphExecDestroy(exec));
    CHECK_HIP(hipGraphDestroy(graph));
}

CASE(exit_with_work_that_never_ends) {
    static Gate never;
    never.hold(new_stream());
    say_goodbye<<<1, 1>>>();
}

CASE(a_host_function_may_exit) {
    CHECK_HIP(hipLaunchHostFunc(nullptr, [](void*) { std::exit(0); }, nullptr));
    CHECK(hipDeviceSynchronize() != hipSuccess);
}

CASE(every_form_of_launch_runs_its_kernel) {
    int *word = on_device(), by = 1;
    void* arguments[] = {&word, &by};
    const void* kernel = reinterpret_cast<const void*>(increase);
    hipLaunchAttribute priority = {};
    priority.id = hipLaunchAttributePriority;
    const hipLaunchConfig_t config = {2, 3, 0, new_stream(), &priority, 1};
    CHECK_HIP(hipLaunchKernelEx(&config, increase, word, char(1)));
    CHECK_EQ(read(word), 6);

    hipFunction_t function;
    const HIP_LAUNCH_CONFIG driver = {1, 2, 1, 1, 1, 2, 0, nullptr, nullptr, 0};
    CHECK_HIP(hipGetFuncBySymbol(&function, kernel));
    CHECK_HIP(hipDrvLaunchKernelEx(&driver, function, arguments, nullptr));
    CHECK_EQ(read(word), 10);

    CHECK_HIP(hipConfigureCall(5, 1));
    CHECK_HIP(hipSetupArgument(&by, 4, 8));
    CHECK_HIP(hipSetupArgument(&word, 8, 0));
    CHECK_HIP(hipLaunchByPtr(kernel));
    CHECK_ERROR(hipLaunchByPtr(kernel), hipErrorMissingConfiguration);
    CHECK_EQ(read(word), 15);
}
