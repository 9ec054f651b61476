/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective's arguments, in the same form for every collective, mode and width. */
#ifndef AGATE_MPI_COLL_ARGS_H
#define AGATE_MPI_COLL_ARGS_H

#include "transport/blocks.h"

enum coll_type {
    COLL_BARRIER,
    COLL_BCAST,
    COLL_GATHER,
    COLL_SCATTER,
    COLL_ALLGATHER,
    COLL_ALLTOALL,
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLTOALL,
    COLL_REDUCE, /* the first of the reductions */
    COLL_ALLREDUCE,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_REDUCE_SCATTER,
    COLL_TYPES
};

enum coll_mode { COLL_BLOCKING, COLL_NONBLOCKING, COLL_PERSISTENT };

enum direction { INPUT, OUTPUT, DIRECTIONS };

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
    enum coll_mode mode;
    bool is_large;  /* its counts are MPI_Counts */
    bool is_queued; /* on a stream, so there is no call of the library's whose result it must match
                     */

    /* Makes the library's call with these. */
    int (*call_library)(const struct coll_args *args, MPI_Request *request);
};

static inline struct numbers coll_counts(const struct coll_buffer *buffer)
{
    return (struct numbers){buffer->counts, buffer->count_width};
}

static inline struct blocks coll_blocks(struct coll_buffer *buffer)
{
    return (struct blocks){.operand = {&buffer->address, buffer->count, &buffer->type},
                           .counts = coll_counts(buffer),
                           .displacements =
                               buffer->displacement_width > 0 ? &buffer->displacements : NULL,
                           .displacement_width = buffer->displacement_width,
                           .types = buffer->has_types ? &buffer->types : NULL};
}

static inline bool coll_is_among_neighbors(enum coll_type type)
{
    return type == COLL_NEIGHBOR_ALLGATHER || type == COLL_NEIGHBOR_ALLTOALL;
}

/* The elements of the input of MPI_Reduce_scatter or its block form. */
struct scattered {
    MPI_Count total, before, own; /* the last two of one rank's block */
};

/* Returns false if the arguments make no sense. */
static inline bool coll_count_scattered(const struct coll_args *args, int ranks, int rank,
                                        struct scattered *found)
{
    struct numbers counts = coll_counts(&args->receive);
    if (counts.width > 0 && !counts.values) {
        return false;
    }
    *found = (struct scattered){0};
    for (int i = 0; i < ranks; i++) {
        MPI_Count count = counts.values ? number_at(counts, i) : args->receive.count;
        *found = i == rank ? (struct scattered){found->total, found->total, count} : *found;
        if (count < 0 || __builtin_add_overflow(found->total, count, &found->total)) {
            return false;
        }
    }
    return true;
}

#endif
