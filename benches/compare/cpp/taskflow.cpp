// Taskflow, launched by `corun` from inside the executor: `run().wait()` would add a hand-over
// between threads to every launch.
#include <taskflow/taskflow.hpp>
#include <vector>

#include "peer.h"

namespace {

struct PinWorkers : tf::WorkerInterface {
    void scheduler_prologue(tf::Worker& worker) override { compare_pin_thread(worker.id()); }
    void scheduler_epilogue(tf::Worker&, std::exception_ptr) override {}
};

struct TaskflowPeer final : Peer {
    tf::Taskflow flow;
    tf::Executor executor;
    std::shared_ptr<tf::TFProfObserver> observer;

    explicit TaskflowPeer(Threads threads)
        : executor(threads.count,
                   threads.pinned ? tf::make_worker_interface<PinWorkers>() : nullptr) {}

    void enter(Callback turn, void* context) override {
        if (observer) observer->clear();
        executor.async([=] { turn(context); }).get();
    }

    void launch() override { executor.corun(flow); }
};

}  // namespace

extern "C" {

Peer* taskflow_new(Threads threads) noexcept { return new TaskflowPeer(threads); }

void taskflow_observe(Peer* peer) noexcept {
    auto& taskflow = *static_cast<TaskflowPeer*>(peer);
    taskflow.observer = taskflow.executor.make_observer<tf::TFProfObserver>();
}

void taskflow_add_graph(Peer* peer, const GraphSpec* spec) noexcept {
    auto& flow = static_cast<TaskflowPeer*>(peer)->flow;
    std::vector<tf::Task> tasks;
    tasks.reserve(spec->nodes);
    for_each_body(*spec, [&](auto body) { tasks.push_back(flow.emplace(body)); });
    for (size_t i = 0; i < spec->edge_count; ++i) {
        tasks[spec->edges[i].from].precede(tasks[spec->edges[i].to]);
    }
}

// The cheapest loop that Taskflow has: one condition task that is also the body, and its own
// successor.
void taskflow_add_loop(Peer* peer, uint32_t* count, uint32_t passes) noexcept {
    auto& flow = static_cast<TaskflowPeer*>(peer)->flow;
    auto start = flow.emplace([=] { *count = 0; });
    auto pass = flow.emplace([=] { return ++*count < passes ? 0 : 1; });
    start.precede(pass);
    pass.precede(pass);
}
}
