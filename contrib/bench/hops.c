/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages between two ranks that are ordered on a CUDA stream: by synchronising it and calling
 * MPI, or by <agate/mpix.h>. Prints microseconds, and checks that the data arrived.
 *
 * Usage: bench-hops LABEL synchronise|enqueue|matched [depth] */
#include "compare.h"
#include "cuda_calls.h"

#include <agate/mpix.h>

#include <stdbool.h>
#include <string.h>

/* So that one program serves with the layer and without. */
#pragma weak MPIX_Info_set_hex
#pragma weak MPIX_Stream_create
#pragma weak MPIX_Stream_free
#pragma weak MPIX_Stream_comm_create
#pragma weak MPIX_Send_enqueue
#pragma weak MPIX_Recv_enqueue
#pragma weak MPIX_Matchall
#pragma weak MPIX_Start_enqueue
#pragma weak MPIX_Wait_enqueue

enum way { SYNCHRONISE, ENQUEUE, MATCHED, WAYS };
enum { ROUNDS = 7, ROUND_TRIPS = 100, LARGEST = 16 << 20 };

static enum way way;
static int rank;
static MPI_Comm comm;
static CUstream stream;
static char *buffers[2]; /* to send from, and to receive into */
static MPI_Request requests[2];

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "bench-hops: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void hop(int sender, int size)
{
    bool receives = rank != sender;
    if (way == MATCHED) {
        MPIX_Start_enqueue(&requests[receives]);
        MPIX_Wait_enqueue(&requests[receives], MPI_STATUS_IGNORE);
    } else if (receives) {
        (way == ENQUEUE ? MPIX_Recv_enqueue : MPI_Recv)(buffers[1], size, MPI_BYTE, !rank, 0, comm,
                                                        MPI_STATUS_IGNORE);
    } else if (way == ENQUEUE) {
        MPIX_Send_enqueue(buffers[0], size, MPI_BYTE, !rank, 0, comm);
    } else {
        CU(cuStreamSynchronize, stream);
        MPI_Send(buffers[0], size, MPI_BYTE, !rank, 0, comm);
    }
}

/* Rank 0 sends `burst` messages, and rank 1 answers with one. */
static double time_round(int size, int burst, int repeats, unsigned char mark)
{
    CU(cuMemsetD8Async, (CUdeviceptr) buffers[0], mark + rank, size, stream);
    CU(cuStreamSynchronize, stream);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int i = 0; i < repeats * (burst + 1); i++) {
        hop(i % (burst + 1) == burst, size);
    }
    CU(cuStreamSynchronize, stream);
    double seconds = now() - start;
    unsigned char last;
    CU(cuMemcpy, (CUdeviceptr) &last, (CUdeviceptr) (buffers[1] + size - 1), 1);
    if (last != (unsigned char) (mark + !rank)) {
        fail("the wrong data arrived");
    }
    return seconds / (repeats * (burst + 1));
}

static void measure(int size, int burst, int repeats, int rounds)
{
    static unsigned char mark;
    double times[ROUNDS];
    if (way == MATCHED) {
        MPI_Send_init(buffers[0], size, MPI_BYTE, !rank, 0, comm, &requests[0]);
        MPI_Recv_init(buffers[1], size, MPI_BYTE, !rank, 0, comm, &requests[1]);
        MPIX_Matchall(2, requests);
    }
    for (int round = 0; round < rounds; round++) {
        times[round] = time_round(size, burst, repeats, ++mark);
    }
    for (int i = 0; way == MATCHED && i < 2; i++) {
        MPI_Request_free(&requests[i]);
    }
    if (rank == 0) {
        printf(" %9.1f", median(times, rounds) * 1e6);
    }
}

static MPIX_Stream bind_stream(void)
{
    MPIX_Stream bound;
    MPI_Info info;
    if (!MPIX_Stream_create) {
        fail("this way needs agate-run");
    }
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &stream, sizeof(CUstream));
    MPIX_Stream_create(info, &bound);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, bound, &comm);
    return bound;
}

int main(int argc, char **argv)
{
    static const char *const ways[] = {"synchronise", "enqueue", "matched"};
    static const int sizes[] = {8, 4 << 10, 64 << 10, 1 << 20, LARGEST};
    cuda_start();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm = MPI_COMM_WORLD, &rank);
    while (argc > 2 && way < WAYS && strcmp(argv[2], ways[way]) != 0) {
        way++;
    }
    if (argc < 3 || way == WAYS) {
        fail("usage: bench-hops LABEL synchronise|enqueue|matched [depth]");
    }
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    buffers[0] = cuda_alloc(LARGEST);
    buffers[1] = cuda_alloc(LARGEST);
    MPIX_Stream bound = way == SYNCHRONISE ? MPIX_STREAM_NULL : bind_stream();

    if (rank == 0) {
        printf("%-32s", argv[1]);
    }
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        measure(sizes[i], 1, sizes[i] < LARGEST ? ROUND_TRIPS : 5, ROUNDS);
    }
    for (int depth = 100; argc > 3 && depth <= 10000; depth *= 10) {
        measure(8, depth, 1, 3);
    }
    if (rank == 0) {
        printf("\n");
    }
    if (way != SYNCHRONISE) {
        MPI_Comm_free(&comm);
        MPIX_Stream_free(&bound);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
