/* aqlgraph's additions to HIP: control-flow nodes, and errors in words. AMD's library lacks them.
 *
 * A condition or selector is an `unsigned` in device, pinned or managed memory. It is read when the
 * node is reached, so an earlier node may compute it. Bodies are copied when the node is added.
 * The new node runs after the `count` nodes at `deps`. */
#pragma once

#include "hip_runtime_api.h"

__AQLGRAPH_BEGIN_C

/* Runs `body` if the condition is not zero, and else `otherwise`, which may be null. */
hipError_t aqlgraphAddIfNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* deps,
                             size_t count, const unsigned* condition, hipGraph_t body,
                             hipGraph_t otherwise);

/* Runs `body` for as long as the condition, read before each pass, is not zero. */
hipError_t aqlgraphAddWhileNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* deps,
                                size_t count, const unsigned* condition, hipGraph_t body);

/* Runs cases[*selector], or nothing if the selector is `caseCount` or more. */
hipError_t aqlgraphAddSwitchNode(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* deps,
                                 size_t count, const unsigned* selector, const hipGraph_t* cases,
                                 size_t caseCount);

/* The cause of this thread's last error. The text is valid until the thread's next HIP call. */
const char* aqlgraphGetLastErrorMessage(void);

__AQLGRAPH_END_C
