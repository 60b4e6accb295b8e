// Variables, modules, shared libraries, and calls from static constructors and destructors.
#include <dlfcn.h>
#include <sys/resource.h>

#include "kernels.h"

static __constant__ int table[4] = {1, 2, 3, 4};
static __device__ int total;
static __managed__ int shared = 40;

static __global__ void add_up() { total = table[0] + table[1] + table[2] + table[3]; }
static __global__ void bump() { ++shared; }

// Around every case.
static struct Bookends {
    Bookends() : word(on_device()), exec(instantiate(chain_of(1, increase, word, 1))) {
        store<<<1, 1, 0, hipStreamPerThread>>>(word, 10);
        bump<<<1, 1>>>();
        run(exec);
    }
    ~Bookends() {
        increase<<<1, 1, 0, hipStreamPerThread>>>(word, 100);
        bump<<<1, 1>>>();
        run(exec, new_stream());
        std::printf("%s", ran ? read(word) == 112 && shared == 42 ? "right" : "wrong" : "");
        CHECK_HIP(hipGraphExecDestroy(exec));
        CHECK_HIP(hipFree(word));
    }

    int* word;
    hipGraphExec_t exec;
    bool ran = false;
} bookends;

CASE(static_constructors_and_destructors_launch) {
    CHECK(read(bookends.word) == 11 && shared == 41);
    bookends.ran = true;
}

CASE(variables_are_copied_by_calls_and_by_nodes) {
    int ten = 10, twenty = 20, sum = 0, other = 0;
    size_t bytes;
    CHECK_HIP(hipGetSymbolSize(&bytes, table));
    CHECK_EQ(bytes, 16);
    CHECK_HIP(hipMemcpyToSymbol(table, &ten, 4, 12));
    CHECK_ERROR(hipMemcpyToSymbol(table, &ten, 4, 13), hipErrorInvalidValue);
    CHECK_ERROR(hipMemcpyToSymbol(table, &ten, 4, SIZE_MAX), hipErrorInvalidValue);
    CHECK_ERROR(hipMemcpyToSymbol(sum, &ten, 4), hipErrorInvalidSymbol);

    hipGraph_t graph = new_graph();
    hipGraphNode_t in = add(hipGraphAddMemcpyNodeToSymbol, graph, {}, table, &ten, 4, 0,
                            hipMemcpyHostToDevice);
    hipGraphNode_t adds = add(hipGraphAddChildGraphNode, graph, {in},
                              captured([](hipStream_t on) { add_up<<<1, 1, 0, on>>>(); }));
    hipGraphNode_t out = add(hipGraphAddMemcpyNodeFromSymbol, graph, {adds}, &sum, &total, 4, 0,
                             hipMemcpyDeviceToHost);
    hipGraphExec_t exec = instantiate(graph);
    run(exec);
    CHECK_EQ(sum, 10 + 2 + 3 + 10);
    CHECK_HIP(hipGraphExecMemcpyNodeSetParamsToSymbol(exec, in, table, &twenty, 4, 4,
                                                      hipMemcpyHostToDevice));
    CHECK_HIP(hipGraphExecMemcpyNodeSetParamsFromSymbol(exec, out, &other, &total, 4, 0,
                                                        hipMemcpyDeviceToHost));
    run(exec);
    CHECK(sum == 25 && other == 10 + 20 + 3 + 10);
}

CASE(every_form_reaches_a_variable) {
    int *value = pinned(), *seen = pinned();
    const auto in = hipMemcpyHostToDevice, out = hipMemcpyDeviceToHost;
    hipGraph_t graph = new_graph();
    hipGraphNode_t writes = add_copy(graph, {}, on_device(), value),
                   reads = add_copy(graph, {writes}, seen, on_device());
    const void* symbol = &total;
    for (*value = 1; *value <= 4; ++*value) {
        if (*value == 1) {
            CHECK_HIP(hipMemcpyToSymbolAsync(total, value, 4, 0, in));
            CHECK_HIP(hipMemcpyFromSymbolAsync(seen, total, 4, 0, out));
        } else if (*value == 2) {
            CHECK_HIP(hipMemcpyToSymbol_spt(symbol, value, 4, 0, in));
            CHECK_HIP(hipMemcpyFromSymbol_spt(seen, symbol, 4, 0, out));
        } else if (*value == 3) {
            CHECK_HIP(hipMemcpyToSymbolAsync_spt(symbol, value, 4, 0, in, nullptr));
            CHECK_HIP(hipMemcpyFromSymbolAsync_spt(seen, symbol, 4, 0, out, nullptr));
        } else {
            CHECK_HIP(hipGraphMemcpyNodeSetParamsToSymbol(writes, symbol, value, 4, 0, in));
            CHECK_HIP(hipGraphMemcpyNodeSetParamsFromSymbol(reads, seen, symbol, 4, 0, out));
            run(instantiate(graph));
        }
        CHECK_EQ(read(seen), *value);
    }
}

CASE(both_sides_see_a_managed_variable) {
    int value = 0;
    shared = 7;
    bump<<<1, 1>>>();
    increase<<<1, 1>>>(&shared, 10);
    CHECK_HIP(hipMemcpyFromSymbol(&value, shared, 4));
    CHECK(value == 18 && shared == 18);
    hipPointerAttribute_t attributes;
    CHECK_HIP(hipPointerGetAttributes(&attributes, &shared));
    CHECK(attributes.isManaged);
}

static hipModule_t load_module() {
    hipModule_t module;
    CHECK_HIP(hipModuleLoad(&module, std::getenv("MODULE")));
    return module;
}

static hipFunction_t function_of(hipModule_t module) {
    hipFunction_t function;
    CHECK_HIP(hipModuleGetFunction(&function, module, "accumulate"));
    return function;
}

static hipError_t accumulate(hipFunction_t function, int* seen, char by, hipStream_t stream) {
    void* arguments[] = {&seen, &by};
    return hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

CASE(each_load_of_a_module_has_its_own_variables) {
    int* seen = on_device();
    hipModule_t first = load_module(), second = load_module();
    CHECK_HIP(accumulate(function_of(first), seen, 1, nullptr));
    struct {
        int* seen;
        char by;
    } packed = {seen, 2};
    size_t bytes = sizeof packed;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     HIP_LAUNCH_PARAM_END};
    CHECK_HIP(hipModuleLaunchKernel(function_of(second), 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
    CHECK_EQ(read(seen), 102);
    hipDeviceptr_t address;
    CHECK_HIP(hipModuleGetGlobal(&address, &bytes, first, "total"));
    CHECK(read(address) == 101 && bytes == 4);

    hipFunction_t function;
    CHECK_ERROR(hipModuleGetFunction(&function, first, "absent"), hipErrorNotFound);
    CHECK_ERROR(hipModuleGetGlobal(&address, &bytes, first, "absent"), hipErrorNotFound);
    CHECK_ERROR(hipModuleLoad(&first, "no such file"), hipErrorFileNotFound);
    CHECK_ERROR(hipModuleLoadData(&first, "This is long enough, but not a code object at all."),
                hipErrorInvalidImage);
}

CASE(launches_and_graphs_keep_an_unloaded_modules_code) {
    int* seen = on_device();
    hipModule_t module = load_module();
    hipFunction_t function = function_of(module);
    hipGraph_t graph =
        captured([=](hipStream_t on) { CHECK_HIP(accumulate(function, seen, 1, on)); });
    Gate gate;
    gate.hold(nullptr);
    CHECK_HIP(accumulate(function, seen, 2, nullptr));
    CHECK_HIP(hipModuleUnload(module));
    CHECK_ERROR(accumulate(function, seen, 4, nullptr), hipErrorInvalidHandle);
    gate.open();
    run(instantiate(graph));
    CHECK_EQ(read(seen), 103);
}

CASE(a_copy_in_flight_keeps_an_unloaded_modules_variable) {
    int* seen = pinned();
    hipModule_t module = load_module();
    hipDeviceptr_t address;
    CHECK_HIP(hipModuleGetGlobal(&address, nullptr, module, "total"));
    Gate gate;
    gate.hold(nullptr);
    copy(seen, address, nullptr);
    CHECK_HIP(hipModuleUnload(module));
    gate.open();
    CHECK_EQ(read(seen), 100);
}

struct Library {
    Library() { CHECK(handle != nullptr); }
    ~Library() { CHECK_EQ(dlclose(handle), 0); }

    template <typename... Args> void call(const char* name, Args... args) {
        CHECK_HIP(reinterpret_cast<hipError_t (*)(Args...)>(dlsym(handle, name))(args...));
    }

    void* handle = dlopen(std::getenv("LIBRARY"), RTLD_NOW);
};

CASE(a_library_is_opened_afresh_each_time) {
    int* seen = on_device();
    for (char by = 1; by <= 5; ++by) {
        Library().call("launch_accumulate", seen, by, hipStream_t());
        CHECK(dlopen(std::getenv("LIBRARY"), RTLD_NOW | RTLD_NOLOAD) == nullptr);
        CHECK_EQ(read(seen), 100 + by);
    }
}

CASE(a_copy_in_flight_keeps_a_closed_librarys_variable) {
    int* seen = pinned();
    Gate gate;
    gate.hold(nullptr);
    Library().call("copy_total", seen, hipStream_t());
    const Library again;
    gate.open();
    CHECK_EQ(read(seen), 100);
}

CASE(modules_hold_no_file_descriptors) {
    const rlimit few = {32, 32};
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    int* seen = on_device();
    for (char by = 0; by < 64; ++by) {
        CHECK_HIP(accumulate(function_of(load_module()), seen, by, nullptr));
        CHECK_EQ(read(seen), 100 + by);
    }
}

CASE(a_module_may_have_no_kernels) {
    hipModule_t module;
    hipFunction_t function;
    CHECK_HIP(hipModuleLoad(&module, getenv("EMPTY")));
    CHECK_ERROR(hipModuleGetFunction(&function, module, "any"), hipErrorNotFound);
    CHECK_HIP(hipModuleUnload(module));
}
