/* SPDX-License-Identifier: BSD-3-Clause */
/* One rank's part of a barrier in shared memory, at which each rank also tells the others some
 * flags. Barriers are numbered from 1. */
#ifndef AGATE_MPI_BASE_BARRIER_H
#define AGATE_MPI_BASE_BARRIER_H

#include "base/flag.h"

/* No rank can be more than one barrier ahead of another, so two words of flags are enough. */
struct barrier {
    uint32_t reached;
    unsigned flags[2];
};

static inline void barrier_arrive(struct barrier *own, uint32_t number, unsigned flags)
{
    own->flags[number % 2] = flags;
    flag_store(&own->reached, number);
}

/* If the other rank has arrived, adds its flags to `heard`. */
static inline bool barrier_test(const struct barrier *other, uint32_t number, unsigned *heard)
{
    if (!flag_is_reached(&other->reached, number)) {
        return false;
    }
    *heard |= other->flags[number % 2];
    return true;
}

#endif
