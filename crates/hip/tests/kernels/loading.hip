// Modules that come and go. FIRST and SECOND name two builds of module.hip.
#include "kernels.h"

#include <hip/hip_ext.h>

#include <filesystem>

static hipModule_t load(const char* variable) {
    hipModule_t module;
    CHECK_HIP(hipModuleLoad(&module, std::getenv(variable)));
    return module;
}

static void launch(hipModule_t module, const char* name, dim3 items, dim3 group, int* out,
                   int width) {
    hipFunction_t function;
    CHECK_HIP(hipModuleGetFunction(&function, module, name));
    void* arguments[] = {&out, &width};
    CHECK_HIP(hipExtModuleLaunchKernel(function, items.x, items.y, 1, group.x, group.y, 1, 0,
                                       nullptr, arguments, nullptr));
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(modules_leave_no_files_and_no_stale_kernels) {
    auto open_files = [] {
        return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    };
    int* out = zeros<int>(1);
    auto before = open_files();
    for (int round = 0; round < 40; round++) {
        hipModule_t module = load(round % 2 ? "SECOND" : "FIRST");
        launch(module, "answer", 1, 1, out, 0);
        CHECK_EQ(*out, 1 + round % 2);
        // This keeps the code loaded under a name whose file is about to be closed.
        if (round == 20) described("answer");
        CHECK_HIP(hipModuleUnload(module));
    }
    CHECK(open_files() <= before + 1);
}

CASE(the_last_workgroups_may_be_cut_short) {
    hipModule_t module = load("FIRST");
    const int width = 24, height = 8;
    for (const char* name : {"mark", "count_at_barrier", "count_in_wave"}) {
        int* out = zeros<int>(width * height);
        launch(module, name, {19, 7}, {8, 4}, out, width);
        for (int i = 0; i < width * height; i++) {
            int x = i % width, y = i / width, items = (x < 16 ? 8 : 3) * (y < 4 ? 4 : 3);
            CHECK_EQ(out[i], x >= 19 || y >= 7 ? 0 : name[0] == 'm' ? 1 : items);
        }
    }
}
