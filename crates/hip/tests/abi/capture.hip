// Stream capture: its modes, forks and joins, and what spoils it.
#include "common.h"

static hipStreamCaptureStatus status_of(hipStream_t stream) {
    hipStreamCaptureStatus status;
    CHECK_HIP(hipStreamIsCapturing(stream, &status));
    return status;
}

// Ends a capture that must fail, and checks that the stream works again.
static void expect_no_graph(hipStream_t stream, hipError_t error) {
    hipGraph_t graph = new_graph();
    CHECK_ERROR(hipStreamEndCapture(stream, &graph), error);
    CHECK(graph == nullptr);
    CHECK_EQ(status_of(stream), hipStreamCaptureStatusNone);
    Counter calls{0};
    CHECK_HIP(hipLaunchHostFunc(stream, count, &calls));
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_EQ(calls.load(), 1);
}

CASE(nothing_runs_before_the_launch) {
    int *word = on_device(), *seen = pinned();
    Counter calls{0};
    hipGraphExec_t exec = instantiate(captured([&](hipStream_t stream) {
        put(word, 7, stream);
        copy(seen, word, stream);
        CHECK_HIP(hipLaunchHostFunc(stream, count, &calls));
    }));
    CHECK_HIP(hipGraphUpload(exec, nullptr));
    CHECK_HIP(hipDeviceSynchronize());
    CHECK(read(word) == 0 && *seen == 0 && calls == 0);
    run(exec);
    CHECK(read(word) == 7 && *seen == 7 && calls == 1);
}

CASE(the_modes_say_whose_calls_spoil_a_capture) {
    const auto global = hipStreamCaptureModeGlobal, local = hipStreamCaptureModeThreadLocal,
               relaxed = hipStreamCaptureModeRelaxed;
    hipStream_t stream = new_stream();
    for (const auto mode : {global, local, relaxed}) {
        for (const auto callers_mode : {global, local, relaxed}) {
            for (const bool is_own_thread : {true, false}) {
                const bool spoils = is_own_thread ? mode != relaxed && callers_mode != relaxed
                                                  : mode == global && callers_mode == global;
                const auto allocate = [&] {
                    hipStreamCaptureMode exchanged = callers_mode;
                    void* memory;
                    CHECK_HIP(hipThreadExchangeStreamCaptureMode(&exchanged));
                    CHECK_EQ(exchanged, global);
                    CHECK_ERROR(hipMalloc(&memory, 4),
                                spoils ? hipErrorStreamCaptureUnsupported : hipSuccess);
                    CHECK_HIP(hipThreadExchangeStreamCaptureMode(&exchanged));
                };
                begin_capture(stream, mode);
                is_own_thread ? allocate() : join(start_thread(allocate));
                spoils ? expect_no_graph(stream, hipErrorStreamCaptureInvalidated)
                       : void(end_capture(stream));
            }
        }
    }
}

CASE(only_a_relaxed_capture_ends_on_another_thread) {
    hipStream_t stream = new_stream();
    begin_capture(stream, hipStreamCaptureModeThreadLocal);
    join(start_thread([=] {
        hipGraph_t graph;
        CHECK_ERROR(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureWrongThread);
    }));
    end_capture(stream);
    begin_capture(stream, hipStreamCaptureModeRelaxed);
    join(start_thread([=] { end_capture(stream); }));
    CHECK_EQ(status_of(stream), hipStreamCaptureStatusNone);
}

CASE(a_fork_and_a_join_make_a_diamond) {
    int* words = on_device(4);
    hipStream_t side = new_stream();
    hipGraph_t graph = captured([=](hipStream_t stream) {
        put(words, 7, stream);
        follow(side, stream);
        CHECK_EQ(status_of(side), hipStreamCaptureStatusActive);
        copy(words + 1, words, stream);
        copy(words + 2, words, side);
        follow(stream, side);
        copy(words + 3, words + 2, stream);
    });
    CHECK_EQ(status_of(side), hipStreamCaptureStatusNone);
    CHECK_EQ(nodes_of(graph).size(), 4);
    CHECK_EQ(edge_count(graph), 4);
    run(instantiate(graph));
    CHECK(read(words + 1) == 7 && read(words + 3) == 7);
}

CASE(threads_add_branches_to_one_capture) {
    int* words = on_device(4);
    hipGraph_t graph = captured([=](hipStream_t stream) {
        hipEvent_t fork = new_event();
        CHECK_HIP(hipEventRecord(fork, stream));
        on_threads(4, [=](int nth) {
            hipStream_t side = new_stream();
            CHECK_HIP(hipStreamWaitEvent(side, fork, 0));
            for (int value = 1; value <= 50; ++value) put(words + nth, value, side);
            follow(stream, side);
        });
    });
    CHECK_EQ(edge_count(graph), 4 * 49);
    run(instantiate(graph));
    for (int nth = 0; nth < 4; ++nth) CHECK_EQ(read(words + nth), 50);
}

CASE(a_branch_must_be_joined) {
    int* word = on_device();
    for (bool is_destroyed : {false, true}) {
        hipStream_t stream = new_stream(), side = new_stream();
        hipGraph_t graph;
        begin_capture(stream);
        follow(side, stream);
        put(word, 7, side);
        CHECK_ERROR(hipStreamEndCapture(side, &graph), hipErrorStreamCaptureUnmatched);
        if (is_destroyed) CHECK_HIP(hipStreamDestroy(side));
        expect_no_graph(stream, hipErrorStreamCaptureUnjoined);
    }
    CHECK_EQ(read(word), 0);
}

CASE(two_captures_cannot_merge) {
    hipStream_t first = new_stream(), second = new_stream();
    hipEvent_t event = new_event();
    begin_capture(first);
    CHECK_ERROR(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal), hipErrorIllegalState);
    begin_capture(second, hipStreamCaptureModeRelaxed);
    CHECK_HIP(hipEventRecord(event, first));
    CHECK_ERROR(hipStreamWaitEvent(second, event, 0), hipErrorStreamCaptureMerge);
    expect_no_graph(first, hipErrorStreamCaptureInvalidated);
    expect_no_graph(second, hipErrorStreamCaptureInvalidated);
}

CASE(waiting_or_using_the_null_stream_spoils_a_capture) {
    static int* word = on_device();
    static hipStream_t stream = new_stream();
    static hipEvent_t event = new_event();
    const struct {
        hipError_t (*call)();
        hipError_t error;
    } rows[] = {
        {[] { return hipStreamSynchronize(stream); }, hipErrorStreamCaptureUnsupported},
        {[] { return hipStreamQuery(stream); }, hipErrorStreamCaptureUnsupported},
        {[] { return hipDeviceSynchronize(); }, hipErrorStreamCaptureUnsupported},
        {[] { return hipFree(word); }, hipErrorStreamCaptureUnsupported},
        {[] { return hipEventQuery(event); }, hipErrorCapturedEvent},
        {[] { return hipMemset(word, 1, 4); }, hipErrorStreamCaptureImplicit},
    };
    for (const auto& row : rows) {
        begin_capture(stream);
        CHECK_HIP(hipEventRecord(event, stream));
        CHECK_ERROR(row.call(), row.error);
        CHECK_EQ(status_of(stream), hipStreamCaptureStatusInvalidated);
        CHECK_ERROR(hipMemsetAsync(word, 1, 4, stream), hipErrorStreamCaptureInvalidated);
        expect_no_graph(stream, hipErrorStreamCaptureInvalidated);
    }
    CHECK_EQ(read(word), 0);
}

CASE(destroying_its_stream_ends_a_capture) {
    hipStream_t stream = new_stream(), side = new_stream();
    begin_capture(stream);
    follow(side, stream);
    CHECK_HIP(hipStreamDestroy(stream));
    CHECK_EQ(status_of(side), hipStreamCaptureStatusNone);
    CHECK_HIP(hipDeviceSynchronize());
}

CASE(a_capture_adds_to_a_given_graph) {
    int* words = on_device(2);
    hipStream_t stream = new_stream();
    hipGraph_t graph = new_graph();
    hipGraphNode_t first = add_put(graph, {}, words, 7);
    CHECK_HIP(hipStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1,
                                           hipStreamCaptureModeGlobal));
    copy(words + 1, words, stream);
    CHECK_ERROR(hipGraphDestroy(graph), hipErrorIllegalState);
    CHECK(end_capture(stream) == graph);
    CHECK_EQ(edge_count(graph), 1);
    run(instantiate(graph));
    CHECK_EQ(read(words + 1), 7);
}

// Adds a node by hand to the graph under capture, and makes the stream follow it.
template <typename F> static void splice(hipStream_t stream, F add_node) {
    hipStreamCaptureStatus status;
    hipGraph_t graph;
    const hipGraphNode_t* after;
    size_t length;
    CHECK_HIP(hipStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, &after, &length));
    hipGraphNode_t node = add_node(graph, Nodes(after, after + length));
    CHECK_HIP(
        hipStreamUpdateCaptureDependencies(stream, &node, 1, hipStreamSetCaptureDependencies));
}

CASE(a_free_node_joins_a_graph_under_capture) {
    int* seen = on_device();
    hipGraph_t graph = captured([=](hipStream_t stream) {
        int* scratch;
        CHECK_HIP(hipMallocAsync(&scratch, 4, stream));
        put(scratch, 7, stream);
        copy(seen, scratch, stream);
        splice(stream, [=](hipGraph_t graph, const Nodes& after) {
            return add(hipGraphAddMemFreeNode, graph, after, scratch);
        });
    });
    CHECK_EQ(edge_count(graph), 3);
    hipGraphExec_t exec = instantiate(graph);
    run(exec);
    run(exec);
    CHECK_EQ(read(seen), 7);
}

CASE(a_capture_goes_on_after_its_last_node_is_destroyed) {
    int* words = on_device(2);
    run(instantiate(captured([=](hipStream_t stream) {
        hipGraphNode_t last;
        splice(stream, [&](hipGraph_t graph, const Nodes& after) {
            return last = add_put(graph, after, words, 1);
        });
        CHECK_HIP(hipGraphDestroyNode(last));
        put(words + 1, 2, stream);
    })));
    CHECK(read(words) == 0 && read(words + 1) == 2);
}

CASE(captured_work_of_no_bytes_adds_no_node) {
    int* words = on_device(2);
    CHECK(nodes_of(captured([=](hipStream_t stream) {
              CHECK_HIP(hipMemsetAsync(words, 1, 0, stream));
              CHECK_HIP(hipMemset2DAsync(words, 4, 1, 4, 0, stream));
              CHECK_HIP(hipMemcpyAsync(words, words + 1, 0, hipMemcpyDeviceToDevice, stream));
          })).empty());
}

CASE(a_captured_copy_reads_its_source_at_each_launch) {
    int *word = on_device(), source = 1;
    hipGraphExec_t exec =
        instantiate(captured([&](hipStream_t stream) { copy(word, &source, stream); }));
    for (source = 2; source < 5; ++source) {
        run(exec);
        CHECK_EQ(read(word), source);
    }
}
