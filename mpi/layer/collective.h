/* SPDX-License-Identifier: BSD-3-Clause */
/* Which buffers of a collective matter on this rank, and which of their bytes are read and written.
 * Each rank stages on its own and the library runs its usual algorithm, so ranks may hold different
 * kinds of memory, or run without the layer. An argument that does not matter is never looked at.
 */
#ifndef AGATE_MPI_COLLECTIVE_H
#define AGATE_MPI_COLLECTIVE_H

#include "blocks.h"

void collective_bcast(struct call *call, const struct operand *buffer, int root);

typedef void exchange_function(struct call *call, const struct blocks *send,
                               const struct blocks *receive, int root);

/* Those without a root ignore it. */
exchange_function collective_gather, collective_scatter, collective_allgather, collective_alltoall,
    collective_neighbor_allgather, collective_neighbor_alltoall;

/* `send` and `receive` have the count of the call, if it has one. */
struct reduction {
    struct operand send;
    struct operand receive;
    struct numbers counts; /* of MPI_Reduce_scatter */
    int root;
    MPI_Op op;
};

/* For MPI_Reduce_scatter and its block form: sets the counts of `send` and `receive` to those of
 * the whole buffers. Returns false if the arguments make no sense. */
bool reduction_count_blocks(struct reduction *reduction, int ranks, int rank);

typedef void reduction_function(struct call *call, struct reduction reduction);

reduction_function collective_reduce, collective_allreduce, collective_exscan,
    collective_reduce_scatter, collective_reduce_local;

#endif
