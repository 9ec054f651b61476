/* SPDX-License-Identifier: BSD-3-Clause */
/* Partitioned messages: by rendezvous between members, and otherwise through the library. */
#ifndef AGATE_MPI_P2P_PARTITIONED_H
#define AGATE_MPI_P2P_PARTITIONED_H

#include "core/request.h"
#include "transport/message.h"

/* The library's MPI_Psend_init or MPI_Precv_init. */
typedef int partitioned_init_function(void *buffer, int partitions, MPI_Count count,
                                      MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                                      MPI_Info info, MPI_Request *request);

/* `message` has the count of one partition. */
void partitioned_init(struct call *call, partitioned_init_function *init, struct message *message,
                      int partitions, bool is_send, MPI_Info info, MPI_Request *request);

/* Both refuse a request of another kind. */
void partitioned_ready(struct call *call, struct request *request, int first, int last);
void partitioned_arrived(struct call *call, struct request *request, int partition, int *flag);

#endif
