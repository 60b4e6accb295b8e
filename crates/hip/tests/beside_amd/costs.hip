// What streams put in a GPU's queues. Each case marks its part of the simulated driver's packet log.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include "check.h"

namespace {

__global__ void nothing(int) {}

template <typename... Arguments> void control(const char* name, Arguments... arguments) {
    reinterpret_cast<void (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

struct Scene {
    Scene() {
        for (hipStream_t* stream : {&first, &second}) {
            CHECK_HIP(hipStreamCreateWithFlags(stream, hipStreamNonBlocking));
            launch(*stream);
        }
        CHECK_HIP(hipEventCreate(&event));
        CHECK_HIP(hipDeviceSynchronize());
    }

    static void launch(hipStream_t stream) { nothing<<<1, 1, 0, stream>>>(0); }

    // The GPU stands still during `submit`, so that no wait can be left out.
    template <typename Submit> void count(hipStream_t awaited, Submit submit) {
        control("mock_kfd_drain");
        control("mock_kfd_mark", "begin");
        control("mock_kfd_pause", 1);
        submit();
        control("mock_kfd_pause", 0);
        CHECK_HIP(hipStreamSynchronize(awaited));
        control("mock_kfd_drain");
        control("mock_kfd_mark", "end");
    }

    hipStream_t first, second;
    hipEvent_t event;
};

} // namespace

CASE(plain_launches) {
    Scene scene;
    scene.count(scene.first, [&] {
        for (int nth = 0; nth < 100; nth++) scene.launch(scene.first);
    });
}

CASE(record_between_launches) {
    Scene scene;
    scene.count(scene.first, [&] {
        scene.launch(scene.first);
        CHECK_HIP(hipEventRecord(scene.event, scene.first));
        scene.launch(scene.first);
    });
}

CASE(wait_between_streams) {
    Scene scene;
    scene.count(scene.second, [&] {
        scene.launch(scene.first);
        CHECK_HIP(hipEventRecord(scene.event, scene.first));
        CHECK_HIP(hipStreamWaitEvent(scene.second, scene.event, 0));
        scene.launch(scene.second);
    });
}

CASE(graph_launches) {
    Scene scene;
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipStreamBeginCapture(scene.first, hipStreamCaptureModeGlobal));
    scene.launch(scene.first);
    CHECK_HIP(hipStreamEndCapture(scene.first, &graph));
    CHECK_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    // The first launch also sets the exec up, and is closed.
    CHECK_HIP(hipGraphLaunch(exec, scene.first));
    CHECK_HIP(hipStreamSynchronize(scene.first));
    scene.count(scene.first, [&] {
        for (int nth = 0; nth < 10; nth++) CHECK_HIP(hipGraphLaunch(exec, scene.first));
    });
}

CASE(pinned_copy) {
    Scene scene;
    void *device, *pinned;
    CHECK_HIP(hipMalloc(&device, 1 << 20));
    CHECK_HIP(hipHostMalloc(&pinned, 1 << 20, 0));
    auto copy = [&] {
        scene.launch(scene.first);
        CHECK_HIP(hipMemcpyAsync(device, pinned, 1 << 20, hipMemcpyDefault, scene.first));
        scene.launch(scene.first);
    };
    // ROCr makes its copy engine's queue at the first use.
    copy();
    CHECK_HIP(hipDeviceSynchronize());
    scene.count(scene.first, copy);
}
