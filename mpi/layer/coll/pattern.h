/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective as a flow of bytes between ranks:
 *
 *     from \ to    a rank      EACH              ALL
 *     a rank       (a copy)    (a scatter)       Bcast, as OTHERS
 *     EACH         (gather)    Alltoall          Allgather
 *     ALL          Reduce      Reduce_scatter    Allreduce
 *
 * Data from ALL is reduced. An input that goes to EACH has a block for each rank, and so has an
 * output that comes from EACH. */
#ifndef AGATE_MPI_COLL_PATTERN_H
#define AGATE_MPI_COLL_PATTERN_H

#include "core/comm.h"
#include "mem/contents.h"
#include "sched/sched.h"

enum { EACH = -1, ALL = -2, OTHERS = -3 /* all but the rank that it is from */, NOT_LOCAL = -4 };

enum { MAX_LOCAL_RANKS = AGATE_REDUCE_MAX_BUFFERS };

enum direction { INPUT, OUTPUT, DIRECTIONS };

/* This rank's input or output: the packed form of a buffer, from `offset` on. Its count is 0 if
 * this rank has no such bytes. */
struct side {
    struct buffer buffer;
    size_t offset;
    bool is_over_input; /* an output that replaces input which other blocks still need */
};

static inline struct range side_range(const struct side *side)
{
    return (struct range){side->offset, side->buffer.region.size - side->offset};
}

/* A call, in ranks of the communicator. */
struct pattern {
    int from, to;
    size_t size;           /* of all the blocks that one buffer has */
    struct numbers counts; /* of the elements in each block, unless all are alike */
    struct arithmetic arithmetic;
    bool is_in_place;
    bool is_odd;                   /* on this rank, in a way that only the library can judge */
    const struct context *context; /* of the first side that is on a device */
    struct side sides[DIRECTIONS];
};

/* The part of it within a node, in local ranks. */
struct node_pattern {
    int from, to;
    int ranks;
    size_t size;                          /* if there are no blocks */
    struct range blocks[MAX_LOCAL_RANKS]; /* where each rank's is, in a buffer that has blocks */
    struct arithmetic arithmetic;
    const struct side *sides[DIRECTIONS];
    agate_device_t *device;
};

size_t pattern_block_size(const struct pattern *pattern, int ranks, int rank);

/* The pattern's own sides, between the local ranks `from` and `to`. */
void node_pattern_init(struct node_pattern *part, const struct pattern *pattern,
                       const struct comm *comm, int from, int to);

/* NOT_LOCAL for a rank on another node. EACH, ALL and OTHERS stay as they are. */
int local_rank_of(const struct comm *comm, int rank);

/* Whether a rank is among those that the data goes `to`, or comes `from`. */
static inline bool takes_part(int from, int to, enum direction direction, int rank)
{
    int end = direction == INPUT ? from : to;
    return end == OTHERS ? rank != from : end < 0 || rank == end;
}

static inline bool has_blocks(const struct node_pattern *part, enum direction direction)
{
    return (direction == INPUT ? part->to : part->from) == EACH;
}

static inline int block_count(const struct node_pattern *part, enum direction direction)
{
    return has_blocks(part, direction) ? part->ranks : 1;
}

/* Block `index` of the input or output of `rank`. */
struct range node_pattern_block(const struct node_pattern *part, int rank, enum direction direction,
                                int index);

/* Whether `rank` has any bytes of input, or of output. */
bool node_pattern_uses(const struct node_pattern *part, int rank, enum direction direction);

size_t node_pattern_longest_block(const struct node_pattern *part);

#endif
