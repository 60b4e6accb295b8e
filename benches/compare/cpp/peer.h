// What the Rust harness and the C++ peers share. `src/engines/cpp.rs` mirrors every type here.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

struct Edge {
    uint32_t from, to;
};

struct GraphSpec {
    size_t nodes;
    const Edge* edges;
    size_t edge_count;
    bool trivial;
    const void* work;
    const std::atomic<uint64_t>* launch;
    std::atomic<uint64_t>* results;
};

struct Threads {
    size_t count;
    bool pinned;
};

using Callback = void (*)(void*);

struct Peer {
    virtual ~Peer() = default;
    // Runs `turn` where launches are cheapest: inside the peer's own pool.
    virtual void enter(Callback turn, void* context) = 0;
    // Runs the graph to completion. Only valid inside `enter`.
    virtual void launch() = 0;
};

extern "C" {
void compare_run_body(const void* work, uint32_t node) noexcept;
void compare_pin_thread(size_t index) noexcept;
void compare_unpin_thread() noexcept;
}

// Calls `add_node` with each node's body. The trivial one is repeated here so that it inlines, as
// it does in the Rust engines; every other body is the very same machine code for all of them.
template <typename AddNode>
void for_each_body(const GraphSpec& spec, AddNode add_node) {
    for (uint32_t node = 0; node < spec.nodes; ++node) {
        if (spec.trivial) {
            add_node([launch = spec.launch, result = spec.results + node]() noexcept {
                // Relaxed: the engine under test orders bodies with the harness.
                result->store(launch->load(std::memory_order_relaxed), std::memory_order_relaxed);
            });
        } else {
            add_node([work = spec.work, node]() noexcept { compare_run_body(work, node); });
        }
    }
}
