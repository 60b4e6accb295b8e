// Solves Laplace's equation on an N x N grid by Jacobi's method. Each MPI rank owns a band of rows
// and replays a graph of its own, whose host nodes exchange the bands' edges.
//
//     OMPI_CXX=aqlgraph-hipcc mpicxx jacobi.hip -o jacobi && mpirun -n 2 ./jacobi [N]

#define OMPI_SKIP_MPICXX
#include <hip/hip_runtime.h>
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// A rank that only exited would leave the others waiting.
[[noreturn]] void stop(const char* what, const char* why) {
    std::fprintf(stderr, "%s: %s\n", what, why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::abort();
}

#define HIP(call)                                                                                  \
    do {                                                                                           \
        if (hipError_t error = (call); error != hipSuccess) stop(#call, hipGetErrorString(error)); \
    } while (0)

constexpr int max_n = 4096, sweeps_per_launch = 20;
constexpr double tolerance = 1e-7;

// The boundary's values. They are harmonic, so they are also the solution.
double exact(int row, int column, int n) {
    double x = column / (n + 1.0), y = row / (n + 1.0);
    return x * x - y * y;
}

// The rows of one rank, with a frame of one cell: the boundary, or a neighbour's edge.
struct Band {
    Band(int n, int rank, int ranks)
        : first(n * rank / ranks), rows(n * (rank + 1) / ranks - first), width(n + 2),
          above(rank > 0 ? rank - 1 : MPI_PROC_NULL),
          below(rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL) {}

    int first, rows, width, above, below;
    // Four pinned rows: the top and bottom edges that go out, and the two that come in.
    double* staging = nullptr;
};

__global__ void sweep(const double* from, double* to, int rows, int width) {
    int column = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    int row = 1 + blockIdx.y * blockDim.y + threadIdx.y;
    if (row <= rows && column < width - 1) {
        int i = row * width + column;
        to[i] = 0.25 * (from[i - 1] + from[i + 1] + from[i - width] + from[i + width]);
    }
}

// Non-negative doubles are ordered as their bits are, so an integer maximum serves.
__global__ void largest_change(const double* a, const double* b, int rows, int width,
                               double* largest) {
    int row = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    if (row > rows) return;
    double change = 0;
    for (int i = row * width + 1; i < (row + 1) * width - 1; ++i) {
        change = fmax(change, fabs(a[i] - b[i]));
    }
    atomicMax(reinterpret_cast<unsigned long long*>(largest),
              static_cast<unsigned long long>(__double_as_longlong(change)));
}

// A host node. It runs on one of the runtime's threads, and may not call HIP.
void exchange_edges(void* data) {
    const Band& band = *static_cast<Band*>(data);
    auto shift = [&](int out, int to, int in, int from) {
        MPI_Sendrecv(band.staging + out * band.width, band.width, MPI_DOUBLE, to, 0,
                     band.staging + in * band.width, band.width, MPI_DOUBLE, from, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
    shift(0, band.above, 3, band.below);
    shift(1, band.below, 2, band.above);
}

void enqueue_sweep(Band& band, double* from, double* to, hipStream_t stream) {
    auto copy_row = [&](double* target, int target_row, const double* source, int source_row) {
        HIP(hipMemcpyAsync(target + target_row * band.width, source + source_row * band.width,
                           band.width * sizeof(double), hipMemcpyDefault, stream));
    };
    copy_row(band.staging, 0, from, 1);
    copy_row(band.staging, 1, from, band.rows);
    HIP(hipLaunchHostFunc(stream, exchange_edges, &band));
    if (band.above != MPI_PROC_NULL) copy_row(from, 0, band.staging, 2);
    if (band.below != MPI_PROC_NULL) copy_row(from, band.rows + 1, band.staging, 3);
    dim3 block(32, 8), grid((band.width + 31) / 32, (band.rows + 7) / 8);
    sweep<<<grid, block, 0, stream>>>(from, to, band.rows, band.width);
}

// Iterates on `cells` until no rank's cells change by more than the tolerance. Returns the sweeps.
int solve(Band& band, std::vector<double>& cells) {
    size_t bytes = cells.size() * sizeof(double);
    double *even, *odd, *largest;
    for (double** grid : {&even, &odd}) {
        HIP(hipMalloc(grid, bytes));
        HIP(hipMemcpy(*grid, cells.data(), bytes, hipMemcpyHostToDevice));
    }
    HIP(hipMalloc(&largest, sizeof(double)));
    HIP(hipHostMalloc(&band.staging, 4 * band.width * sizeof(double)));

    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t exec;
    HIP(hipStreamCreate(&stream));
    HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int pair = 0; pair < sweeps_per_launch / 2; ++pair) {
        enqueue_sweep(band, even, odd, stream);
        enqueue_sweep(band, odd, even, stream);
    }
    HIP(hipMemsetAsync(largest, 0, sizeof(double), stream));
    largest_change<<<(band.rows + 63) / 64, 64, 0, stream>>>(even, odd, band.rows, band.width,
                                                             largest);
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));

    int sweeps = 0;
    for (double change = INFINITY; change > tolerance; sweeps += sweeps_per_launch) {
        HIP(hipGraphLaunch(exec, stream));
        // After this no host node is running, so this thread may call MPI.
        HIP(hipStreamSynchronize(stream));
        HIP(hipMemcpy(&change, largest, sizeof(double), hipMemcpyDeviceToHost));
        MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    HIP(hipMemcpy(cells.data(), even, bytes, hipMemcpyDeviceToHost));

    HIP(hipGraphExecDestroy(exec));
    HIP(hipGraphDestroy(graph));
    HIP(hipStreamDestroy(stream));
    HIP(hipHostFree(band.staging));
    for (double* buffer : {even, odd, largest}) HIP(hipFree(buffer));
    return sweeps;
}

int main(int argc, char** argv) {
    // Host nodes call MPI from other threads than this one, though never two at once.
    int level, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED) stop("MPI", "MPI_THREAD_SERIALIZED is not available");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char* end = nullptr;
    long n = argc > 1 ? std::strtol(argv[1], &end, 10) : 64;
    if (argc > 2 || (end && *end) || n < ranks || n > max_n) {
        stop("usage", "jacobi [N], with N from the number of ranks to 4096");
    }

    Band band(n, rank, ranks);
    std::vector<double> cells((band.rows + 2) * band.width);
    for (int i = 0; i < int(cells.size()); ++i) {
        int row = band.first + i / band.width, column = i % band.width;
        bool is_boundary = row == 0 || row == n + 1 || column == 0 || column == n + 1;
        cells[i] = is_boundary ? exact(row, column, n) : 1;
    }
    int sweeps = solve(band, cells);

    double error = 0;
    for (int i = band.width; i < (band.rows + 1) * band.width; ++i) {
        double solution = exact(band.first + i / band.width, i % band.width, n);
        error = std::max(error, std::fabs(cells[i] - solution));
    }
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) std::printf("%d sweeps, largest error %.17g\n", sweeps, error);
    MPI_Finalize();
    // The error that remains is about 2 (N + 1)² / π² times the last change.
    return error < tolerance * (n + 1) * (n + 1) ? 0 : 1;
}
