// The loops that someone would write for a CPU.
#include "peer.h"

namespace {

void saxpy(const float* x, float* y, int n) {
#pragma omp parallel for simd schedule(static)
    for (int i = 0; i < n; i++) y[i] = 0.5f * x[i] + y[i];
}

void stencil(const float* in, float* out, int n) {
#pragma omp parallel for schedule(static)
    for (int y = 1; y < n - 1; y++) {
#pragma omp simd
        for (int x = 1; x < n - 1; x++) {
            int i = y * n + x;
            out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
        }
    }
}

void row_sums(const float* table, float* sums, int n) {
    auto fields = reinterpret_cast<const int*>(table);
#pragma omp parallel for schedule(static)
    for (int row = 0; row < n / ROW; row++) {
        int sum = 0;
        for (int i = 0; i < ROW; i++) sum += fields[row * ROW + i] >> 20;
        sums[row] = sum;
    }
}

} // namespace

std::optional<Timing> run_openmp(const Work& work, Data& data) {
    const std::map<std::string, decltype(&saxpy)> loops = {
        {"saxpy", saxpy}, {"stencil", stencil}, {"row_sums", row_sums}};
    if (!loops.count(work.kernel)) return {};
    auto loop = loops.at(work.kernel);
    // Aligned like the other contenders' buffers, which `std::vector` is not.
    auto aligned_copy = [](const Floats& values) {
        auto copy = new (std::align_val_t(256)) float[values.size()];
        return std::copy(values.begin(), values.end(), copy) - values.size();
    };
    float *in = aligned_copy(data.a), *out = aligned_copy(data.out);
    Timing timing = measure([&] { loop(in, out, work.n); });
    std::copy_n(out, data.out.size(), data.out.begin());
    for (float* buffer : {in, out}) operator delete[](buffer, std::align_val_t(256));
    return timing;
}
