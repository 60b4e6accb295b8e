// Whether ten times the work costs at most 15 times the time, for each operation of the HIP API.
//
//   growth [WORD]          times the cases whose names have the word, and fails if any is over
//   growth --once N WORD   runs each of those once at size N and prints its name, for a profiler
//
// Other forms of an operation (driver-style, per-thread, 2-D) run the same code as the one here.
#include <algorithm>
#include <chrono>
#include <functional>

#define CHECK_WITHOUT_MAIN
#include "../tests/abi/kernels.h"

using Clock = std::chrono::steady_clock;

static int size;
static int* word;
static double seconds;

// The part of a case that counts. Profilers find it by this name.
extern "C" __attribute__((noinline)) void measured(const std::function<void()>& body) {
    const auto start = Clock::now();
    body();
    seconds = std::chrono::duration<double>(Clock::now() - start).count();
}

template <typename F> static void measure_each(F body) {
    measured([&] {
        for (int nth = 0; nth < size; ++nth) body(nth);
    });
}

template <typename F> static auto many(F make) {
    std::vector<decltype(make())> all(size);
    std::generate(all.begin(), all.end(), make);
    return all;
}

static void launch(hipStream_t stream) { increase<<<1, 1, 0, stream>>>(word, 1); }
static void nothing(void*) {}
static void synchronize() { CHECK_HIP(hipDeviceSynchronize()); }
static hipStream_t blocking() { return new_stream(); }

static std::vector<hipStream_t> streams_that_have_worked() {
    const auto streams = many(blocking);
    for (hipStream_t stream : streams) launch(stream);
    launch(nullptr), synchronize();
    return streams;
}

static void* allocation() {
    void* memory;
    CHECK_HIP(hipMalloc(&memory, 256));
    return memory;
}

static void* from_pool(hipStream_t stream) {
    void* memory;
    CHECK_HIP(hipMallocAsync(&memory, 256, stream));
    return memory;
}

// Holds a stream back for as long as it lives.
struct Held : Gate {
    Held() { hold(stream); }
    ~Held() { open(), synchronize(); }
    hipStream_t stream = new_stream(hipStreamNonBlocking);
};

// A chain of nodes from `add_one`, with a kernel after each.
struct Chain {
    template <typename F> explicit Chain(F add_one) {
        Nodes last;
        for (int nth = 0; nth < size; ++nth) {
            nodes.push_back(add_one(graph, last));
            last = {add_kernel(graph, {nodes.back()}, increase, word, 1)};
        }
    }
    hipGraph_t graph = new_graph();
    Nodes nodes;
};

using After = const Nodes&;
static hipGraphNode_t kernel_node(hipGraph_t in, After after) {
    return add_kernel(in, after, increase, word, 1);
}
static hipGraphNode_t fill_node(hipGraph_t in, After after) { return add_put(in, after, word, 1); }
static hipGraphNode_t copy_node(hipGraph_t in, After after) {
    return add_copy(in, after, word, word + 1);
}
static hipGraphNode_t host_node(hipGraph_t in, After after) {
    return add_host(in, after, nothing, nullptr);
}
static hipGraphNode_t record_node(hipGraph_t in, After after) {
    return add(hipGraphAddEventRecordNode, in, after, new_event());
}
static hipGraphNode_t wait_node(hipGraph_t in, After after) {
    return add(hipGraphAddEventWaitNode, in, after, new_event());
}
static hipGraphNode_t child_node(hipGraph_t in, After after) {
    return add(hipGraphAddChildGraphNode, in, after, graph_that_puts(word, 1));
}
static hipGraphNode_t if_node(hipGraph_t in, After after) {
    return add(aqlgraphAddIfNode, in, after, (unsigned*)word + 1, graph_that_puts(word, 1), nullptr);
}
static hipGraphNode_t scratch_nodes(hipGraph_t in, After after) {
    const auto [node, address] = add_allocation(in, after, 256);
    return add(hipGraphAddMemFreeNode, in, {add_kernel(in, {node}, store, address, 1)}, address);
}
static hipGraphNode_t batch_node(hipGraph_t in, After after) {
    hipStreamBatchMemOpParams write = {};
    write.writeValue.operation = hipStreamMemOpWriteValue32, write.writeValue.address = word;
    const hipBatchMemOpNodeParams params = {nullptr, 1, &write, 0};
    return add(hipGraphAddBatchMemOpNode, in, after, &params);
}

template <auto add_one> static void build_and_run() {
    measured([] { run(instantiate(Chain(add_one).graph)); });
}

template <typename A, typename S> static void set_each_in_exec(A add_one, S set) {
    const Chain chain(add_one);
    hipGraphExec_t exec = instantiate(chain.graph);
    measure_each([&](int nth) { set(exec, chain.nodes[nth]); });
    run(exec);
}

// Adds each node after the first one, or after none, and then asks something.
template <typename F> static void ask_after_each_add(bool are_roots, F ask) {
    hipGraph_t graph = new_graph();
    hipGraphNode_t first = kernel_node(graph, {});
    measure_each([&](int) {
        size_t length = 1;
        ask(graph, first, kernel_node(graph, are_roots ? Nodes{} : Nodes{first}), &length);
    });
}

static hipUserObject_t new_object() {
    hipUserObject_t object;
    CHECK_HIP(hipUserObjectCreate(&object, nullptr, nothing, 1, hipUserObjectNoDestructorSync));
    return object;
}

static hipMemAllocationProp on_first_device() {
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    return properties;
}

// A name that begins with a star is of a case that once grew faster. A test counts those.
static const std::pair<std::string, void (*)()> CASES[] = {
    {"stream: create, ask about and destroy", [] {
        measured([] {
            for (hipStream_t stream : many(blocking)) {
                CHECK_HIP(hipStreamQuery(stream));
                CHECK_HIP(hipStreamDestroy(stream));
            }
        });
    }},
    {"stream: launch on one", [] {
        measured([stream = blocking()] {
            for (int nth = 0; nth < size; ++nth) launch(stream);
            synchronize();
        });
    }},
    {"stream: launch on each, and wait for each", [] {
        measured([streams = many(blocking)] {
            for (hipStream_t stream : streams) launch(stream);
            for (hipStream_t stream : streams) CHECK_HIP(hipStreamSynchronize(stream));
        });
    }},
    {"stream: each in turn with the null stream", [] {
        const auto streams = many(blocking);
        measure_each([&](int nth) { launch(streams[nth]), launch(nullptr); });
    }},
    {"*stream: null-stream launches beside idle streams", [] {
        streams_that_have_worked();
        measure_each([](int) { launch(nullptr); });
    }},
    {"*stream: device waits beside idle streams", [] {
        streams_that_have_worked();
        measure_each([](int) { synchronize(), CHECK_HIP(hipStreamQuery(nullptr)); });
    }},
    {"stream: a host function on each", [] {
        measured([streams = many(blocking)] {
            for (hipStream_t stream : streams) CHECK_HIP(hipLaunchHostFunc(stream, nothing, nullptr));
            synchronize();
        });
    }},
    {"stream: callbacks on one", [] {
        measured([stream = blocking()] {
            for (int nth = 0; nth < size; ++nth)
                CHECK_HIP(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void*) {}, 0, 0));
            synchronize();
        });
    }},
    {"stream: each waits for one event", [] {
        measured([streams = many(blocking), event = new_event()] {
            const Held held;
            CHECK_HIP(hipEventRecord(event, held.stream));
            for (hipStream_t stream : streams) CHECK_HIP(hipStreamWaitEvent(stream, event)), launch(stream);
        });
    }},
    {"stream: each waits for one value", [] {
        measured([streams = many(blocking), flag = pinned()] {
            for (hipStream_t stream : streams)
                CHECK_HIP(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq));
            CHECK_HIP(hipStreamWriteValue32(blocking(), flag, 1, 0));
            synchronize();
        });
    }},
    {"stream: threads use their own, and end", [] {
        const Held held;
        hipEvent_t event = new_event();
        CHECK_HIP(hipEventRecord(event, held.stream));
        const auto wait = [=] { CHECK_HIP(hipStreamWaitEvent(hipStreamPerThread, event)); };
        measure_each([=](int) { join(start_thread(wait)); });
    }},
    {"event: create, record, wait for, time and destroy", [] {
        measured([] {
            const auto events = many(new_event);
            float time;
            for (hipEvent_t event : events) CHECK_HIP(hipEventRecord(event, nullptr));
            for (hipEvent_t event : events) {
                CHECK_HIP(hipEventSynchronize(event));
                CHECK_HIP(hipEventElapsedTime(&time, events[0], event));
            }
            for (hipEvent_t event : events) CHECK_HIP(hipEventDestroy(event));
        });
    }},
    {"memory: allocate, ask about and free", [] {
        measured([] {
            hipPointerAttribute_t attributes;
            size_t free;
            for (void* memory : many(allocation)) {
                CHECK_HIP(hipPointerGetAttributes(&attributes, memory));
                CHECK_HIP(hipMemGetInfo(&free, nullptr));
                CHECK_HIP(hipFree(memory));
            }
        });
    }},
    {"*memory: frees beside idle streams", [] {
        const auto blocks = many(allocation);
        streams_that_have_worked();
        measure_each([&](int nth) { CHECK_HIP(hipFree(blocks[nth])); });
    }},
    {"memory: register and unregister", [] {
        std::vector<char> bytes(size * 64);
        measured([&] {
            for (int nth = 0; nth < size; ++nth) CHECK_HIP(hipHostRegister(&bytes[nth * 64], 64, 0));
            for (int nth = 0; nth < size; ++nth) CHECK_HIP(hipHostUnregister(&bytes[nth * 64]));
        });
    }},
    {"memory: fill and copy each allocation", [] {
        const auto blocks = many(allocation);
        measure_each([&](int nth) {
            put(blocks[nth], nth, nullptr), copy(blocks[nth], &nth, nullptr);
            CHECK_EQ(read(blocks[nth]), nth);
        });
    }},
    {"memory: advise on each page, and ask", [] {
        char* pages;
        CHECK_HIP(hipMallocManaged(&pages, size * 8192));
        measure_each([=](int nth) {
            int value;
            char* page = pages + nth * 8192;
            CHECK_HIP(hipMemAdvise(page, 1, hipMemAdviseSetReadMostly, 0));
            CHECK_HIP(hipMemRangeGetAttribute(&value, 4, hipMemRangeAttributeReadMostly, page, 1));
        });
    }},
    {"memory: create, map and unmap", [] {
        const auto properties = on_first_device();
        char* base;
        CHECK_HIP(hipMemAddressReserve((void**)&base, size * 4096, 0, nullptr, 0));
        measured([&] {
            for (int nth = 0; nth < size; ++nth) {
                hipMemGenericAllocationHandle_t handle;
                CHECK_HIP(hipMemCreate(&handle, 4096, &properties, 0));
                CHECK_HIP(hipMemMap(base + nth * 4096, 4096, 0, handle, 0));
                CHECK_HIP(hipMemRelease(handle));
            }
            for (int nth = 0; nth < size; ++nth) CHECK_HIP(hipMemUnmap(base + nth * 4096, 4096));
        });
        CHECK_HIP(hipMemAddressFree(base, size * 4096));
    }},
    {"*pool: allocate while the frees are pending", [] {
        const Held held;
        hipStream_t stream = blocking();
        measure_each([&](int) { CHECK_HIP(hipFreeAsync(from_pool(stream), held.stream)); });
    }},
    {"*pool: allocate and wait while frees are pending on each stream", [] {
        const auto streams = many(blocking);
        const Held held;
        hipEvent_t event = new_event();
        CHECK_HIP(hipEventRecord(event, held.stream));
        for (hipStream_t stream : streams) CHECK_HIP(hipStreamWaitEvent(stream, event));
        hipStream_t idle = blocking();
        measure_each([&](int nth) {
            CHECK_HIP(hipFreeAsync(from_pool(idle), streams[nth]));
            CHECK_HIP(hipStreamSynchronize(idle));
        });
    }},
    {"pool: ordinary memory is freed behind one stream", [] {
        const auto blocks = many(allocation);
        const Held held;
        measure_each([&](int nth) { CHECK_HIP(hipFreeAsync(blocks[nth], held.stream)); });
    }},
    {"pool: create, use and destroy", [] {
        hipMemPoolProps properties = {};
        properties.allocType = hipMemAllocationTypePinned;
        properties.location = on_first_device().location;
        measured([&] {
            hipMemPool_t made;
            void* memory;
            for (auto pool : many([&] { return CHECK_HIP(hipMemPoolCreate(&made, &properties)), made; })) {
                CHECK_HIP(hipMallocFromPoolAsync(&memory, 256, pool, nullptr));
                CHECK_HIP(hipFreeAsync(memory, nullptr));
                CHECK_HIP(hipMemPoolDestroy(pool));
                synchronize();
            }
        });
    }},
    {"graph: build, instantiate and run kernels", build_and_run<kernel_node>},
    {"graph: the same with fills", build_and_run<fill_node>},
    {"graph: the same with copies", build_and_run<copy_node>},
    {"graph: the same with host nodes", build_and_run<host_node>},
    {"graph: the same with event records", build_and_run<record_node>},
    {"graph: the same with event waits", build_and_run<wait_node>},
    {"graph: the same with children", build_and_run<child_node>},
    {"graph: the same with conditionals", build_and_run<if_node>},
    {"graph: the same with allocations", build_and_run<scratch_nodes>},
    {"graph: the same with batches", build_and_run<batch_node>},
    {"*graph: count nodes, roots and edges after each add", [] {
        ask_after_each_add(true, [](auto graph, auto, auto, size_t* length) {
            CHECK_HIP(hipGraphGetNodes(graph, nullptr, length));
            CHECK_HIP(hipGraphGetRootNodes(graph, nullptr, length));
            CHECK_HIP(hipGraphGetEdges(graph, nullptr, nullptr, length));
        });
    }},
    {"*graph: ask for a node's edges after each add", [] {
        ask_after_each_add(false, [](auto, auto first, auto node, size_t* length) {
            CHECK_HIP(hipGraphNodeGetDependencies(node, &node, length));
            CHECK_HIP(hipGraphNodeGetDependentNodes(first, nullptr, length));
        });
    }},
    {"graph: add and remove each edge of a fan, and destroy each node", [] {
        hipGraph_t graph = new_graph();
        hipGraphNode_t hub = kernel_node(graph, {});
        measured([&, nodes = many([=] { return kernel_node(graph, {}); })] {
            for (auto node : nodes) CHECK_HIP(hipGraphAddDependencies(graph, &hub, &node, 1));
            for (auto node : nodes) CHECK_HIP(hipGraphRemoveDependencies(graph, &hub, &node, 1));
            for (auto node : nodes) CHECK_HIP(hipGraphDestroyNode(node));
        });
    }},
    {"graph: read and set each node", [] {
        const Chain chain(kernel_node);
        measure_each([&](int nth) {
            hipKernelNodeParams params;
            CHECK_HIP(hipGraphKernelNodeGetParams(chain.nodes[nth], &params));
            CHECK_HIP(hipGraphKernelNodeSetParams(chain.nodes[nth], &params));
        });
    }},
    {"graph: clone, find each node, list, draw and destroy", [] {
        measured([chain = Chain(kernel_node)] {
            hipGraph_t clone;
            hipGraphNode_t found;
            size_t length = 2 * size;
            Nodes from(length), to(length);
            CHECK_HIP(hipGraphClone(&clone, chain.graph));
            for (auto node : chain.nodes) CHECK_HIP(hipGraphNodeFindInClone(&found, node, clone));
            CHECK_HIP(hipGraphGetEdges(clone, from.data(), to.data(), &length));
            CHECK_HIP(hipGraphDebugDotPrint(clone, "/dev/null", 0));
            CHECK_HIP(hipGraphDestroy(clone));
        });
    }},
    {"graph: retain and release user objects", [] {
        measured([graph = new_graph()] {
            const auto objects = many(new_object);
            for (auto it : objects) CHECK_HIP(hipGraphRetainUserObject(graph, it, 1, 1));
            run(instantiate(graph));
            for (auto it : objects) CHECK_HIP(hipGraphReleaseUserObject(graph, it, 1));
        });
    }},
    {"exec: instantiate, launch and destroy many", [] {
        measured([graph = graph_that_puts(word, 1)] {
            const auto execs = many([=] { return instantiate(graph); });
            for (auto exec : execs) CHECK_HIP(hipGraphLaunch(exec, nullptr));
            for (auto exec : execs) CHECK_HIP(hipGraphExecDestroy(exec));
            synchronize();
        });
    }},
    {"exec: launch one on each stream", [] {
        measured([exec = instantiate(graph_that_puts(word, 1)), streams = many(blocking)] {
            for (hipStream_t stream : streams) CHECK_HIP(hipGraphLaunch(exec, stream));
            synchronize();
        });
    }},
    {"exec: launch many that have scratch, and trim", [] {
        const auto execs = many([] {
            hipGraph_t graph = new_graph();
            const auto [node, address] = add_allocation(graph, {}, 256 << 10);
            add(hipGraphAddMemFreeNode, graph, {node}, address);
            return instantiate(graph);
        });
        measured([&] {
            for (auto exec : execs) run(exec);
            CHECK_HIP(hipDeviceGraphMemTrim(0));
        });
    }},
    {"exec: update from a graph", [] {
        measured([exec = instantiate(Chain(kernel_node).graph), other = Chain(kernel_node)] {
            update(exec, other.graph);
        });
    }},
    {"exec: set and disable each kernel", [] {
        set_each_in_exec(kernel_node, [](auto exec, auto node) {
            set_kernel(exec, node, increase, word, 2);
            CHECK_HIP(hipGraphNodeSetEnabled(exec, node, 0));
        });
    }},
    {"exec: set each copy", [] {
        set_each_in_exec(copy_node, [](auto exec, auto node) {
            CHECK_HIP(hipGraphExecMemcpyNodeSetParams1D(exec, node, word + 1, word, 4, hipMemcpyDefault));
        });
    }},
    {"exec: set each host node", [] {
        set_each_in_exec(host_node, [](auto exec, auto node) {
            const hipHostNodeParams call = {nothing, word};
            CHECK_HIP(hipGraphExecHostNodeSetParams(exec, node, &call));
        });
    }},
    {"*exec: set each event", [] {
        set_each_in_exec(record_node, [](auto exec, auto node) {
            CHECK_HIP(hipGraphExecEventRecordNodeSetEvent(exec, node, new_event()));
        });
    }},
    {"*exec: set each child", [] {
        set_each_in_exec(child_node, [child = graph_that_puts(word, 2)](auto exec, auto node) {
            CHECK_HIP(hipGraphExecChildGraphNodeSetParams(exec, node, child));
        });
    }},
    {"*check: a launch whose nodes use one allocation", [] {
        hipGraphExec_t exec = instantiate(captured([](hipStream_t stream) {
            int* scratch = static_cast<int*>(from_pool(stream));
            for (int nth = 0; nth < size; ++nth) store<<<1, 1, 0, stream>>>(scratch, 1);
            CHECK_HIP(hipFreeAsync(scratch, stream));
        }));
        measured([=] { CHECK_HIP(hipGraphLaunch(exec, nullptr)); });
    }},
    {"check: a launch whose nodes each have an allocation", [] {
        hipGraphExec_t exec = instantiate(Chain(scratch_nodes).graph);
        measured([=] { CHECK_HIP(hipGraphLaunch(exec, nullptr)); });
    }},
    {"capture: launches, asking for the frontier after each", [] {
        captured([](hipStream_t stream) {
            measure_each([=](int) {
                hipStreamCaptureStatus status;
                const hipGraphNode_t* frontier;
                size_t length;
                launch(stream);
                CHECK_HIP(hipStreamGetCaptureInfo_v2(stream, &status, 0, 0, &frontier, &length));
            });
        });
    }},
    {"*capture: joins from one stream", [] {
        measured([side = blocking()] {
            captured([=](hipStream_t main) {
                follow(side, main);
                for (int nth = 0; nth < size; ++nth) launch(side), follow(main, side);
            });
        });
    }},
    {"*capture: a fork to each stream, and a join", [] {
        measured([sides = many(blocking)] {
            captured([&](hipStream_t main) {
                for (hipStream_t side : sides) follow(side, main), launch(side);
                for (hipStream_t side : sides) follow(main, side);
                launch(main);
            });
        });
    }},
    {"capture: one on each stream at once", [] {
        measured([streams = many(blocking)] {
            for (hipStream_t stream : streams) begin_capture(stream, hipStreamCaptureModeRelaxed);
            for (hipStream_t stream : streams) launch(stream);
            for (hipStream_t stream : streams) CHECK_HIP(hipGraphDestroy(end_capture(stream)));
        });
    }},
    {"device: push and pop contexts", [] {
        measured([] {
            hipCtx_t made;
            const auto contexts = many([&] { return CHECK_HIP(hipCtxCreate(&made, 0, 0)), made; });
            for (int nth = 0; nth < size; ++nth) CHECK_HIP(hipCtxPopCurrent(&made));
            for (hipCtx_t context : contexts) CHECK_HIP(hipCtxDestroy(context));
        });
    }},
    {"device: reset with many of everything", [] {
        many(blocking), many(new_event), many(allocation), many(new_graph);
        measured([] { CHECK_HIP(hipDeviceReset()); });
    }},
};

static double once(void (*run_case)(), int at_size) {
    size = at_size, word = on_device(2);
    // So that loading the kernels is not measured.
    launch(nullptr), synchronize();
    run_case();
    CHECK_HIP(hipGetLastError());
    CHECK_HIP(hipDeviceReset());
    return seconds;
}

static double median(void (*run_case)(), int at_size) {
    double samples[] = {once(run_case, at_size), once(run_case, at_size), once(run_case, at_size)};
    std::sort(std::begin(samples), std::end(samples));
    return samples[1];
}

int main(int argc, char** argv) {
    const bool is_once = argc == 4 && std::string(argv[1]) == "--once";
    int over = 0;
    if (!is_once) std::printf("%-66s %9s %9s %6s\n", "ms, at N =", "1000", "10000", "ratio");
    for (const auto& [name, run_case] : CASES) {
        if (argc > 1 && name.find(argv[argc - 1]) == name.npos) continue;
        if (is_once) {
            once(run_case, std::atoi(argv[2]));
            std::puts(name.c_str());
            continue;
        }
        const double small = median(run_case, 1000), large = median(run_case, 10'000);
        const bool is_over = large > 15 * small;
        std::printf("%-66s %9.2f %9.2f %6.1f%s\n", name.c_str(), small * 1e3, large * 1e3,
                    large / small, is_over ? "  over the limit" : "");
        std::fflush(stdout);
        over += is_over;
    }
    return over > 0;
}
