/* SPDX-License-Identifier: BSD-3-Clause */
/* What WIDEST() calls over a library without large counts. Each has the arguments of the
 * large-count form, and raises MPI_ERR_COUNT for a count that the library's own form cannot take.
 * Included by library.h. */
#ifndef AGATE_MPI_LARGE_COUNT_H
#define AGATE_MPI_LARGE_COUNT_H

#include <mpi.h>

typedef int narrowing_send_t(const void *buffer, MPI_Count count, MPI_Datatype type, int peer,
                             int tag, MPI_Comm comm, MPI_Request *request);
typedef int narrowing_receive_t(void *buffer, MPI_Count count, MPI_Datatype type, int peer, int tag,
                                MPI_Comm comm, MPI_Request *request);

narrowing_send_t narrowing_MPI_Isend, narrowing_MPI_Ibsend, narrowing_MPI_Issend,
    narrowing_MPI_Irsend, narrowing_MPI_Send_init;
narrowing_receive_t narrowing_MPI_Irecv, narrowing_MPI_Recv_init;

int narrowing_MPI_Imrecv(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                         MPI_Request *request);
int narrowing_MPI_Sendrecv(const void *out, MPI_Count out_count, MPI_Datatype out_type, int to,
                           int out_tag, void *in, MPI_Count in_count, MPI_Datatype in_type,
                           int from, int in_tag, MPI_Comm comm, MPI_Status *status);
int narrowing_MPI_Iallreduce(const void *in, void *out, MPI_Count count, MPI_Datatype type,
                             MPI_Op op, MPI_Comm comm, MPI_Request *request);

#endif
