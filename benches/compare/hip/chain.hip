// A chain of empty kernels through HIP's C ABI, for the `hip` section to load.
#include <hip/hip_runtime.h>

namespace {

__global__ void empty() {}
__global__ void count(unsigned* launches) { ++*launches; }

struct Chain {
    hipStream_t stream;
    hipGraphExec_t exec;
    unsigned* launches;
};

}  // namespace

extern "C" {

// The last kernel counts launches. Errors show in that count.
Chain* chain_new(unsigned nodes) {
    auto* chain = new Chain();
    hipGraph_t graph;
    if (hipStreamCreate(&chain->stream) || hipHostMalloc(&chain->launches, sizeof(unsigned)) ||
        hipStreamBeginCapture(chain->stream, hipStreamCaptureModeGlobal)) {
        return nullptr;
    }
    *chain->launches = 0;
    for (unsigned node = 1; node < nodes; ++node) empty<<<1, 1, 0, chain->stream>>>();
    count<<<1, 1, 0, chain->stream>>>(chain->launches);
    if (hipGetLastError() || hipStreamEndCapture(chain->stream, &graph) ||
        hipGraphInstantiateWithFlags(&chain->exec, graph, 0) || hipGraphDestroy(graph)) {
        return nullptr;
    }
    return chain;
}

hipError_t chain_launch(Chain* chain) {
    hipError_t status = hipGraphLaunch(chain->exec, chain->stream);
    return status ? status : hipStreamSynchronize(chain->stream);
}

unsigned chain_launches(Chain* chain) { return *chain->launches; }
}
