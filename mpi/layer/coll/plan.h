/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective as a flow of bytes between ranks:
 *
 *     from \ to   a rank    EACH             ALL
 *     a rank      (a copy)  (a scatter)      Bcast, as OTHERS
 *     EACH        (gather)  Alltoall         Allgather
 *     ALL         Reduce    Reduce_scatter   Allreduce
 *
 * Data from ALL is reduced. An input that goes to EACH has a block for each rank, and so has an
 * output that comes from EACH. */
#ifndef AGATE_MPI_COLL_PLAN_H
#define AGATE_MPI_COLL_PLAN_H

#include "../datatype/contents.h"
#include "../node/peers.h"
#include "../region.h"
#include "operators.h"

enum { EACH = -1, ALL = -2, OTHERS = -3 /* all but the rank that it is from */ };
enum { MAX_SEATS = AGATE_REDUCE_MAX_BUFFERS };
enum direction { INPUT, OUTPUT, DIRECTIONS };

/* This rank's input or output: the packed form of a region, from `offset` on. */
struct side {
    struct region region;
    size_t offset;
    agate_device_t *device; /* NULL for host memory */
    bool is_over_input;     /* an output that replaces input which other blocks still need */
};

/* A call, in ranks of the communicator. */
struct pattern {
    int from, to;
    size_t size;           /* of all the blocks that one buffer has */
    struct numbers counts; /* of the elements in each block, unless all are alike */
    struct arithmetic arithmetic;
    struct side sides[DIRECTIONS];
    agate_device_t *device; /* of the first side that has one */
};

/* The part of it within a node, in seats of the team. */
struct plan {
    int from, to;
    int seats;
    size_t size;                    /* if there are no blocks */
    struct range blocks[MAX_SEATS]; /* where each seat's is, in a buffer that has blocks */
    struct arithmetic arithmetic;
    const struct side *sides[DIRECTIONS];
    agate_device_t *device;
};

size_t pattern_block_size(const struct pattern *pattern, int ranks, int rank);

/* The pattern's own sides, between the seats `from` and `to`. */
void plan_init(struct plan *plan, const struct pattern *pattern, const struct peers *peers,
               int from, int to);

/* The seat of a rank that is on this node, or NO_SEAT. EACH, ALL and OTHERS stay as they are. */
enum { NO_SEAT = -4 };
int seat_of(const struct peers *peers, int rank);

/* Whether a rank or seat is among those that the data goes `to`, or comes `from`. */
static inline bool takes_part(int from, int to, enum direction direction, int who)
{
    int end = direction == INPUT ? from : to;
    return end == OTHERS ? who != from : end < 0 || who == end;
}

static inline bool plan_has_blocks(const struct plan *plan, enum direction direction)
{
    return (direction == INPUT ? plan->to : plan->from) == EACH;
}

static inline int plan_block_count(const struct plan *plan, enum direction direction)
{
    return plan_has_blocks(plan, direction) ? plan->seats : 1;
}

/* Block `index` of the input or output of `seat`. */
struct range plan_block(const struct plan *plan, int seat, enum direction direction, int index);

/* Whether `seat` has any bytes of input, or of output. */
bool plan_uses(const struct plan *plan, int seat, enum direction direction);

size_t plan_longest_block(const struct plan *plan);

#endif
