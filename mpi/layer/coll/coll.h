/* SPDX-License-Identifier: BSD-3-Clause */
/* The blocking collectives that can stay on the device; docs/node-collectives.md has the design.
 * Each of these either serves the call, or does what its namesake in ../collective.h does. */
#ifndef AGATE_MPI_COLL_COLL_H
#define AGATE_MPI_COLL_COLL_H

#include "../collective.h"

void coll_bcast(struct call *call, const struct operand *buffer, int root);

exchange_function coll_allgather, coll_alltoall;

reduction_function coll_reduce, coll_allreduce, coll_reduce_scatter;

__attribute__((cold)) void coll_conclude_failure(struct call *call);

/* Follows any collective. */
static inline void coll_conclude(struct call *call)
{
    if (call->error != MPI_SUCCESS && call->concerns_team && !call->is_served) {
        coll_conclude_failure(call);
    }
}

#endif
