// What programs that were written for AMD's library count on, beyond HIP's documentation.
#include <sys/mman.h>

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

CASE(registered_memory_may_be_named_by_its_device_address) {
    // Shared, so that the simulated driver can give these pages a second address.
    const size_t bytes = 4096;
    auto words = static_cast<int*>(
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    int *mapped, *word = on_device(), seen = 0;
    hipPointerAttribute_t attributes;
    CHECK_HIP(hipHostRegister(words, bytes, hipHostRegisterMapped));
    CHECK_HIP(hipHostGetDevicePointer(reinterpret_cast<void**>(&mapped), words, 0));
    put(mapped + 1, 5, nullptr);
    copy(word, mapped + 1, nullptr);
    copy(mapped + 2, word, nullptr);
    CHECK_HIP(hipStreamWriteValue32(nullptr, mapped + 3, 6, 0));
    CHECK_HIP(hipStreamWaitValue32(nullptr, mapped + 3, 6, hipStreamWaitValueEq));
    CHECK_HIP(hipMemcpy(&seen, mapped + 3, 4, hipMemcpyDeviceToHost));
    CHECK(words[0] == 0 && words[1] == 5 && words[2] == 5 && seen == 6);
    CHECK_HIP(hipPointerGetAttributes(&attributes, mapped + 1));
    CHECK(attributes.hostPointer == words + 1 && attributes.devicePointer == mapped + 1);
    CHECK_ERROR(hipMemset(mapped + 1, 0, bytes), hipErrorInvalidValue);
    CHECK_HIP(hipHostUnregister(words));
    CHECK_ERROR(hipMemset(mapped, 0, 4), hipErrorInvalidValue);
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
    // Programs leave the rest of the struct as they found it.
    params.flags = hipGraphInstantiateFlagUpload, params.uploadStream = hipStream_t(&params);
    CHECK_ERROR(hipGraphInstantiateWithParams(nullptr, graph, &params), hipErrorInvalidValue);
}
