/* SPDX-License-Identifier: BSD-3-Clause */
/* Heat diffusion in a box, a cube of it to each rank. The halo exchange is queued on the stream of
 * the kernels, so the CPU waits only at the end of a round.
 *
 *     nvcc -ccbin mpicxx -c stencil.cu $(pkg-config --cflags agate-mpi-openmpi)
 *     mpicxx stencil.o $(pkg-config --libs agate-mpi-openmpi) -L$CUDA_HOME/lib64 -lcudart -o
 * stencil mpirun -n 2 ./stencil [EDGE [ROUNDS [periodic|walled]]]
 *
 * With -DSYNCHRONISE it does the same the usual way, for any CUDA-aware MPI. It starts from a wave
 * whose decay is known exactly, and checks every point at the end. */
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mpi.h>
#include <vector>

#ifndef SYNCHRONISE
#include <agate/mpix.h>
#endif

enum { AXES = 3, FACES = 2 * AXES, STEPS_PER_ROUND = 100, THREADS = 256 };

/* One rank's cube, with a halo. Face f is at the low or high end (f % 2) of axis f / 2. */
struct cube {
    int edge;
    bool is_periodic;
    int ranks[AXES], place[AXES], neighbours[FACES];
    MPI_Comm comm;
    cudaStream_t stream;
    double *grids[2];
};

[[noreturn]] static void fail(const char *why)
{
    fprintf(stderr, "stencil: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fail(cudaGetErrorString(error));
    }
}

static __host__ __device__ int stride_of(int edge, int axis)
{
    return axis == 2 ? 1 : axis == 1 ? edge + 2 : (edge + 2) * (edge + 2);
}

static __host__ __device__ int index_of(int edge, int point)
{
    return (point / (edge * edge) + 1) * stride_of(edge, 0) +
           (point / edge % edge + 1) * stride_of(edge, 1) + point % edge + 1;
}

/* The plane that is sent through a face, or the halo beyond it. */
static __host__ __device__ int plane_of(int edge, int face, bool is_halo)
{
    return face % 2 == 0 ? 1 - is_halo : edge + is_halo;
}

static __global__ void diffuse(double *next, const double *now, int edge)
{
    int point = blockIdx.x * blockDim.x + threadIdx.x;
    if (point < edge * edge * edge) {
        int at = index_of(edge, point);
        double sum = 2 * now[at];
        for (int axis = 0; axis < AXES; axis++) {
            sum += now[at - stride_of(edge, axis)] + now[at + stride_of(edge, axis)];
        }
        next[at] = sum / 8;
    }
}

#ifndef SYNCHRONISE

struct halo {
    MPIX_Stream stream;
    MPI_Comm comm;
    MPI_Request requests[2][2 * FACES]; /* for each grid */
};

static MPI_Datatype face_type(int edge, int face, bool is_halo)
{
    int sizes[] = {edge + 2, edge + 2, edge + 2}, part[] = {edge, edge, edge}, starts[] = {1, 1, 1};
    part[face / 2] = 1;
    starts[face / 2] = plane_of(edge, face, is_halo);
    MPI_Datatype type;
    MPI_Type_create_subarray(AXES, sizes, part, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void halo_open(halo &halo, const cube &cube)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &cube.stream, sizeof cube.stream);
    MPIX_Stream_create(info, &halo.stream);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(cube.comm, halo.stream, &halo.comm);

    for (int grid = 0; grid < 2; grid++) {
        MPI_Request *requests = halo.requests[grid];
        for (int face = 0; face < FACES; face++) {
            MPI_Datatype out = face_type(cube.edge, face, false);
            MPI_Datatype in = face_type(cube.edge, face, true);
            int peer = cube.neighbours[face];
            MPI_Send_init(cube.grids[grid], 1, out, peer, face, halo.comm, &requests[face]);
            MPI_Recv_init(cube.grids[grid], 1, in, peer, face ^ 1, halo.comm,
                          &requests[FACES + face]);
            MPI_Type_free(&out);
            MPI_Type_free(&in);
        }
        MPIX_Matchall(2 * FACES, requests);
    }
}

static void halo_exchange(halo &halo, const cube &, int grid)
{
    MPIX_Startall_enqueue(2 * FACES, halo.requests[grid]);
    MPIX_Waitall_enqueue(2 * FACES, halo.requests[grid], MPI_STATUSES_IGNORE);
}

static void halo_close(halo &halo)
{
    for (auto &requests : halo.requests) {
        for (MPI_Request &request : requests) {
            MPI_Request_free(&request);
        }
    }
    MPI_Comm_free(&halo.comm);
    MPIX_Stream_free(&halo.stream);
}

#else

/* Libraries are slow at strided device data, so the faces are packed by hand. Those of the first
 * axis are whole planes, and go as they are. */
struct halo {
    double *packed[2];   /* out and in */
    unsigned packed_set; /* a bit for each face that needs it */
};

static __global__ void move_faces(double *grid, double *packed, int edge, unsigned set,
                                  bool is_halo)
{
    int face = blockIdx.y, axis = face / 2, point = blockIdx.x * blockDim.x + threadIdx.x;
    if (point < edge * edge && set >> face & 1) {
        double *in_grid = grid + plane_of(edge, face, is_halo) * stride_of(edge, axis) +
                          (point / edge + 1) * stride_of(edge, 0) +
                          (point % edge + 1) * stride_of(edge, AXES - axis);
        double *in_pack = packed + face * edge * edge + point;
        *(is_halo ? in_grid : in_pack) = *(is_halo ? in_pack : in_grid);
    }
}

static void halo_open(halo &halo, const cube &cube)
{
    halo.packed_set = 0;
    for (int face = 2; face < FACES; face++) {
        halo.packed_set |= (cube.neighbours[face] != MPI_PROC_NULL) << face;
    }
    for (double *&packed : halo.packed) {
        check(cudaMalloc(&packed, sizeof *packed * FACES * cube.edge * cube.edge));
    }
}

static void queue_move(const halo &halo, const cube &cube, int grid, bool is_halo)
{
    if (halo.packed_set != 0) {
        dim3 blocks((cube.edge * cube.edge - 1) / THREADS + 1, FACES);
        move_faces<<<blocks, THREADS, 0, cube.stream>>>(cube.grids[grid], halo.packed[is_halo],
                                                        cube.edge, halo.packed_set, is_halo);
    }
}

static void halo_exchange(halo &halo, const cube &cube, int grid)
{
    MPI_Request requests[2 * FACES];
    queue_move(halo, cube, grid, false);
    check(cudaStreamSynchronize(cube.stream));
    for (int i = 0; i < 2 * FACES; i++) {
        int face = i % FACES, peer = cube.neighbours[face];
        bool is_halo = i < FACES;
        int count = face < 2 ? stride_of(cube.edge, 0) : cube.edge * cube.edge;
        double *data = face < 2 ? cube.grids[grid] + plane_of(cube.edge, face, is_halo) * count
                                : halo.packed[is_halo] + face * count;
        if (is_halo) {
            MPI_Irecv(data, count, MPI_DOUBLE, peer, face ^ 1, cube.comm, &requests[i]);
        } else {
            MPI_Isend(data, count, MPI_DOUBLE, peer, face, cube.comm, &requests[i]);
        }
    }
    MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
    queue_move(halo, cube, grid, true);
}

static void halo_close(halo &halo)
{
    for (double *packed : halo.packed) {
        check(cudaFree(packed));
    }
}

#endif

static double wavenumber(const cube &cube, int axis)
{
    int length = cube.edge * cube.ranks[axis];
    return cube.is_periodic ? 2 * M_PI / length : M_PI / (length + 1);
}

static std::vector<double> wave(const cube &cube)
{
    int edge = cube.edge;
    std::vector<double> grid((size_t) (edge + 2) * stride_of(edge, 0));
    for (int point = 0; point < edge * edge * edge; point++) {
        int at = index_of(edge, point);
        grid[at] = 1;
        for (int axis = 0; axis < AXES; axis++) {
            int x = cube.place[axis] * edge + at / stride_of(edge, axis) % (edge + 2);
            grid[at] *= sin(wavenumber(cube, axis) * x + cube.is_periodic);
        }
    }
    return grid;
}

static long count_wrong_points(const cube &cube, int steps)
{
    std::vector<double> start = wave(cube), end(start.size());
    check(cudaMemcpy(end.data(), cube.grids[steps % 2], end.size() * sizeof end[0],
                     cudaMemcpyDefault));
    double each_step = 1. / 4;
    for (int axis = 0; axis < AXES; axis++) {
        each_step += cos(wavenumber(cube, axis)) / 4;
    }
    double decay = pow(each_step, steps);
    long wrong = 0;
    for (int point = 0; point < cube.edge * cube.edge * cube.edge; point++) {
        int at = index_of(cube.edge, point);
        wrong += !(fabs(end[at] - start[at] * decay) < 1e-9 * decay + 1e-14);
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, cube.comm);
    return wrong;
}

static cube make_cube(int edge, bool is_periodic)
{
    cube cube = {};
    cube.edge = edge;
    cube.is_periodic = is_periodic;
    int rank, size, devices, periods[] = {is_periodic, is_periodic, is_periodic};
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, AXES, cube.ranks);
    MPI_Cart_create(MPI_COMM_WORLD, AXES, cube.ranks, periods, false, &cube.comm);
    MPI_Comm_rank(cube.comm, &rank);
    MPI_Cart_coords(cube.comm, rank, AXES, cube.place);
    for (int face = 0; face < FACES; face += 2) {
        MPI_Cart_shift(cube.comm, face / 2, 1, &cube.neighbours[face], &cube.neighbours[face + 1]);
    }
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(rank % devices));
    check(cudaStreamCreate(&cube.stream));
    std::vector<double> start = wave(cube);
    for (double *&grid : cube.grids) {
        check(cudaMalloc(&grid, start.size() * sizeof *grid));
        check(cudaMemcpy(grid, start.data(), start.size() * sizeof *grid, cudaMemcpyDefault));
    }
    return cube;
}

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

int main(int argc, char **argv)
{
#ifdef SYNCHRONISE
    cudaFree(nullptr); /* some libraries look for a context as they start */
#endif
    MPI_Init(&argc, &argv);
    int edge = argc > 1 ? atoi(argv[1]) : 64, rounds = argc > 2 ? atoi(argv[2]) : 15;
    const char *ends = argc > 3 ? argv[3] : "periodic";
    bool is_periodic = strcmp(ends, "periodic") == 0;
    if (edge < 2 || edge > 1024 || rounds < 1 || rounds > 100000 ||
        (!is_periodic && strcmp(ends, "walled") != 0)) {
        fail("usage: stencil [EDGE [ROUNDS [periodic|walled]]], with EDGE from 2 to 1024");
    }
    cube cube = make_cube(edge, is_periodic);
    halo halo;
    halo_open(halo, cube);

    std::vector<double> queued, finished;
    for (int round = 0; round < rounds; round++) {
        MPI_Barrier(cube.comm);
        double start = MPI_Wtime();
        for (int step = 0; step < STEPS_PER_ROUND; step++) {
            halo_exchange(halo, cube, step % 2);
            diffuse<<<(edge * edge * edge - 1) / THREADS + 1, THREADS, 0, cube.stream>>>(
                cube.grids[1 - step % 2], cube.grids[step % 2], edge);
        }
        check(cudaGetLastError());
        queued.push_back(MPI_Wtime() - start);
        /* The CPU is free from here on. */
        check(cudaStreamSynchronize(cube.stream));
        finished.push_back(MPI_Wtime() - start);
    }

    long wrong = count_wrong_points(cube, rounds * STEPS_PER_ROUND);
    if (cube.place[0] + cube.place[1] + cube.place[2] == 0) {
        double microseconds = 1e6 / STEPS_PER_ROUND;
        printf("%d^3 %s: %.1f us a step, of which the CPU is needed for %.1f; %s\n", edge, ends,
               median(finished) * microseconds, median(queued) * microseconds,
               wrong == 0 ? "OK" : "WRONG");
    }
    halo_close(halo);
    for (double *grid : cube.grids) {
        check(cudaFree(grid));
    }
    check(cudaStreamDestroy(cube.stream));
    MPI_Comm_free(&cube.comm);
    MPI_Finalize();
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
