// Times HIP kernels on the CPU device beside OpenMP and PoCL, and prints a Markdown table.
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

Work line(const char* title, const char* kernel, int n) {
    return {title, kernel, n, {unsigned(n + BLOCK - 1) / BLOCK, 1}, {BLOCK, 1}};
}

Work square(const char* title, const char* kernel, int n) {
    return {title, kernel, n, {unsigned(n) / TILE, unsigned(n) / TILE}, {TILE, TILE}};
}

const Work WORKS[] = {
    line("saxpy, 16,000,001 floats", "saxpy", 16'000'001),
    line("saxpy, 250,000 floats", "saxpy", 250'000),
    square("Stencil, 4096 × 4096", "stencil", 4096),
    square("Stencil, 512 × 512", "stencil", 512),
    {"Grid-stride saxpy, 16,000,000 floats", "grid_stride", 16'000'000, {64, 1}, {BLOCK, 1}},
    line("Shared-memory reduction, 16,000,000 floats", "reduce", 16'000'000),
    square("Tiled matrix product, 512 × 512", "multiply", 512),
    line("Reduction by shuffles, 1,000,000 floats", "reduce_by_shuffles", 1'000'000),
};

using Contender = std::optional<Timing> (*)(const Work&, Data&);
const Contender CONTENDERS[] = {run_hip, run_openmp, run_pocl};

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

bool is_reduction(const Work& work) { return work.kernel.rfind("reduce", 0) == 0; }

// Small integers, so that every order of summing gives the same result.
Data inputs(const Work& work) {
    size_t size = work.group[1] > 1 ? size_t(work.n) * work.n : work.n;
    Data data{Floats(size), Floats(work.kernel == "multiply" ? size : 1),
              Floats(is_reduction(work) ? work.groups[0] : size)};
    unsigned state = 1;
    for (Floats* values : {&data.a, &data.b}) {
        for (float& value : *values) value = (state = state * 1664525 + 1013904223) >> 29;
    }
    return data;
}

float expected(const Work& work, const Data& data, size_t i, int runs) {
    const size_t n = work.n, x = i % n, y = i / n;
    const Floats& a = data.a;
    float sum = 0;
    if (work.kernel == "stencil") {
        bool is_inner = x > 0 && x < n - 1 && y > 0 && y < n - 1;
        return is_inner ? 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) : 0;
    } else if (work.kernel == "multiply") {
        for (size_t k = 0; k < n; k++) sum += a[y * n + k] * data.b[k * n + x];
    } else if (is_reduction(work)) {
        for (size_t k = i * BLOCK; k < std::min(n, (i + 1) * BLOCK); k++) sum += a[k];
    } else {
        sum = 0.5f * a[i] * runs;
    }
    return sum;
}

// Not a number if the contender has no such kernel.
double checked_ms(Contender contender, const Work& work) {
    Data data = inputs(work);
    std::optional<Timing> timing = contender(work, data);
    for (size_t i = 0; timing && i < data.out.size(); i++) {
        if (data.out[i] != expected(work, data, i, timing->runs)) {
            fail(work.title + (" is wrong at element " + std::to_string(i)));
        }
    }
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
    std::puts("| Work | aqlgraph, ms | OpenMP, ms | PoCL, ms | Ratio to OpenMP | Ratio to PoCL |");
    std::puts("|---|--:|--:|--:|--:|--:|");
    for (const Work& work : WORKS) {
        if (argc > 1 && work.kernel.find(argv[1]) == std::string::npos) continue;
        std::fflush(stdout);
        std::vector<double> times[std::size(CONTENDERS)];
        for (int round = 0; round < ROUNDS; round++) {
            for (size_t at = 0; at < std::size(CONTENDERS); at++) {
                if (round == 0 || !std::isnan(times[at][0])) {
                    times[at].push_back(in_new_process(CONTENDERS[at], work));
                }
            }
        }
        double ours = median(times[0]), openmp = median(times[1]), pocl = median(times[2]);
        std::printf("| %s |", work.title);
        for (double ms : {ours, openmp, pocl}) print_cell(ms, " %.3g |");
        for (double peer : {openmp, pocl}) print_cell(ours / peer, " %.2f |");
        std::puts("");
    }
}
