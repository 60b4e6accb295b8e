/* HIP from C: it captures a fill and a copy, and prints what the copy brought. */
#include <hip/aqlgraph_ext.h>
#include <stdio.h>

int main(void) {
    void* word;
    int seen = 0;
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t exec;
    if (hipMalloc(&word, sizeof seen) || hipStreamCreate(&stream) ||
        hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) ||
        hipMemsetD32Async(word, 42, 1, stream) ||
        hipMemcpyAsync(&seen, word, sizeof seen, hipMemcpyDeviceToHost, stream) ||
        hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&exec, graph, NULL, NULL, 0) ||
        hipGraphLaunch(exec, stream) || hipStreamSynchronize(stream)) {
        fprintf(stderr, "%s\n", aqlgraphGetLastErrorMessage());
        return 1;
    }
    printf("%d\n", seen);
    return 0;
}
