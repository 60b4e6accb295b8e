/* Adds a fill node with the struct that the library's major version takes, and runs it. */
#include <hip/hip_runtime_api.h>
#include <stdio.h>

int main(void) {
    int version, *word;
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t exec;
    if (hipRuntimeGetVersion(&version) || hipHostMalloc((void**)&word, 4, 0)) return 1;
    const int major = version / 10000000;
    const HIP_MEMSET_NODE_PARAMS six = {word, 0, 42, 4, 1, 1};
    const hipMemsetParams seven = {word, 4, 1, 0, 42, 1};
    const void* fill = major == 6 ? (const void*)&six : (const void*)&seven;
    if (hipGraphCreate(&graph, 0) || hipDrvGraphAddMemsetNode(&node, graph, 0, 0, fill, 0) ||
        hipGraphInstantiateWithFlags(&exec, graph, 0) ||
        hipDrvGraphExecMemsetNodeSetParams(exec, node, fill, 0) || hipGraphLaunch(exec, 0) ||
        hipDeviceSynchronize()) {
        return 2;
    }
    return printf("%d %d\n", major, *word) < 0;
}
