/* SPDX-License-Identifier: BSD-3-Clause */
/* A profiler of the usual kind, which the layer must neither hide nor be hidden by. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    sends++;
    return PMPI_Isend(buffer, count, type, peer, tag, comm, request);
}

int MPI_Finalize(void)
{
    printf("the profiler saw %d sends\n", sends);
    return PMPI_Finalize();
}
