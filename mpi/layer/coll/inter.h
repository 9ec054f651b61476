/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the inter-node part of a collective, which the library carries in host memory. */
#ifndef AGATE_MPI_COLL_INTER_H
#define AGATE_MPI_COLL_INTER_H

#include "coll/leaders.h"
#include "coll/pattern.h"
#include "mem/pool.h"

/* A leader's copy of a whole buffer, or in MPI_Alltoall each rank's. A node's share of it is one
 * run of bytes, at the `offsets` and of the `counts` in `leaders`. */
struct inter {
    struct sched *sched;
    const struct pattern *pattern;
    const struct comm *comm;
    struct leaders *leaders;
    struct side side; /* in the order of the program's buffer */
    struct block data;
    struct block received; /* what the others send */
    int next_rank;
    int error;
    MPI_Request request;
};

/* Fails if there is no host memory for it, or if it is too large for the library's int counts.
 * Pairs with inter_release() either way. */
bool inter_prepare(struct inter *inter, struct sched *sched, const struct pattern *pattern,
                   const struct comm *comm, struct leaders *leaders);
void inter_release(struct inter *inter);

/* On the leaders. They take part even if the schedule has failed, since the others wait. */
void inter_add_leaders(struct inter *inter);

/* On every rank, for MPI_Alltoall: copy the blocks of the ranks on other nodes out of the input,
 * exchange them, and copy them into the output. */
void inter_add_loads(struct inter *inter);
void inter_add_alltoall(struct inter *inter);
void inter_add_stores(struct inter *inter);

/* Fails a schedule with an error that the network's communicator has returned. */
void inter_check(struct sched *sched, int error);

#endif
