// What graphs own: their allocations, and user objects.
#include "common.h"

constexpr size_t MIB = 1 << 20;

static size_t graph_bytes(hipGraphMemAttributeType attribute) {
    size_t bytes;
    CHECK_HIP(hipDeviceGetGraphMemAttribute(0, attribute, &bytes));
    return bytes;
}

// Allocates, passes `value` through that memory to `seen`, and frees. Its node is the last.
static Allocation add_use(hipGraph_t graph, const Nodes& after, int* seen, int value) {
    const auto [first, address] = add_allocation(graph, after, MIB);
    hipGraphNode_t used = add_copy(graph, {add_put(graph, {first}, address, value)}, seen, address);
    return {add(hipGraphAddMemFreeNode, graph, {used}, address), address};
}

CASE(an_allocation_keeps_its_address_and_its_backing) {
    int* seen = pinned();
    hipGraph_t graph = new_graph();
    const Allocation use = add_use(graph, {}, seen, 7);
    hipGraphExec_t exec = instantiate(graph);
    CHECK_EQ(graph_bytes(hipGraphMemAttrReservedMemCurrent), 0);
    for (int round = 0; round < 5; ++round) {
        *seen = 0;
        run(exec);
        CHECK_EQ(*seen, 7);
    }
    hipMemAllocNodeParams params;
    CHECK_HIP(hipGraphMemAllocNodeGetParams(nodes_of(graph)[0], &params));
    CHECK(params.dptr == use.address);
    CHECK_EQ(graph_bytes(hipGraphMemAttrUsedMemCurrent), 0);
    CHECK_EQ(graph_bytes(hipGraphMemAttrUsedMemHigh), MIB);
    CHECK_EQ(graph_bytes(hipGraphMemAttrReservedMemHigh), MIB);
    size_t zero = 0;
    CHECK_HIP(hipDeviceSetGraphMemAttribute(0, hipGraphMemAttrUsedMemHigh, &zero));
    CHECK_EQ(graph_bytes(hipGraphMemAttrUsedMemHigh), 0);
}

CASE(memory_is_reused_only_after_its_free_node) {
    int* seen = pinned(3);
    hipGraph_t graph = new_graph();
    const Allocation first = add_use(graph, {}, seen, 1), beside = add_use(graph, {}, seen + 1, 2),
                     after = add_use(graph, {first.node}, seen + 2, 3);
    CHECK(after.address == first.address && beside.address != first.address);
    // Only the edges keep the two apart.
    CHECK_ERROR(hipGraphDestroyNode(first.node), hipErrorNotSupported);
    run(instantiate(graph));
    CHECK(seen[0] == 1 && seen[1] == 2 && seen[2] == 3);
    CHECK_EQ(graph_bytes(hipGraphMemAttrReservedMemCurrent), 2 * MIB);
}

CASE(a_relaunch_needs_its_memory_freed) {
    hipGraph_t graph = new_graph();
    const auto [node, address] = add_allocation(graph, {}, MIB);
    add_put(graph, {node}, address, 7);
    hipGraphExec_t exec = instantiate(graph), second;
    CHECK_ERROR(hipGraphInstantiateWithFlags(&second, graph, 0), hipErrorNotSupported);
    CHECK_ERROR(hipFree(address), hipErrorInvalidValue);
    run(exec);
    CHECK_ERROR(hipGraphLaunch(exec, nullptr), hipErrorInvalidValue);
    CHECK_HIP(hipFreeAsync(address, nullptr));
    run(exec);
    CHECK_HIP(hipGraphExecDestroy(exec));

    exec = instantiate(graph, hipGraphInstantiateFlagAutoFreeOnLaunch);
    for (int round = 0; round < 3; ++round) run(exec);
    CHECK_EQ(graph_bytes(hipGraphMemAttrUsedMemCurrent), MIB);
    CHECK_HIP(hipGraphExecDestroy(exec));
    CHECK_HIP(hipGraphDestroy(graph));
    CHECK_HIP(hipDeviceGraphMemTrim(0));
    CHECK_EQ(read(address), 7);
    CHECK_HIP(hipFree(address));
    await([] { return graph_bytes(hipGraphMemAttrReservedMemCurrent) == 0; });
}

CASE(a_relaunch_waits_for_the_graph_that_frees_its_memory) {
    int* seen = pinned();
    hipGraph_t maker = new_graph(), user = new_graph();
    const auto [node, address] = add_allocation(maker, {}, MIB);
    hipGraphNode_t fill = add_put(maker, {node}, address, 1);
    add(hipGraphAddMemFreeNode, user, {add_copy(user, {}, seen, address)}, address);
    hipGraphExec_t makes = instantiate(maker), uses = instantiate(user);
    hipStream_t first = new_stream(), second = new_stream();
    CHECK_ERROR(hipGraphLaunch(uses, second), hipErrorInvalidValue);
    run(makes, first);
    Gate gate;
    gate.hold(second);
    CHECK_HIP(hipGraphLaunch(uses, second));
    const hipMemsetParams two = fill_of(address, 2);
    CHECK_HIP(hipGraphExecMemsetNodeSetParams(makes, fill, &two));
    CHECK_HIP(hipGraphLaunch(makes, first));
    settle();
    gate.open();
    CHECK(read(seen) == 1 && read(address) == 2);
}

CASE(an_allocation_outlasts_the_launch_of_a_destroyed_exec) {
    int* seen = pinned();
    hipGraph_t graph = new_graph();
    add_use(graph, {}, seen, 7);
    hipGraphExec_t exec = instantiate(graph);
    Gate gate;
    gate.hold(nullptr);
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    CHECK_HIP(hipGraphExecDestroy(exec));
    CHECK_HIP(hipGraphDestroy(graph));
    CHECK_HIP(hipDeviceGraphMemTrim(0));
    CHECK_EQ(graph_bytes(hipGraphMemAttrReservedMemCurrent), MIB);
    gate.open();
    CHECK_EQ(read(seen), 7);
    await([] { return graph_bytes(hipGraphMemAttrReservedMemCurrent) == 0; });
}

CASE(an_update_brings_the_new_graphs_allocations) {
    int* seen = pinned(2);
    hipGraph_t first = new_graph(), second = new_graph();
    add_use(first, {}, seen, 1);
    add_use(second, {}, seen + 1, 2);
    hipGraphExec_t exec = instantiate(first);
    Gate gate;
    gate.hold(nullptr);
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    update(exec, second);
    CHECK_HIP(hipGraphDestroy(first));
    CHECK_HIP(hipGraphDestroy(second));
    gate.open();
    run(exec);
    CHECK(seen[0] == 1 && seen[1] == 2);
    await([] { return graph_bytes(hipGraphMemAttrReservedMemCurrent) == MIB; });
}

static hipUserObject_t object_counted_by(Counter* destructions) {
    hipUserObject_t object;
    CHECK_HIP(hipUserObjectCreate(&object, destructions, count, 1, hipUserObjectNoDestructorSync));
    return object;
}

static hipGraph_t graph_that_owns(Counter* destructions) {
    hipGraph_t graph = new_graph();
    add(hipGraphAddEmptyNode, graph, {});
    CHECK_HIP(hipGraphRetainUserObject(graph, object_counted_by(destructions), 1,
                                       hipGraphUserObjectMove));
    return graph;
}

CASE(a_user_object_goes_with_its_last_reference) {
    Counter destructions{0};
    hipUserObject_t object = object_counted_by(&destructions);
    hipGraph_t graph = new_graph();
    CHECK_HIP(hipUserObjectRetain(object, 2));
    CHECK_HIP(hipGraphRetainUserObject(graph, object, 2, 0));
    CHECK_HIP(hipUserObjectRelease(object, 3));
    CHECK_HIP(hipGraphReleaseUserObject(graph, object, 1));
    CHECK_EQ(destructions.load(), 0);
    CHECK_HIP(hipGraphReleaseUserObject(graph, object, 1));
    CHECK_EQ(destructions.load(), 1);
    CHECK_ERROR(hipUserObjectRetain(object, 1), hipErrorInvalidValue);
    CHECK_HIP(hipGraphDestroy(graph));
    CHECK_EQ(destructions.load(), 1);
}

CASE(a_user_object_outlives_clones_parents_execs_and_launches) {
    Counter destructions{0};
    hipGraph_t graph = graph_that_owns(&destructions), clone, parent = new_graph();
    CHECK_HIP(hipGraphClone(&clone, graph));
    CHECK_HIP(hipGraphDestroy(graph));
    add(hipGraphAddChildGraphNode, parent, {}, clone);
    CHECK_HIP(hipGraphDestroy(clone));
    hipGraphExec_t exec = instantiate(parent);
    CHECK_HIP(hipGraphDestroy(parent));
    hipStream_t held = new_stream();
    Gate gate;
    gate.hold(held);
    CHECK_HIP(hipGraphLaunch(exec, held));
    CHECK_HIP(hipGraphLaunch(exec, new_stream()));
    CHECK_HIP(hipGraphExecDestroy(exec));
    settle();
    CHECK_EQ(destructions.load(), 0);
    gate.open();
    await([&] { return destructions == 1; });
}

CASE(an_update_releases_the_old_objects_after_their_launch) {
    Counter old_ones{0}, new_ones{0};
    hipGraph_t first = graph_that_owns(&old_ones), second = graph_that_owns(&new_ones);
    hipGraphExec_t exec = instantiate(first);
    Gate gate;
    gate.hold(nullptr);
    CHECK_HIP(hipGraphLaunch(exec, nullptr));
    update(exec, second);
    CHECK_HIP(hipGraphDestroy(first));
    CHECK_HIP(hipGraphDestroy(second));
    settle();
    CHECK_EQ(old_ones.load(), 0);
    gate.open();
    await([&] { return old_ones == 1; });
    CHECK_EQ(new_ones.load(), 0);
    CHECK_HIP(hipGraphExecDestroy(exec));
    await([&] { return new_ones == 1; });
}

CASE(a_replaced_child_releases_its_objects) {
    Counter destructions{0};
    hipGraph_t parent = new_graph(), child = graph_that_owns(&destructions);
    hipGraphNode_t node = add(hipGraphAddChildGraphNode, parent, {}, child);
    hipGraphExec_t exec = instantiate(parent);
    for (int round = 1; round <= 5; ++round) {
        CHECK_HIP(hipGraphDestroy(child));
        child = graph_that_owns(&destructions);
        CHECK_HIP(hipGraphExecChildGraphNodeSetParams(exec, node, child));
        run(exec);
    }
    // The parent still has the first, and the exec has the last.
    CHECK_EQ(destructions.load(), 4);
}

CASE(a_destructor_may_use_the_graph_that_released_it) {
    static hipGraph_t parent = new_graph();
    const auto inspect = [](void* length) {
        *static_cast<size_t*>(length) = nodes_of(parent).size();
    };
    size_t length = 9;
    hipUserObject_t object;
    hipGraph_t child = new_graph();
    CHECK_HIP(hipUserObjectCreate(&object, &length, inspect, 1, hipUserObjectNoDestructorSync));
    CHECK_HIP(hipGraphRetainUserObject(child, object, 1, hipGraphUserObjectMove));
    hipGraphNode_t node = add(hipGraphAddChildGraphNode, parent, {}, child);
    CHECK_HIP(hipGraphDestroy(child));
    CHECK_HIP(hipGraphDestroyNode(node));
    CHECK_EQ(length, 0);
}
