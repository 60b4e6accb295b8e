// What the tests of kernels on the CPU share.
#pragma once

#include "check.h"

#include <hip/hip_runtime.h>

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <vector>

// The descriptor, as crates/hipcc/src/cpu/descriptor.rs gives it.
enum Schedule : uint32_t { CALLS, LOOPS, FIBERS, WAVES };

struct ParamInfo {
    uint32_t offset, size, is_pointer;
};

struct KernelInfo {
    const char* name;
    const void* entry;
    const ParamInfo* params;
    uint32_t param_count, shared_bytes, private_bytes, max_items;
    Schedule schedule;
    uint32_t reserved;
};

struct ModuleInfo {
    uint32_t version, kernel_count, variable_count, reserved;
    const KernelInfo* kernels;
    const void* variables;
    const char* cpu_features;
};

// Of an `extern "C"` kernel that has been launched.
inline const KernelInfo& described(const std::string& name) {
    std::vector<std::string> paths;
    auto collect = [](dl_phdr_info* object, size_t, void* paths) {
        return static_cast<std::vector<std::string>*>(paths)->push_back(object->dlpi_name), 0;
    };
    dl_iterate_phdr(collect, &paths);
    for (const std::string& path : paths) {
        void* object = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
        auto module = object ? static_cast<ModuleInfo*>(dlsym(object, "aqlgraph_module")) : nullptr;
        for (uint32_t at = 0; module && at < module->kernel_count; at++) {
            if (module->kernels[at].name == name) return module->kernels[at];
        }
    }
    check::fail(__FILE__, __LINE__, "no loaded kernel is named " + name);
}

#define KERNEL extern "C" __global__ void

// Waits for the kernel, and checks that the test has tried the way of running it that it is about.
#define FINISH(kernel, expected)                                                                   \
    (CHECK_HIP(hipGetLastError()), CHECK_HIP(hipDeviceSynchronize()),                              \
     CHECK_EQ(described(#kernel).schedule, expected))

template <typename T, typename Make> T* filled(size_t count, Make make) {
    T* values = nullptr;
    CHECK_HIP(hipMallocManaged(&values, count * sizeof(T)));
    for (size_t at = 0; at < count; at++) values[at] = make(at);
    return values;
}

template <typename T> T* zeros(size_t count) {
    return filled<T>(count, [](size_t) { return T(); });
}

template <typename T> T* counting(size_t count) {
    return filled<T>(count, [](size_t at) { return T(at); });
}
