/* SPDX-License-Identifier: BSD-3-Clause */
/* Broadcasts a device buffer, which over the library alone is a crash. Built as a program, or with
 * MODULE as a library that does so as it is loaded. */
#include <agate/agate.h>
#include <mpi.h>
#include <stdio.h>

/* A reference from data, which the loader binds apart from the calls. */
int (*broadcast)(void *, int, MPI_Datatype, int, MPI_Comm) = MPI_Bcast;

static int exchange(void)
{
    int rank, value = 0;
    agate_device_t *device;
    void *buffer;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (agate_init() != AGATE_SUCCESS || agate_device_get(0, &device) != AGATE_SUCCESS ||
        agate_mem_alloc(device, sizeof value, &buffer) != AGATE_SUCCESS) {
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    agate_copy(buffer, &(int){rank == 0 ? 42 : 0}, sizeof value);
    broadcast(buffer, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Isend(buffer, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("rank %d got %d\n", rank, value);
    agate_mem_free(buffer);
    agate_finalize();
    return MPI_Finalize();
}

#ifdef MODULE
__attribute__((constructor)) static void on_load(void)
{
    exchange();
}
#else
int main(void)
{
    return exchange();
}
#endif
