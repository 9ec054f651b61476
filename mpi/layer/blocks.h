/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffers of a collective that hold one block for each peer. */
#ifndef AGATE_MPI_BLOCKS_H
#define AGATE_MPI_BLOCKS_H

#include "call.h"
#include "datatype/contents.h"

/* Points at a wrapper's arguments. The blocks are alike and adjacent unless `displacements` is
 * set, and of one type unless `types` is. */
struct blocks {
    struct operand operand;
    struct numbers counts;
    const void **displacements; /* in extents, or with `types` in bytes */
    size_t displacement_width;
    const MPI_Datatype **types;
};

enum { NO_BLOCK = -1 };

struct partners {
    int count;
    int own;            /* a block to read although the rest are only written, or NO_BLOCK */
    const bool *absent; /* blocks that the library leaves alone; may be NULL */
};

/* As call_stage(). The host copy holds the blocks packed, in order of peer. */
void call_stage_blocks(struct call *call, const struct blocks *blocks, struct partners partners,
                       unsigned how);

#endif
