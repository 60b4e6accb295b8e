// Graphs without kernels: their structure, control flow, and updates.
#include "common.h"

CASE(an_empty_graph_keeps_the_streams_order) {
    int *word = on_device(), *seen = pinned();
    hipGraphExec_t exec = instantiate(new_graph());
    hipStream_t stream = new_stream();
    put(word, 7, stream);
    CHECK_HIP(hipGraphLaunch(exec, stream));
    copy(seen, word, stream);
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_EQ(*seen, 7);
}

CASE(a_graph_may_end_in_any_node) {
    int* word = on_device();
    Counter calls{0};
    for (int kind = 0; kind < 5; ++kind) {
        hipGraph_t graph = graph_that_puts(word, kind + 1);
        const Nodes first = nodes_of(graph);
        hipGraphNode_t last = kind == 0   ? add_put(graph, first, word, 9)
                              : kind == 1 ? add(hipGraphAddEmptyNode, graph, first)
                              : kind == 2 ? add_host(graph, first, count, &calls)
                              : kind == 3
                                  ? add(hipGraphAddEventRecordNode, graph, first, new_event())
                                  : add(hipGraphAddChildGraphNode, graph, first, new_graph());
        hipGraphExec_t exec = instantiate(graph);
        CHECK_ERROR(hipGraphNodeSetEnabled(exec, last, 0),
                    kind ? hipErrorInvalidValue : hipSuccess);
        run(exec);
        CHECK_EQ(read(word), kind + 1);
    }
    CHECK_EQ(calls.load(), 1);
}

CASE(bad_edges_change_nothing) {
    hipGraph_t graph = new_graph();
    hipGraphNode_t a = add(hipGraphAddEmptyNode, graph, {}),
                   b = add(hipGraphAddEmptyNode, graph, {}),
                   foreign = add(hipGraphAddEmptyNode, new_graph(), {}), node;
    const hipGraphNode_t from[] = {a, a}, twice[] = {b, b}, strays[] = {b, foreign},
                         loop[] = {b, a};
    for (const hipGraphNode_t* to : {twice, strays, loop}) {
        CHECK_ERROR(hipGraphAddDependencies(graph, from, to, 2), hipErrorInvalidValue);
    }
    CHECK_ERROR(hipGraphAddEmptyNode(&node, graph, strays, 2), hipErrorInvalidValue);
    CHECK_ERROR(hipGraphAddEmptyNode(&node, graph, from, SIZE_MAX), hipErrorInvalidValue);
    CHECK(edge_count(graph) == 0 && nodes_of(graph).size() == 2);

    hipGraphExec_t exec;
    CHECK_HIP(hipGraphAddDependencies(graph, &a, &b, 1));
    CHECK_HIP(hipGraphAddDependencies(graph, &b, &a, 1));
    CHECK_ERROR(hipGraphInstantiateWithFlags(&exec, graph, 0), hipErrorInvalidValue);
    CHECK(message_has("cycle"));
    CHECK_HIP(hipGraphRemoveDependencies(graph, &b, &a, 1));
    run(instantiate(graph));
}

CASE(graphs_nest_up_to_the_limit) {
    int* word = on_device();
    hipGraph_t graph = graph_that_puts(word, 7);
    for (int depth = 0; depth < 64; ++depth) {
        hipGraph_t parent = new_graph();
        add(hipGraphAddChildGraphNode, parent, {}, graph);
        graph = parent;
    }
    hipGraphNode_t node;
    CHECK_ERROR(hipGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, graph),
                hipErrorInvalidValue);
    CHECK(message_has("64"));
    run(instantiate(graph));
    CHECK_EQ(read(word), 7);
}

CASE(event_nodes_order_graphs_on_two_streams) {
    int *word = on_device(), *seen = pinned();
    hipEvent_t event = new_event(), unused = new_event();
    hipGraph_t writer = graph_that_puts(word, 7), reader = new_graph();
    hipGraphNode_t record = add(hipGraphAddEventRecordNode, writer, nodes_of(writer), unused),
                   wait = add(hipGraphAddEventWaitNode, reader, {}, new_event());
    add_copy(reader, {wait}, seen, word);
    hipGraphExec_t writes = instantiate(writer), reads = instantiate(reader);
    CHECK_HIP(hipGraphExecEventRecordNodeSetEvent(writes, record, event));
    CHECK_HIP(hipGraphExecEventWaitNodeSetEvent(reads, wait, event));
    hipStream_t first = new_stream(), second = new_stream();
    Gate gate;
    gate.hold(first);
    CHECK_HIP(hipGraphLaunch(writes, first));
    CHECK_HIP(hipGraphLaunch(reads, second));
    settle();
    CHECK_HIP(hipEventQuery(unused));
    CHECK_ERROR(hipEventQuery(event), hipErrorNotReady);
    gate.open();
    CHECK_HIP(hipStreamSynchronize(second));
    CHECK_EQ(*seen, 7);
}

static unsigned* registered() {
    void* page = std::aligned_alloc(4096, 4096);
    CHECK_HIP(hipHostRegister(page, 4096, 0));
    return static_cast<unsigned*>(page);
}

CASE(branches_follow_what_an_earlier_node_wrote) {
    int *choice = pinned(), *taken = on_device(3);
    for (unsigned* condition : {on_device<unsigned>(), pinned<unsigned>(), registered()}) {
        hipGraph_t graph = new_graph();
        const hipGraph_t cases[] = {graph_that_puts(taken + 2, 10), graph_that_puts(taken + 2, 11)};
        const Nodes decided = {add_copy(graph, {}, condition, choice)};
        add(aqlgraphAddIfNode, graph, decided, condition, graph_that_puts(taken, 1), nullptr);
        add(aqlgraphAddIfNode, graph, decided, condition, graph_that_puts(taken + 1, 1),
            graph_that_puts(taken + 1, 2));
        add(aqlgraphAddSwitchNode, graph, decided, condition, cases, 2);
        hipGraphExec_t exec = instantiate(graph);
        for (*choice = 0; *choice < 3; ++*choice) {
            CHECK_HIP(hipMemset(taken, 0, 12));
            run(exec);
            CHECK_EQ(read(taken), *choice ? 1 : 0);
            CHECK_EQ(read(taken + 1), *choice ? 1 : 2);
            CHECK_EQ(read(taken + 2), *choice < 2 ? 10 + *choice : 0);
        }
    }
}

CASE(a_loop_runs_until_its_condition_is_zero) {
    unsigned *left = pinned<unsigned>(), *condition = on_device<unsigned>();
    Counter passes{0};
    hipGraph_t body = new_graph(), graph = new_graph();
    const auto decrement = [](void* left) { --*static_cast<unsigned*>(left); };
    add_copy(body, {add_host(body, {}, decrement, left)}, condition, left);
    add_host(body, {}, count, &passes);
    add(aqlgraphAddWhileNode, graph, {add_copy(graph, {}, condition, left)}, condition, body);
    CHECK_HIP(hipGraphDestroy(body));
    hipGraphExec_t exec = instantiate(graph);
    for (int wanted : {5, 0, 1}) {
        passes = 0;
        *left = wanted;
        run(exec);
        CHECK_EQ(passes.load(), wanted);
    }
}

CASE(a_condition_must_be_the_devices_memory) {
    unsigned local = 1, *word = on_device<unsigned>();
    hipGraph_t graph = new_graph(), body = new_graph();
    hipGraphNode_t node;
    for (unsigned* bad : {&local, static_cast<unsigned*>(nullptr)}) {
        CHECK_ERROR(aqlgraphAddWhileNode(&node, graph, nullptr, 0, bad, body),
                    hipErrorInvalidValue);
        CHECK(message_has("condition"));
    }
    CHECK_ERROR(aqlgraphAddWhileNode(&node, graph, nullptr, 0, word, nullptr),
                hipErrorInvalidValue);
    CHECK_ERROR(aqlgraphAddSwitchNode(&node, graph, nullptr, 0, word, &body, SIZE_MAX),
                hipErrorInvalidValue);
    CHECK(nodes_of(graph).empty());
}

CASE(fills_and_host_nodes_change_in_an_exec) {
    int* words = on_device(8);
    Counter old_calls{0}, new_calls{0};
    hipGraph_t graph = new_graph();
    const hipMemsetParams rows = {words, 4, 2, 8, 1, 1}, row = {words + 4, 4, 1, 0, 2, 3};
    const hipHostNodeParams call = {count, &new_calls};
    hipGraphNode_t fill = add(hipGraphAddMemsetNode, graph, {}, &rows),
                   host = add_host(graph, {}, count, &old_calls);
    hipGraphExec_t exec = instantiate(graph);
    CHECK_HIP(hipGraphExecMemsetNodeSetParams(exec, fill, &row));
    CHECK_HIP(hipGraphExecHostNodeSetParams(exec, host, &call));
    CHECK_ERROR(hipGraphExecHostNodeSetParams(exec, fill, &call), hipErrorInvalidValue);
    run(exec);
    CHECK(read(words) == 0 && read(words + 6) == 2 && read(words + 7) == 0);
    CHECK(old_calls == 0 && new_calls == 1);
}

CASE(a_copy_in_an_exec_moves_between_kinds_of_memory) {
    int pageable[2];
    int* const places[] = {on_device(2), pinned(2), pageable};
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add_copy(graph, {}, places[0] + 1, places[0]);
    hipGraphExec_t exec = instantiate(graph);
    int value = 0;
    for (int* to : places) {
        for (int* from : places) {
            CHECK_HIP(hipMemcpy(from, &++value, 4, hipMemcpyDefault));
            CHECK_HIP(
                hipGraphExecMemcpyNodeSetParams1D(exec, node, to + 1, from, 4, hipMemcpyDefault));
            run(exec);
            CHECK_EQ(read(to + 1), value);
        }
    }
}

CASE(an_exec_changes_while_its_launch_waits_for_room) {
    constexpr int ROOM = 1000;
    int* word = on_device();
    hipGraph_t graph = graph_that_puts(word, 1);
    hipGraphExec_t exec = instantiate(graph);
    Counter launches{0};
    Gate gate;
    gate.hold(nullptr);
    pthread_t launcher = start_thread([&] {
        for (; launches <= ROOM; ++launches) CHECK_HIP(hipGraphLaunch(exec, nullptr));
    });
    await([&] { return launches == ROOM - 1; });
    settle();
    update(exec, graph_that_puts(word, 2));
    CHECK_EQ(launches.load(), ROOM - 1);
    gate.open();
    join(launcher);
    CHECK_EQ(read(word), 2);
}

CASE(a_disabled_node_stays_so_through_updates) {
    int* word = on_device();
    hipGraph_t graph = graph_that_puts(word, 1);
    hipGraphNode_t node = nodes_of(graph)[0];
    hipGraphExec_t exec = instantiate(graph);
    const hipMemsetParams two = fill_of(word, 2);
    CHECK_HIP(hipGraphNodeSetEnabled(exec, node, 0));
    CHECK_HIP(hipGraphExecMemsetNodeSetParams(exec, node, &two));
    run(exec);
    update(exec, graph_that_puts(word, 3));
    run(exec);
    CHECK_EQ(read(word), 0);
    CHECK_HIP(hipGraphNodeSetEnabled(exec, node, 1));
    run(exec);
    CHECK_EQ(read(word), 3);
}

static hipGraphNode_t first_inside(hipGraphNode_t node) {
    hipGraph_t child;
    CHECK_HIP(hipGraphChildGraphNodeGetGraph(node, &child));
    return nodes_of(child)[0];
}

CASE(a_child_changes_in_the_graph_and_in_an_exec) {
    int* word = on_device();
    hipGraph_t graph = new_graph();
    hipGraphNode_t node = add(hipGraphAddChildGraphNode, graph, {}, graph_that_puts(word, 1));
    const hipMemsetParams two = fill_of(word, 2);
    CHECK_HIP(hipGraphMemsetNodeSetParams(first_inside(node), &two));
    hipGraphExec_t exec = instantiate(graph);
    run(exec);
    CHECK_EQ(read(word), 2);
    CHECK_HIP(hipGraphExecChildGraphNodeSetParams(exec, node, graph_that_puts(word, 3)));
    CHECK(hipGraphExecChildGraphNodeSetParams(exec, node, new_graph()) != hipSuccess);
    run(exec);
    CHECK_EQ(read(word), 3);
}

CASE(copies_of_one_node_change_apart_in_an_exec) {
    int* words = on_device(4);
    hipGraph_t graph = graph_that_puts(words, 1), clone;
    CHECK_HIP(hipGraphClone(&clone, graph));
    const Nodes copies = {nodes_of(graph)[0],
                          first_inside(add(hipGraphAddChildGraphNode, graph, {}, clone)),
                          first_inside(add(hipGraphAddChildGraphNode, graph, {}, clone))};
    hipGraphExec_t exec = instantiate(graph);
    for (int nth = 0; nth < 3; ++nth) {
        const hipMemsetParams params = fill_of(words + 1 + nth, 5);
        CHECK_HIP(hipGraphExecMemsetNodeSetParams(exec, copies[nth], &params));
    }
    CHECK_HIP(hipGraphNodeSetEnabled(exec, copies[2], 0));
    run(exec);
    CHECK(read(words) == 0 && read(words + 1) == 5 && read(words + 2) == 5 && read(words + 3) == 0);
}

CASE(a_refused_update_leaves_the_exec_whole) {
    int* words = on_device(2);
    hipGraph_t graph = graph_that_puts(words, 1);
    add_put(graph, nodes_of(graph), words + 1, 1);
    hipGraphExec_t exec = instantiate(graph);
    hipGraph_t shorter = graph_that_puts(words, 2), unlinked = graph_that_puts(words, 2),
               retyped = graph_that_puts(words, 2);
    add_put(unlinked, {}, words + 1, 2);
    hipGraphNode_t culprit, changed = add_copy(retyped, nodes_of(retyped), words + 1, words);
    for (hipGraph_t other : {shorter, unlinked, retyped}) {
        hipGraphExecUpdateResult result;
        CHECK_ERROR(hipGraphExecUpdate(exec, other, &culprit, &result),
                    hipErrorGraphExecUpdateFailure);
        CHECK_EQ(result, other == retyped ? hipGraphExecUpdateErrorNodeTypeChanged
                                          : hipGraphExecUpdateErrorTopologyChanged);
        run(exec);
        CHECK(read(words) == 1 && read(words + 1) == 1);
    }
    CHECK(culprit == changed);
    const Nodes ends = nodes_of(unlinked);
    CHECK_HIP(hipGraphAddDependencies(unlinked, &ends[0], &ends[1], 1));
    update(exec, unlinked);
    run(exec);
    CHECK(read(words) == 2 && read(words + 1) == 2);
}
