// The kernels' inputs, and what they must make of them.
#include "peer.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace {

template <typename T> T element(const float* array, size_t at) {
    T value;
    std::memcpy(&value, reinterpret_cast<const char*>(array) + at * sizeof value, sizeof value);
    return value;
}

// The results of a kernel whose blocks each take their own run of `in`.
Floats of_block(const std::string& kernel, Floats in, const Floats& x) {
    double sum = std::accumulate(in.begin(), in.end(), 0.0);
    if (kernel == "reduce") return {float(sum)};
    if (kernel == "scan") {
        std::partial_sum(in.begin(), in.end(), in.begin());
    } else if (kernel == "compact") {
        std::fill(std::remove_if(in.begin(), in.end(), [](float it) { return it < LEAST_KEPT; }),
                  in.end(), 0);
    } else if (kernel == "softmax") {
        double total = 0;
        for (float it : in) total += std::exp(it);
        for (float& it : in) it = std::exp(it) / total;
    } else if (kernel == "layer_norm") {
        double mean = sum / ROW,
               squares = std::inner_product(in.begin(), in.end(), in.begin(), 0.0);
        for (float& it : in) it = (it - mean) / std::sqrt(squares / ROW - mean * mean + 1e-5);
    } else if (kernel == "quantised") {
        int dot = 0;
        for (int i = 0; i < 8 * ROW; i++) {
            int weight = element<unsigned>(in.data(), i / 8) >> i % 8 * 4 & 15;
            dot += (weight - 8) * element<signed char>(x.data(), i);
        }
        return {float(dot)};
    } else {
        Floats sums(BLOCK);
        for (size_t i = 0; i < in.size(); i++) sums[i / ROW] += element<int>(in.data(), i) >> 20;
        return sums;
    }
    return in;
}

float at(const Work& work, const Data& data, size_t i, int runs) {
    const size_t n = work.n, x = i % n, y = i / n;
    const Floats& a = data.a;
    if (work.kernel == "stencil") {
        bool is_inner = x > 0 && x < n - 1 && y > 0 && y < n - 1;
        return is_inner ? 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]) : 0;
    }
    if (work.kernel != "multiply") return 0.5f * a[i] * runs;
    float sum = 0;
    for (size_t k = 0; k < n; k++) sum += a[y * n + k] * data.b[k * n + x];
    return sum;
}

Floats expected(const Work& work, const Data& data, int runs) {
    Floats all;
    if (work.group[1] > 1 || work.kernel == "saxpy" || work.kernel == "grid_stride") {
        for (size_t i = 0; i < work.results; i++) all.push_back(at(work, data, i, runs));
        return all;
    }
    const size_t share = work.n / work.groups[0];
    for (auto first = data.a.begin(); first != data.a.end(); first += share) {
        Floats results = of_block(work.kernel, {first, first + share}, data.b);
        all.insert(all.end(), results.begin(), results.end());
    }
    return all;
}

} // namespace

// Small integers, so that every order of summing gives the same result.
Data inputs(const Work& work) {
    size_t size = work.group[1] > 1 ? size_t(work.n) * work.n : work.n;
    Data data{Floats(size), Floats(work.kernel == "multiply" ? size : 2 * ROW),
              Floats(work.results)};
    unsigned state = 1;
    for (Floats* values : {&data.a, &data.b}) {
        for (float& value : *values) value = (state = state * 1664525 + 1013904223) >> 29;
    }
    return data;
}

void check_results(const Work& work, const Data& data, int runs) {
    const float tolerance = work.kernel == "softmax" || work.kernel == "layer_norm" ? 1e-4f : 0;
    const Floats right = expected(work, data, runs);
    for (size_t i = 0; i < work.results; i++) {
        if (!(std::abs(data.out[i] - right[i]) <= tolerance * std::abs(right[i]))) {
            fail(work.title + (" is wrong at element " + std::to_string(i)));
        }
    }
}
