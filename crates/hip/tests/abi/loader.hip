// One thread is in a library's constructor, and so holds the loader's lock, while another enters
// the loader through HIP. The constructor then calls HIP too.
#include <dlfcn.h>

#include <functional>

#include "kernels.h"

static std::function<void()> in_constructor;

// The constructor of hook.c calls this.
extern "C" __attribute__((visibility("default"))) void constructor_hook() { in_constructor(); }

static void race(std::function<void()> outside, std::function<void()> inside) {
    std::atomic<bool> is_inside{false};
    in_constructor = [&] { is_inside = true, settle(), settle(), inside(); };
    pthread_t loader = start_thread([] { CHECK(dlopen(std::getenv("HOOK"), RTLD_NOW)); });
    await([&] { return is_inside.load(); });
    outside();
    join(loader);
}

static void launch() {
    int* word = on_device();
    store<<<1, 1>>>(word, 7);
    CHECK_EQ(read(word), 7);
}

CASE(the_first_call_races_a_constructor) { race(launch, launch); }

CASE(the_first_launch_races_a_constructor) {
    CHECK_HIP(hipFree(nullptr));
    race(launch, launch);
}

CASE(a_reset_races_a_constructor) {
    launch();
    race([] { CHECK_HIP(hipDeviceReset()); }, [] {
        hipFuncAttributes attributes;
        CHECK_HIP(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(store)));
    });
}

CASE(a_modules_last_launch_ends_during_a_constructor) {
    hipModule_t module;
    hipFunction_t function;
    int* seen = on_device();
    char by = 1;
    void* arguments[] = {&seen, &by};
    Gate gate;
    CHECK_HIP(hipModuleLoad(&module, std::getenv("MODULE")));
    CHECK_HIP(hipModuleGetFunction(&function, module, "accumulate"));
    gate.hold(nullptr);
    CHECK_HIP(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    gate.hold(nullptr);
    CHECK_HIP(hipModuleUnload(module));
    race([&] { gate.open(); }, [&] { CHECK_EQ(read(seen), 101); });
}
