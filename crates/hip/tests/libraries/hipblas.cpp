// The elements are small whole numbers wherever they can be, so that results are exact.
#include "check.h"

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hipblas/hipblas.h>

#include <algorithm>
#include <vector>

#define CHECK_BLAS(call) CHECK_EQ(call, HIPBLAS_STATUS_SUCCESS)
#define CHECK_DONE(call) (CHECK_BLAS(call), CHECK_HIP(hipDeviceSynchronize()))

constexpr hipblasOperation_t N = HIPBLAS_OP_N, T = HIPBLAS_OP_T;

static hipblasHandle_t new_handle() {
    hipblasHandle_t handle;
    CHECK_BLAS(hipblasCreate(&handle));
    return handle;
}

// From -2 to 2.
template <class Element> Element* numbers(size_t count) {
    static unsigned state = 1;
    Element* values;
    CHECK_HIP(hipMallocManaged((void**)&values, count * sizeof(Element)));
    for (size_t at = 0; at < count; at++)
        values[at] = float((state = state * 1664525 + 1013904223) / 65536 % 5) - 2;
    return values;
}

template <class Element> struct Matrix {
    Element* start;
    int leading;
    hipblasOperation_t op = N;

    Element& operator()(int i, int j) const {
        return op == N ? start[i + j * leading] : start[j + i * leading];
    }
};

template <class A, class B> double product(const A& a, const B& b, int i, int j, int k) {
    double sum = 0;
    for (int at = 0; at < k; at++) sum += double(a(i, at)) * double(b(at, j));
    return sum;
}

CASE(products_match_the_definition_across_tiles) {
    hipblasHandle_t handle = new_handle();
    const int ld = 270, stride = ld * ld;
    const float alpha = 2, beta = -3;
    const struct {
        hipblasOperation_t a, b;
        int m, n, k;
    } shapes[] = {{N, N, 200, 3, 260}, {T, N, 5, 260, 7}, {N, T, 193, 257, 1}, {T, T, 1, 2, 257}};
    for (const auto [op_a, op_b, m, n, k] : shapes) {
        float *a = numbers<float>(stride), *b = numbers<float>(2 * stride);
        float* c = numbers<float>(2 * stride);
        const std::vector<float> old(c, c + 2 * stride);
        CHECK_DONE(hipblasSgemmStridedBatched(handle, op_a, op_b, m, n, k, &alpha, a, ld, 0, b, ld,
                                              stride, &beta, c, ld, stride, 2));
        for (int at = 0; at < 2 * stride; at++) {
            const int i = at % ld, j = at % stride / ld;
            const Matrix<float> left{a, ld, op_a}, right{b + at / stride * stride, ld, op_b};
            const bool is_inside = i < m && j < n;
            CHECK_EQ(c[at], is_inside ? 2 * product(left, right, i, j, k) - 3 * old[at] : old[at]);
        }
    }
}

template <class In, class Out, class Factor>
void check_mixed(hipblasDatatype_t in, hipblasDatatype_t out, hipblasDatatype_t compute) {
    const int m = 9, n = 5, k = 300;
    const Factor one = 1.0f, zero = 0.0f;
    for (hipblasOperation_t op : {N, T}) {
        const Matrix<In> a{numbers<In>(m * k), op == N ? m : k, op}, b{numbers<In>(k * n), k};
        const Matrix<Out> c{numbers<Out>(m * n), m};
        const void *as[] = {a.start}, *bs[] = {b.start};
        void* cs[] = {c.start};
        CHECK_DONE(hipblasGemmBatchedEx(new_handle(), op, N, m, n, k, &one, as, in, a.leading, bs,
                                        in, k, &zero, cs, out, m, 1, compute, HIPBLAS_GEMM_DEFAULT));
        for (int at = 0; at < m * n; at++)
            CHECK_EQ(float(c.start[at]), float(Out(product(a, b, at % m, at / m, k))));
    }
}

CASE(narrow_products_are_summed_as_floats) {
    check_mixed<half, half, half>(HIPBLAS_R_16F, HIPBLAS_R_16F, HIPBLAS_R_16F);
    check_mixed<half, float, float>(HIPBLAS_R_16F, HIPBLAS_R_32F, HIPBLAS_R_32F);
    check_mixed<__hip_bfloat16, __hip_bfloat16, float>(HIPBLAS_R_16B, HIPBLAS_R_16B, HIPBLAS_R_32F);
    check_mixed<double, double, double>(HIPBLAS_R_64F, HIPBLAS_R_64F, HIPBLAS_R_64F);
}

CASE(a_zero_factor_hides_what_it_multiplies) {
    hipblasHandle_t handle = new_handle();
    const double zero = 0, two = 2;
    double c = NAN, y = NAN;
    CHECK_DONE(hipblasDgemm(handle, N, N, 1, 1, 1, &two, &two, 1, &two, 1, &zero, &c, 1));
    CHECK_DONE(hipblasDgemm(handle, N, N, 1, 1, 1, &zero, nullptr, 1, nullptr, 1, &two, &c, 1));
    CHECK_DONE(hipblasDgemm(handle, N, N, 1, 1, 0, &two, nullptr, 1, nullptr, 0, &two, &c, 1));
    CHECK_DONE(hipblasDgemv(handle, N, 1, 1, &two, &two, 1, &two, 1, &zero, &y, 1));
    CHECK_DONE(hipblasDgemv(handle, N, 1, 1, &zero, nullptr, 1, nullptr, 1, &two, &y, 1));
    CHECK(c == 32 && y == 16);
}

CASE(triangular_systems_of_every_kind_are_solved) {
    hipblasHandle_t handle = new_handle();
    for (int kind = 0; kind < 16; kind++) {
        const bool is_right = kind & 1, is_lower = kind & 2, is_unit = kind & 4;
        const hipblasOperation_t op = kind & 8 ? T : N;
        const int order = 7, m = is_right ? 70 : order, n = is_right ? order : 70;
        const Matrix<double> a{numbers<double>(order * order), order}, b{numbers<double>(m * n), m};
        for (int i = 0; i < order; i++) a(i, i) = 4;
        const auto triangle = [&](int i, int j) {
            if (op == T) std::swap(i, j);
            return i == j && is_unit ? 1 : i == j || (i > j) == is_lower ? a(i, j) : 0;
        };
        const std::vector<double> old(b.start, b.start + m * n);
        const auto fill = is_lower ? HIPBLAS_FILL_MODE_LOWER : HIPBLAS_FILL_MODE_UPPER;
        const auto diagonal = is_unit ? HIPBLAS_DIAG_UNIT : HIPBLAS_DIAG_NON_UNIT;
        const double alpha = 3;
        CHECK_DONE(hipblasDtrsmBatched(handle, is_right ? HIPBLAS_SIDE_RIGHT : HIPBLAS_SIDE_LEFT,
                                       fill, op, diagonal, m, n, &alpha, &a.start, order, &b.start,
                                       m, 1));
        for (int at = 0; at < m * n; at++) {
            const int i = at % m, j = at / m;
            CHECK_EQ(is_right ? product(b, triangle, i, j, order) : product(triangle, b, i, j, order),
                     3 * old[at]);
        }
        std::vector<double> x(old.begin(), old.begin() + order);
        CHECK_DONE(hipblasDtrsv(handle, fill, op, diagonal, order, a.start, order, x.data(), 1));
        for (int i = 0; i < order; i++)
            CHECK_EQ(product(triangle, Matrix<double>{x.data(), order}, i, 0, order), old[i]);
    }
}

CASE(vectors_take_any_step) {
    hipblasHandle_t handle = new_handle();
    const int n = 20000;
    const float three = 3;
    float *x = numbers<float>(2 * n), *y = numbers<float>(n), result;
    const std::vector<float> old(y, y + n);
    CHECK_DONE(hipblasSaxpy(handle, n, &three, x, 2, y, -1));
    double dot = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        CHECK_EQ(y[n - 1 - i], old[n - 1 - i] + 3 * x[2 * i]);
        dot += x[2 * i] * y[n - 1 - i], sum += std::abs(x[2 * i]);
    }
    CHECK_BLAS(hipblasSdot(handle, n, x, -2, y, 1, &result));
    CHECK_EQ(result, dot);
    CHECK_BLAS(hipblasSasum(handle, n, x, 2, &result));
    CHECK_EQ(result, sum);
    CHECK_BLAS(hipblasScopy(handle, n, &three, 0, y, 1));
    CHECK_BLAS(hipblasSscal(handle, n / 2, &three, y, 2));
    CHECK_DONE(hipblasSswap(handle, n, x, 1, y, 1));
    for (int i = 0; i < n; i++) CHECK_EQ(x[i], i % 2 ? 3 : 9);

    float small[] = {3, 0, -4, 0, 4}, packed[3];
    int places[2];
    CHECK_BLAS(hipblasIsamax(handle, 5, small, 1, &places[0]));
    CHECK_BLAS(hipblasIsamin(handle, 5, small, 1, &places[1]));
    CHECK(places[0] == 3 && places[1] == 2);
    CHECK_BLAS(hipblasSetVector(3, 4, small, 2, y, 1));
    CHECK_BLAS(hipblasGetVector(3, 4, y, 1, packed, 1));
    CHECK(packed[0] == 3 && packed[1] == -4 && packed[2] == 4);
    for (const float scale : {0.f, 1.f, 0x1p100f, 0x1p-100f}) {
        const float sides[] = {3 * scale, -4 * scale};
        CHECK_BLAS(hipblasSnrm2(handle, 2, sides, 1, &result));
        CHECK_EQ(result, 5 * scale);
    }
}

CASE(matrices_multiply_vectors) {
    hipblasHandle_t handle = new_handle();
    const int n = 520;
    const float two = 2, zero = 0;
    const Matrix<float> a{numbers<float>(n * n), n}, x{numbers<float>(n), n};
    float* y = numbers<float>(n);
    for (hipblasOperation_t op : {N, T}) {
        CHECK_DONE(hipblasSgemv(handle, op, n, n - 1, &two, a.start, n, x.start, 1, &zero, y, 1));
        const Matrix<float> seen{a.start, n, op};
        for (int i = 0; i < n - (op == T); i++)
            CHECK_EQ(y[i], 2 * product(seen, x, i, 0, n - (op == N)));

        const auto fill = op == N ? HIPBLAS_FILL_MODE_LOWER : HIPBLAS_FILL_MODE_UPPER;
        CHECK_DONE(hipblasSsymv(handle, fill, n, &two, a.start, n, x.start, 1, &zero, y, 1));
        const auto whole = [&](int i, int j) { return seen(std::max(i, j), std::min(i, j)); };
        for (int i = 0; i < n; i++) CHECK_EQ(y[i], 2 * product(whole, x, i, 0, n));
    }
    const std::vector<float> old(a.start, a.start + n * n);
    CHECK_DONE(hipblasSger(handle, n, n, &two, x.start, 1, y, 1, a.start, n));
    for (int at = 0; at < n * n; at++)
        CHECK_EQ(a.start[at], old[at] + 2 * x.start[at % n] * y[at / n]);
}

// Each launch of the graph is a step of Richardson's iteration, whose factors are on the device.
CASE(a_captured_solver_converges) {
    hipblasHandle_t handle = new_handle();
    const int n = 30;
    const Matrix<double> a{numbers<double>(n * n), n};
    for (int i = 0; i < n; i++) a(i, i) = 100;
    double *b = numbers<double>(n), *x = numbers<double>(n), *r = numbers<double>(n);
    double *scalars = numbers<double>(4), on_host;
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t exec;
    CHECK_HIP(hipStreamCreate(&stream));
    CHECK_BLAS(hipblasSetStream(handle, stream));
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK_EQ(hipblasDnrm2(handle, n, r, 1, &on_host), HIPBLAS_STATUS_NOT_SUPPORTED);
    CHECK_BLAS(hipblasSetPointerMode(handle, HIPBLAS_POINTER_MODE_DEVICE));
    CHECK_BLAS(hipblasDcopy(handle, n, b, 1, r, 1));
    CHECK_BLAS(hipblasDgemv(handle, N, n, n, &scalars[0], a.start, n, x, 1, &scalars[1], r, 1));
    CHECK_BLAS(hipblasDaxpy(handle, n, &scalars[2], r, 1, x, 1));
    CHECK_BLAS(hipblasDnrm2(handle, n, r, 1, &scalars[3]));
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_BLAS(hipblasDestroy(handle));

    scalars[0] = -1, scalars[1] = 1, scalars[2] = 0.01, scalars[3] = 1;
    CHECK_HIP(hipGraphInstantiateWithFlags(&exec, graph, 0));
    for (int step = 0; step < 20; step++) CHECK_HIP(hipGraphLaunch(exec, stream));
    CHECK_HIP(hipStreamSynchronize(stream));
    CHECK_NEAR(scalars[3], 0, 1e-12);
    for (int i = 0; i < n; i++) CHECK_NEAR(product(a, Matrix<double>{x, n}, i, 0, n), b[i], 1e-12);
}

CASE(bad_arguments_are_refused) {
    hipblasHandle_t handle = new_handle();
    float x[4] = {1, 1, 1, 1};
    const auto gemm = [&](hipblasHandle_t handle, int op, int m, int lda, float* c) {
        return hipblasSgemm(handle, hipblasOperation_t(op), N, m, 1, 1, x, x, lda, x, 1, x, c, 2);
    };
    CHECK_EQ(gemm(nullptr, N, 2, 2, x), HIPBLAS_STATUS_NOT_INITIALIZED);
    CHECK_EQ(gemm(handle, 5, 2, 2, x), HIPBLAS_STATUS_INVALID_ENUM);
    CHECK_EQ(gemm(handle, N, -1, 2, x), HIPBLAS_STATUS_INVALID_VALUE);
    CHECK_EQ(gemm(handle, N, 2, 1, x), HIPBLAS_STATUS_INVALID_VALUE);
    CHECK_EQ(gemm(handle, N, 2, 2, nullptr), HIPBLAS_STATUS_INVALID_VALUE);
    CHECK_BLAS(gemm(handle, N, 0, 2, nullptr));
    CHECK_EQ(hipblasSaxpy(handle, 2, x, x, 1, x + 2, 0), HIPBLAS_STATUS_INVALID_VALUE);
    CHECK_EQ(hipblasGemmEx(handle, N, N, 1, 1, 1, x, x, HIPBLAS_R_8I, 1, x, HIPBLAS_R_8I, 1, x, x,
                           HIPBLAS_R_32I, 1, HIPBLAS_R_32I, HIPBLAS_GEMM_DEFAULT),
             HIPBLAS_STATUS_NOT_SUPPORTED);
    CHECK_EQ(std::string(hipblasStatusToString(HIPBLAS_STATUS_INVALID_VALUE)),
             "HIPBLAS_STATUS_INVALID_VALUE");
}
