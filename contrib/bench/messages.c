/* SPDX-License-Identifier: BSD-3-Clause */
/* An ordinary two-rank MPI program: one-way times of larger, strided and host messages.
 * Usage: bench-messages LABEL contiguous|face|host|host-without-gpu */
#include "compare.h"
#include "cuda_calls.h"

#include <mpi.h>
#include <stdint.h>
#include <string.h>

enum { EDGE = 256, GRID = EDGE * EDGE * EDGE, MAX_ROUNDS = 15 };

static const double round_seconds = 0.02, row_seconds = 1;

static int rank;

static double time_round(const void *out, void *in, int count, MPI_Datatype type, int trips)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int leg = 0; leg < 2 * trips; leg++) {
        if (leg % 2 == rank) {
            MPI_Send(out, count, type, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    double seconds = (now() - start) / (2 * trips);
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

/* The median of the rounds that fit in a row's time, after one that warms up. */
static void measure(const void *out, void *in, int count, MPI_Datatype type)
{
    double rounds[MAX_ROUNDS], spent = 0, latest = time_round(out, in, count, type, 1);
    size_t done = 0;
    while (done < MAX_ROUNDS && spent < row_seconds) {
        int trips = 1 + (int) (round_seconds / (2 * latest));
        rounds[done++] = latest = time_round(out, in, count, type, trips);
        spent += 2 * trips * latest;
    }
    if (rank == 0) {
        printf(" %11.3f", 1e6 * median(rounds, done));
    }
}

static void require(int condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "rank %d: %s\n", rank, complaint);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

/* Sends `span` elements of a grid, or with a stride every so many of them, and checks them all. */
static void measure_on_device(size_t span, int stride)
{
    static char *out, *in;
    static uint64_t host[GRID];
    if (!out) {
        out = cuda_alloc(sizeof host);
        in = cuda_alloc(sizeof host);
        for (size_t i = 0; i < GRID; i++) {
            host[i] = 2 * i + rank + 1;
        }
        CU(cuMemcpy, (CUdeviceptr) out, (CUdeviceptr) host, sizeof host);
    }
    CU(cuMemsetD8, (CUdeviceptr) in, 0, sizeof host);
    CU(cuStreamSynchronize, NULL);

    MPI_Datatype type;
    MPI_Type_vector((int) span / stride, 1, stride, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);
    measure(out, in, stride == 1 ? (int) span : 1, stride == 1 ? MPI_UINT64_T : type);
    MPI_Type_free(&type);

    CU(cuMemcpy, (CUdeviceptr) host, (CUdeviceptr) in, span * sizeof *host);
    for (size_t i = 0; i < span; i++) {
        require(host[i] == (i % stride == 0 ? 2 * i + 2 - rank : 0), "wrong data");
    }
}

static void measure_on_host(void)
{
    uint64_t *words = calloc(GRID, sizeof *words);
    require(words != NULL, "out of memory");
    words[0] = rank + 1;
    measure(words, words + 8, 1, MPI_UINT64_T);
    require(words[8] == (uint64_t) (2 - rank), "wrong data");
    free(words);
}

int main(int argc, char **argv)
{
    const char *row = argc == 3 ? argv[2] : "";
    if (strcmp(row, "host-without-gpu") != 0) {
        cuda_start();
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("%-34s", argc > 1 ? argv[1] : "");
    }
    if (strcmp(row, "contiguous") == 0) {
        static const size_t spans[] = {1, 512, 8192, GRID / 128, GRID / 8, GRID};
        for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
            measure_on_device(spans[i], 1);
        }
    } else if (strcmp(row, "face") == 0) {
        measure_on_device(GRID, EDGE);
    } else {
        require(strncmp(row, "host", 4) == 0, "no such row; see contrib/bench/run-mpi");
        measure_on_host();
    }
    if (rank == 0) {
        printf("\n");
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
