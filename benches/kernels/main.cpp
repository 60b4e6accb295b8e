// Times HIP kernels on the CPU device beside OpenMP and PoCL, and prints Markdown tables.
//
// Contenders take turns, each in a new process, so that no idle thread of one disturbs another.
#include "peer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr int ROUNDS = 7;
constexpr double WARM_UP_MS = 50, TIMED_MS = 200;
constexpr size_t LEAST_TIMED_RUNS = 3;

// A block takes `share` elements, and gives `results` numbers.
Work line(const char* title, const char* kernel, int n, int share = BLOCK, int results = 0) {
    unsigned blocks = (n + share - 1) / share;
    return {title, kernel, n, {blocks, 1}, {BLOCK, 1}, results ? size_t(blocks) * results : n};
}

Work square(const char* title, const char* kernel, int n) {
    return {title,        kernel,       n, {unsigned(n) / TILE, unsigned(n) / TILE},
            {TILE, TILE}, size_t(n) * n};
}

// These run on all cores.
const Work WORKS[] = {
    line("saxpy, 16,000,001 floats", "saxpy", 16'000'001),
    line("saxpy, 250,000 floats", "saxpy", 250'000),
    square("Stencil, 4096 × 4096", "stencil", 4096),
    square("Stencil, 512 × 512", "stencil", 512),
    {"Grid-stride saxpy, 16,000,000 floats",
     "grid_stride",
     16'000'000,
     {64, 1},
     {BLOCK, 1},
     16'000'000},
    line("Shared-memory reduction, 16,000,000 floats", "reduce", 16'000'000, BLOCK, 1),
    square("Tiled matrix product, 512 × 512", "multiply", 512),
};

// The rest run on one.
const Work OWN_ROWS = line("Each thread sums its own row", "row_sums", 1 << 24, BLOCK* ROW, BLOCK);

constexpr int TWIN_ELEMENTS = 1 << 20;
const Work TWINS[] = {
    line("Reduction", "reduce", TWIN_ELEMENTS, BLOCK, 1),
    line("Softmax", "softmax", TWIN_ELEMENTS, ROW),
    line("Layer norm", "layer_norm", TWIN_ELEMENTS, ROW),
    line("Scan", "scan", TWIN_ELEMENTS),
    line("Compaction", "compact", TWIN_ELEMENTS),
    line("4-bit matrix times vector", "quantised", TWIN_ELEMENTS, ROW, 1),
};

using Contender = std::optional<Timing> (*)(const Work&, Data&);

std::optional<Timing> run_by_warps(const Work& work, Data& data) {
    Work twin = work;
    twin.kernel += "_by_warps";
    return run_hip(twin, data);
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// Not a number if the contender has no such kernel.
double checked_ms(Contender contender, const Work& work) {
    Data data = inputs(work);
    std::optional<Timing> timing = contender(work, data);
    if (timing) check_results(work, data, timing->runs);
    return timing ? timing->median_ms : NAN;
}

double in_new_process(Contender contender, const Work& work) {
    int ends[2];
    double ms = 0;
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0) {
        ms = checked_ms(contender, work);
        _exit(write(ends[1], &ms, sizeof ms) != sizeof ms);
    }
    close(ends[1]);
    if (child < 0 || read(ends[0], &ms, sizeof ms) != sizeof ms) fail("a contender failed");
    close(ends[0]);
    waitpid(child, nullptr, 0);
    return ms;
}

void print_cell(double value, const char* format) {
    std::isnan(value) ? std::printf(" |") : std::printf(format, value);
}

// Prints each contender's time, and the first one's over each of the others'.
void compare(const Work& work, const std::array<Contender, 3>& contenders) {
    std::fflush(stdout);
    std::vector<double> times[3];
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t at = 0; at < contenders.size(); at++) {
            if (round == 0 || !std::isnan(times[at][0])) {
                times[at].push_back(in_new_process(contenders[at], work));
            }
        }
    }
    std::printf("| %s |", work.title);
    for (const auto& each : times) print_cell(median(each), " %.3g |");
    for (int peer : {1, 2}) print_cell(median(times[0]) / median(times[peer]), " %.2f |");
    std::puts("");
}

} // namespace

void fail(const std::string& message) {
    std::fprintf(stderr, "compare-kernels: %s\n", message.c_str());
    std::_Exit(1);
}

Timing measure(const std::function<void()>& run) {
    auto time = [&] {
        auto start = std::chrono::steady_clock::now();
        run();
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count();
    };
    // The first run may compile the kernel, and is not part of the warm-up.
    run();
    int runs = 1;
    for (double total = 0; total < WARM_UP_MS; runs++) total += time();
    std::vector<double> times;
    for (double total = 0; total < TIMED_MS || times.size() < LEAST_TIMED_RUNS; runs++) {
        total += times.emplace_back(time());
    }
    return {median(times), runs};
}

// An argument chooses the kernels whose names contain it.
int main(int argc, char** argv) {
    auto is_chosen = [&](const Work& work) {
        return argc == 1 || work.kernel.find(argv[1]) != std::string::npos;
    };
    const char* rule = "|---|--:|--:|--:|--:|--:|";
    std::printf(
        "| All cores | aqlgraph, ms | OpenMP, ms | PoCL, ms | Over OpenMP | Over PoCL |\n%s\n",
        rule);
    for (const Work& work : WORKS) {
        if (is_chosen(work)) compare(work, {run_hip, run_openmp, run_pocl});
    }

    for (auto name : {"AQLGRAPH_WORKERS", "OMP_NUM_THREADS", "POCL_MAX_PTHREAD_COUNT"})
        setenv(name, "1", 1);
    std::printf(
        "\n| One core | aqlgraph, ms | OpenMP, ms | PoCL, ms | Over OpenMP | Over PoCL |\n%s\n",
        rule);
    if (is_chosen(OWN_ROWS)) compare(OWN_ROWS, {run_hip, run_openmp, run_pocl});
    std::printf(
        "\n| One core | By warps, ms | Twin, ms | Twin on PoCL, ms | Over twin | Over PoCL |\n%s\n",
        rule);
    for (const Work& work : TWINS) {
        if (is_chosen(work)) compare(work, {run_by_warps, run_hip, run_pocl});
    }
}
