/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective's arguments, in the same form for every collective, mode and width. */
#ifndef AGATE_MPI_COLL_ARGS_H
#define AGATE_MPI_COLL_ARGS_H

#include "mem/contents.h"

enum coll_type {
    COLL_BARRIER,
    COLL_BCAST,
    COLL_GATHER,
    COLL_SCATTER,
    COLL_ALLGATHER,
    COLL_ALLTOALL,
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLTOALL,
    COLL_REDUCE,
    COLL_ALLREDUCE,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_REDUCE_SCATTER,
};

/* A width is 0 if the call has no such array. */
struct coll_buffer {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
    const void *counts;
    const void *displacements;
    const MPI_Datatype *types;
    unsigned char count_width, displacement_width;
    bool has_types;
};

/* A broadcast has only `send`. Both buffers of a reduction have its count and its type. */
struct coll_args {
    enum coll_type type;
    int root;
    struct coll_buffer send, receive;
    MPI_Op op;
    MPI_Comm comm;
    MPI_Info info;

    /* Makes the library's call with these. */
    int (*call_library)(const struct coll_args *args, MPI_Request *request);
};

static inline struct numbers coll_counts(const struct coll_buffer *buffer)
{
    return (struct numbers){buffer->counts, buffer->count_width};
}

#endif
