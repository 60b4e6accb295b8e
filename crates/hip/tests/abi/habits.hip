// What programs that were written for AMD's library count on, beyond HIP's documentation.
#include "common.h"

static void dawdle(void*) { settle(); }

CASE(a_launch_that_reads_back_to_pageable_memory_waits) {
    int *word = on_device(), *in_pinned = pinned(), pageable = 0;
    hipGraph_t graph = new_graph();
    hipGraphNode_t filled = add_put(graph, {add_host(graph, {}, dawdle, nullptr)}, word, 7);
    hipGraphNode_t copied = add_copy(graph, {filled}, &pageable, word);
    hipGraphExec_t exec = instantiate(graph);
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    CHECK_EQ(pageable, 7);

    Gate gate;
    gate.hold(nullptr);
    CHECK_HIP(hipGraphExecMemcpyNodeSetParams1D(exec, copied, in_pinned, word, 4, hipMemcpyDefault));
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    gate.open();
    CHECK_HIP(hipStreamSynchronize(nullptr));
    CHECK_EQ(*in_pinned, 7);
}

CASE(a_fill_inside_an_allocation_waits) {
    int* words = on_device(2);
    CHECK_HIP(hipLaunchHostFunc(nullptr, dawdle, nullptr));
    CHECK_HIP(hipMemset(words + 1, 1, 4));
    CHECK_HIP(hipStreamQuery(nullptr));
}

CASE(the_same_memory_may_be_registered_again) {
    static int words[4];
    CHECK_HIP(hipHostRegister(words, sizeof words, 0));
    CHECK_HIP(hipHostRegister(words, sizeof words, 0));
    CHECK_ERROR(hipHostRegister(words + 1, 4, 0), hipErrorHostMemoryAlreadyRegistered);
    CHECK_HIP(hipHostUnregister(words));
}

CASE(an_event_with_no_record_is_reported_before_one_that_is_pending) {
    Gate gate;
    float millis;
    hipEvent_t pending = new_event();
    gate.hold(nullptr);
    CHECK_HIP(hipEventRecord(pending));
    CHECK_ERROR(hipEventElapsedTime(&millis, new_event(), pending), hipErrorInvalidHandle);
    gate.open();
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(a_copy_onto_itself_and_several_flags_are_refused) {
    int* words = on_device(2);
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add_copy(graph, {}, words, words + 1);
    CHECK_ERROR(hipGraphMemcpyNodeSetParams1D(node, words, words, 4, hipMemcpyDefault),
                hipErrorInvalidValue);
    hipGraphExec_t exec;
    hipGraphInstantiateParams params = {};
    params.flags = hipGraphInstantiateFlagUpload | hipGraphInstantiateFlagUseNodePriority;
    CHECK_ERROR(hipGraphInstantiateWithParams(&exec, graph, &params), hipErrorInvalidValue);
    CHECK_EQ(params.result_out, hipGraphInstantiateError);
}
