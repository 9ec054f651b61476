/* SPDX-License-Identifier: BSD-3-Clause */
/* An ordinary two-rank MPI program: the one-way time of a message between CUDA buffers.
 * Usage: bench-latency LABEL */
#include "compare.h"
#include "cuda_calls.h"

#include <mpi.h>
#include <string.h>

enum { MAX_SIZE = 4096, ROUNDS = 7, TRIPS = 100 };

static int rank;

static double time_round(const void *out, void *in, int size)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int leg = 0; leg < 2 * TRIPS; leg++) {
        if (leg % 2 == rank) {
            MPI_Send(out, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return (now() - start) / (2 * TRIPS);
}

static double measure(char *out, char *in, int size)
{
    char bytes[MAX_SIZE], expected[MAX_SIZE];
    double rounds[ROUNDS];
    CU(cuMemsetD8, (CUdeviceptr) out, 1 + rank, MAX_SIZE);
    CU(cuMemsetD8, (CUdeviceptr) in, 0, MAX_SIZE);
    CU(cuStreamSynchronize, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        rounds[round] = time_round(out, in, size);
    }
    CU(cuMemcpy, (CUdeviceptr) bytes, (CUdeviceptr) in, size);
    if (memcmp(bytes, memset(expected, 2 - rank, size), size) != 0) {
        fprintf(stderr, "rank %d received wrong data\n", rank);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return median(rounds, ROUNDS);
}

int main(int argc, char **argv)
{
    cuda_start();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *out = cuda_alloc(MAX_SIZE), *in = cuda_alloc(MAX_SIZE);
    double small = measure(out, in, 8), page = measure(out, in, MAX_SIZE);
    if (rank == 0) {
        printf("%-46s %11.1f %11.1f\n", argc > 1 ? argv[1] : "", 1e6 * small, 1e6 * page);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
