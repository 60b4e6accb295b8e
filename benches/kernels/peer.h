// What each contender is given, and how it is timed.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

// A row is what one block normalises or multiplies, or one thread sums.
constexpr int BLOCK = 256, TILE = 16, ROW = 1024;
// A compaction keeps half of the inputs.
constexpr int LEAST_KEPT = 4;

using Floats = std::vector<float>;

struct Work {
    const char* title;
    std::string kernel;
    // The elements, or the side of a square.
    int n;
    std::array<unsigned, 2> groups, group;
    size_t results;
};

// Every kernel takes these three arrays and `n`.
struct Data {
    Floats a, b, out;
};

struct Timing {
    double median_ms;
    // How often the kernel ran in all.
    int runs;
};

Data inputs(const Work& work);
// Fails unless `data.out` is what so many runs must give.
void check_results(const Work& work, const Data& data, int runs);

// `run` launches the kernel and waits for it.
Timing measure(const std::function<void()>& run);
[[noreturn]] void fail(const std::string& message);

// Each leaves its results in `data.out`, or returns nothing if it has no such kernel.
std::optional<Timing> run_hip(const Work& work, Data& data);
std::optional<Timing> run_openmp(const Work& work, Data& data);
std::optional<Timing> run_pocl(const Work& work, Data& data);
