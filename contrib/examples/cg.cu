/* SPDX-License-Identifier: BSD-3-Clause */
/* Conjugate gradients for Poisson's equation, with a cube of cells to each rank. A whole iteration,
 * with its halo exchange and its two dot products, is one CUDA graph.
 *
 *     nvcc -arch=native -ccbin mpicxx -c cg.cu $(pkg-config --cflags agate-mpi-openmpi)
 *     mpicxx cg.o $(pkg-config --libs agate-mpi-openmpi) -L$CUDA_HOME/lib64 -lcudart -o cg
 *     mpirun -n 2 ./cg [EDGE]
 *
 * With -DSYNCHRONISE it does the same the usual way, for any CUDA-aware MPI. The solution is known,
 * and every cell is checked at the end. */
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <vector>

#ifndef SYNCHRONISE
#include <agate/mpix.h>
#endif

enum { THREADS = 256, WARP = 32, ITERATIONS_PER_EDGE = 10, SOLVES = 5 };

/* The dot products. Each is summed in its `part`, which the next kernel but one clears again. */
struct scalars {
    double rr, old_rr, pq;
    double rr_part, pq_part;
};

/* The cubes lie in a row along the slowest axis, and `p` has a halo plane at either end. */
struct solver {
    int edge, cells, below, above;
    double *x, *r, *p, *q;
    scalars *dots;
    cudaStream_t stream;
    MPI_Comm comm;
};

[[noreturn]] static void fail(const char *why)
{
    fprintf(stderr, "cg: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fail(cudaGetErrorString(error));
    }
}

static __host__ __device__ double laplacian(const double *v, int edge, int i)
{
    int column = i % edge, row = i / edge % edge;
    return 6 * v[i] - v[i - edge * edge] - v[i + edge * edge] - (column > 0 ? v[i - 1] : 0) -
           (column < edge - 1 ? v[i + 1] : 0) - (row > 0 ? v[i - edge] : 0) -
           (row < edge - 1 ? v[i + edge] : 0);
}

static __device__ void add_to(double *sum, double term)
{
    __shared__ double of_warps[THREADS / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        term += __shfl_down_sync(~0U, term, distance);
    }
    if (threadIdx.x % WARP == 0) {
        of_warps[threadIdx.x / WARP] = term;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < THREADS / WARP; warp++) {
            term += of_warps[warp];
        }
        atomicAdd(sum, term);
    }
}

static __device__ double ratio(double a, double b)
{
    return b != 0 ? a / b : 0;
}

static __global__ void multiply(solver s)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i == 0) {
        s.dots->old_rr = s.dots->rr;
        s.dots->rr_part = 0;
    }
    add_to(&s.dots->pq_part, i < s.cells ? s.p[i] * (s.q[i] = laplacian(s.p, s.edge, i)) : 0);
}

/* In these two, `given` is the dot product if the host has summed that, and otherwise NAN. */
static __global__ void step(solver s, double given)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    double alpha = ratio(s.dots->old_rr, isnan(given) ? s.dots->pq : given), r = 0;
    if (i < s.cells) {
        s.x[i] += alpha * s.p[i];
        r = s.r[i] -= alpha * s.q[i];
    }
    add_to(&s.dots->rr_part, r * r);
}

static __global__ void turn(solver s, double given)
{
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < s.cells) {
        s.p[i] = s.r[i] + ratio(isnan(given) ? s.dots->rr : given, s.dots->old_rr) * s.p[i];
    }
    if (i == 0) {
        s.dots->pq_part = 0;
    }
    if (i == 0 && !isnan(given)) {
        s.dots->rr = given;
    }
}

#ifndef SYNCHRONISE

static void exchange_halo(const solver &s)
{
    int plane = s.edge * s.edge;
    MPI_Request requests[4];
    MPIX_Irecv_enqueue(s.p - plane, plane, MPI_DOUBLE, s.below, 0, s.comm, &requests[0]);
    MPIX_Irecv_enqueue(s.p + s.cells, plane, MPI_DOUBLE, s.above, 0, s.comm, &requests[1]);
    MPIX_Isend_enqueue(s.p, plane, MPI_DOUBLE, s.below, 0, s.comm, &requests[2]);
    MPIX_Isend_enqueue(s.p + s.cells - plane, plane, MPI_DOUBLE, s.above, 0, s.comm, &requests[3]);
    MPIX_Waitall_enqueue(4, requests, MPI_STATUSES_IGNORE);
}

static double sum(const solver &s, const double *part, double *total)
{
    MPIX_Allreduce_enqueue(part, total, 1, MPI_DOUBLE, MPI_SUM, s.comm);
    return NAN;
}

#else

static void exchange_halo(const solver &s)
{
    int plane = s.edge * s.edge;
    MPI_Request requests[4];
    check(cudaStreamSynchronize(s.stream));
    MPI_Irecv(s.p - plane, plane, MPI_DOUBLE, s.below, 0, s.comm, &requests[0]);
    MPI_Irecv(s.p + s.cells, plane, MPI_DOUBLE, s.above, 0, s.comm, &requests[1]);
    MPI_Isend(s.p, plane, MPI_DOUBLE, s.below, 0, s.comm, &requests[2]);
    MPI_Isend(s.p + s.cells - plane, plane, MPI_DOUBLE, s.above, 0, s.comm, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

/* Libraries sum one number quickest in host memory. */
static double sum(const solver &s, const double *part, double *)
{
    static double *pinned;
    check(pinned ? cudaSuccess : cudaMallocHost(&pinned, sizeof *pinned));
    check(cudaMemcpyAsync(pinned, part, sizeof *pinned, cudaMemcpyDefault, s.stream));
    check(cudaStreamSynchronize(s.stream));
    double total = *pinned;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, s.comm);
    return total;
}

#endif

static void iterate(const solver &s)
{
    int blocks = (s.cells - 1) / THREADS + 1;
    exchange_halo(s);
    multiply<<<blocks, THREADS, 0, s.stream>>>(s);
    double pq = sum(s, &s.dots->pq_part, &s.dots->pq);
    step<<<blocks, THREADS, 0, s.stream>>>(s, pq);
    double rr = sum(s, &s.dots->rr_part, &s.dots->rr);
    turn<<<blocks, THREADS, 0, s.stream>>>(s, rr);
}

/* This rank's cells and halo planes of it, which beyond the walls are zero. */
static std::vector<double> known_solution(const solver &s, int rank, int ranks)
{
    int plane = s.edge * s.edge;
    std::vector<double> x(s.cells + 2 * plane);
    for (size_t i = 0; i < x.size(); i++) {
        long cell = (long) rank * s.cells + (long) i - plane;
        x[i] = cell >= 0 && cell < (long) ranks * s.cells ? sin(0.37 * (double) (cell % 1009)) : 0;
    }
    return x;
}

/* Starts from zero, so that the residual is the right-hand side. */
static void restart(const solver &s, const double *solution)
{
    std::vector<double> b(s.cells);
    scalars dots = {};
    for (int i = 0; i < s.cells; i++) {
        b[i] = laplacian(solution, s.edge, i);
        dots.rr += b[i] * b[i];
    }
    MPI_Allreduce(MPI_IN_PLACE, &dots.rr, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    check(cudaMemset(s.x, 0, s.cells * sizeof *s.x));
    check(cudaMemcpy(s.r, b.data(), s.cells * sizeof *s.r, cudaMemcpyDefault));
    check(cudaMemcpy(s.p, b.data(), s.cells * sizeof *s.p, cudaMemcpyDefault));
    check(cudaMemcpy(s.dots, &dots, sizeof dots, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
}

static long count_wrong_cells(const solver &s, const double *solution)
{
    std::vector<double> x(s.cells);
    long wrong = 0;
    check(cudaMemcpy(x.data(), s.x, s.cells * sizeof *s.x, cudaMemcpyDefault));
    for (int i = 0; i < s.cells; i++) {
        wrong += !(fabs(x[i] - solution[i]) < 1e-6);
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return wrong;
}

static solver make_solver(int edge, int rank, int ranks)
{
    solver s = {};
    int devices, plane = edge * edge;
    s.edge = edge;
    s.cells = edge * plane;
    s.below = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    s.above = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    s.comm = MPI_COMM_WORLD;
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(rank % devices));
    check(cudaStreamCreateWithFlags(&s.stream, cudaStreamNonBlocking));
    size_t size = (4 * (size_t) s.cells + 2 * plane) * sizeof *s.x + sizeof *s.dots;
    check(cudaMalloc(&s.x, size));
    check(cudaMemset(s.x, 0, size));
    s.r = s.x + s.cells;
    s.q = s.r + s.cells;
    s.p = s.q + s.cells + plane;
    s.dots = (scalars *) (s.p + s.cells + plane);
    return s;
}

int main(int argc, char **argv)
{
#ifdef SYNCHRONISE
    cudaFree(nullptr); /* some libraries look for a context as they start */
#endif
    MPI_Init(&argc, &argv);
    int edge = argc > 1 ? atoi(argv[1]) : 64, iterations = ITERATIONS_PER_EDGE * edge, rank, ranks;
    if (edge < 2 || edge > 512) {
        fail("usage: cg [EDGE], with EDGE from 2 to 512");
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    solver s = make_solver(edge, rank, ranks);
    std::vector<double> with_halo = known_solution(s, rank, ranks), times;
    const double *solution = with_halo.data() + edge * edge;

#ifndef SYNCHRONISE
    MPI_Info info;
    MPIX_Stream stream;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &s.stream, sizeof s.stream);
    MPIX_Stream_create(info, &stream);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &s.comm);

    cudaGraph_t graph;
    cudaGraphExec_t iteration;
    check(cudaStreamBeginCapture(s.stream, cudaStreamCaptureModeGlobal));
    iterate(s);
    check(cudaStreamEndCapture(s.stream, &graph));
    check(cudaGraphInstantiate(&iteration, graph));
#endif

    for (int solve = 0; solve < SOLVES; solve++) {
        restart(s, solution);
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int i = 0; i < iterations; i++) {
#ifndef SYNCHRONISE
            check(cudaGraphLaunch(iteration, s.stream));
#else
            iterate(s);
#endif
        }
        check(cudaStreamSynchronize(s.stream));
        times.push_back(MPI_Wtime() - start);
    }

    long wrong = count_wrong_cells(s, solution);
    std::sort(times.begin(), times.end());
    if (rank == 0) {
        printf("%d^3 on each of %d ranks: %.0f iterations a second; %s\n", edge, ranks,
               iterations / times[SOLVES / 2], wrong == 0 ? "OK" : "WRONG");
    }
#ifndef SYNCHRONISE
    check(cudaGraphExecDestroy(iteration));
    check(cudaGraphDestroy(graph));
    MPI_Comm_free(&s.comm);
    MPIX_Stream_free(&stream);
#endif
    check(cudaFree(s.x));
    check(cudaStreamDestroy(s.stream));
    MPI_Finalize();
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
