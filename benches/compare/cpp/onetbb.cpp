// oneTBB's flow graph, built and launched inside an arena of its own.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <deque>
#include <optional>
#include <vector>

#include "peer.h"

namespace {

namespace flow = tbb::flow;

// All arenas share oneTBB's workers, and a worker inherits the affinity of the thread that started
// it. So every arena sets the affinity of each thread that enters, and clears it on the way out.
struct Placement final : tbb::task_scheduler_observer {
    bool pinned;

    Placement(tbb::task_arena& arena, bool pinned) : task_scheduler_observer(arena), pinned(pinned) {
        observe(true);
    }
    ~Placement() override { observe(false); }

    void on_scheduler_entry(bool) override {
        if (pinned) {
            compare_pin_thread(tbb::this_task_arena::current_thread_index());
        } else {
            compare_unpin_thread();
        }
    }
    void on_scheduler_exit(bool) override { compare_unpin_thread(); }
};

template <typename Node>
struct OneTbbPeer final : Peer {
    tbb::task_arena arena;
    Placement placement;
    std::optional<flow::graph> graph;
    std::deque<Node> nodes;
    std::vector<Node*> roots;

    OneTbbPeer(Threads threads, const GraphSpec& spec)
        : arena(static_cast<int>(threads.count)), placement(arena, threads.pinned) {
        // A flow graph runs in the arena that constructs it.
        arena.execute([&] { graph.emplace(); });
        for_each_body(spec, [&](auto body) {
            // The lightweight policy applies only to `noexcept` bodies.
            nodes.emplace_back(*graph, [body](const flow::continue_msg&) noexcept {
                body();
                return flow::continue_msg();
            });
        });
        std::vector<bool> has_predecessor(spec.nodes);
        for (size_t i = 0; i < spec.edge_count; ++i) {
            flow::make_edge(nodes[spec.edges[i].from], nodes[spec.edges[i].to]);
            has_predecessor[spec.edges[i].to] = true;
        }
        for (size_t node = 0; node < spec.nodes; ++node) {
            if (!has_predecessor[node]) roots.push_back(&nodes[node]);
        }
    }

    void enter(Callback turn, void* context) override {
        arena.execute([=] { turn(context); });
    }

    void launch() override {
        for (Node* root : roots) root->try_put(flow::continue_msg());
        graph->wait_for_all();
    }
};

}  // namespace

extern "C" Peer* onetbb_new(Threads threads, bool lightweight, const GraphSpec* spec) noexcept {
    using Queueing = flow::continue_node<flow::continue_msg>;
    using Lightweight = flow::continue_node<flow::continue_msg, flow::lightweight>;
    if (lightweight) return new OneTbbPeer<Lightweight>(threads, *spec);
    return new OneTbbPeer<Queueing>(threads, *spec);
}
