/* SPDX-License-Identifier: BSD-3-Clause */
/* One worker's share of the copies and reductions between the windows, for one chunk of each block.
 */
#ifndef AGATE_MPI_COLL_WORK_H
#define AGATE_MPI_COLL_WORK_H

#include "coll/windows.h"

struct work {
    const struct windows *windows;
    size_t at;
    int next_owner;
    size_t operand_count;
    void *operands[8 * MAX_LOCAL_RANKS]; /* of its reduce steps */
};

/* For the chunk that begins `at` bytes into each block. */
void work_add(struct work *work, const struct windows *windows, size_t at);

#endif
