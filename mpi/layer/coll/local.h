/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the collectives that involve no other process. */
#ifndef AGATE_MPI_COLL_LOCAL_H
#define AGATE_MPI_COLL_LOCAL_H

#include "coll/sides.h"

struct local {
    struct sched *sched;
    const struct pattern *pattern;
    int next_block;
    bool is_truncated; /* a block was longer than the output for it */
};

/* On a communicator of one rank, where every collective is some copies. */
void local_add(struct local *local, struct sched *sched, const struct pattern *pattern);

/* MPI_Reduce_local. Returns false if it is for the library to make. */
bool local_try_reduce(struct call *call, const struct operand *in, const struct operand *inout,
                      MPI_Op op);

#endif
