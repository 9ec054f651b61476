/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffers of a collective that hold one block for each peer. */
#ifndef AGATE_MPI_TRANSPORT_BLOCKS_H
#define AGATE_MPI_TRANSPORT_BLOCKS_H

#include "mem/contents.h"
#include "transport/stage.h"

/* Points at a wrapper's arguments. The blocks are alike and adjacent unless `displacements` is
 * set, and of one type unless `types` is. */
struct blocks {
    struct operand operand;
    struct numbers counts;
    const void **displacements; /* in extents, or with `types` in bytes */
    size_t displacement_width;
    const MPI_Datatype **types;
};

struct partners {
    int count;
    const bool *absent; /* blocks that the library leaves alone; may be NULL */
};

struct peer_block {
    MPI_Count count;
    struct datatype *type; /* NULL if the block is empty */
    MPI_Count user_offset;
    size_t host_offset;
    size_t size;
    bool absent;
};

/* These return false if the arguments make no sense, which is for the library to say. The second
 * gives the size of all the blocks, and unless `context` is NULL, that of the first on a device. */
bool call_read_block(struct call *call, const struct blocks *blocks, int i,
                     struct peer_block *block);
bool call_survey_blocks(struct call *call, const struct blocks *blocks, struct partners partners,
                        size_t *size, struct context *context);

/* As call_stage(). The host copy holds the blocks packed, in order of peer. */
void call_stage_blocks(struct call *call, const struct blocks *blocks, struct partners partners,
                       unsigned how);

/* Some libraries refuse a call whose input and output are the same bytes, so staging keeps them so.
 * Stages `blocks`. If `own` is the block of `rank` among them, points it at that block's host copy,
 * and returns true. */
bool call_stage_blocks_with_own(struct call *call, const struct blocks *blocks,
                                struct partners partners, unsigned how, const struct operand *own,
                                int rank);

/* The same for an `alias` that may describe all of the blocks. */
bool call_stage_blocks_with_alias(struct call *call, const struct blocks *blocks,
                                  struct partners partners, unsigned how,
                                  const struct blocks *alias);

#endif
