/* SPDX-License-Identifier: BSD-3-Clause */
/* One worker's share of the copies and reductions between the windows, for one round. */
#ifndef AGATE_MPI_COLL_WORK_H
#define AGATE_MPI_COLL_WORK_H

#include "coll/windows.h"

struct work {
    void **operands; /* of its reduce steps; work_operand_room() of them */
    size_t operand_count;
    struct reduce_step move; /* which may yet get more targets */

    const struct windows *windows;
    size_t at;
    int next_owner, next_block;
};

static inline size_t work_operand_room(int ranks)
{
    return 16 * (size_t) ranks;
}

/* For the round at `at`. `operands` must be set. */
void work_add(struct work *work, const struct windows *windows, size_t at);

#endif
