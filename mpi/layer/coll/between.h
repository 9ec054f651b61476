/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of a collective that the library carries between nodes, in host memory. */
#ifndef AGATE_MPI_COLL_BETWEEN_H
#define AGATE_MPI_COLL_BETWEEN_H

#include "../call.h"
#include "nodes.h"
#include "plan.h"

/* A leader's copy of a whole buffer, or in MPI_Alltoall each rank's. A node's share of it is one
 * run of bytes, at the `offsets` and of the `counts` in `nodes`. */
struct freight {
    struct side side; /* in the order of the user's buffer */
    struct staging data;
    struct staging inbox; /* what the others send */
};

/* Fails if there is no host memory for it, or if it is too large for the library's int counts.
 * Pairs with freight_release() either way. */
bool freight_prepare(struct freight *freight, const struct pattern *pattern,
                     const struct peers *peers, struct nodes *nodes);
void freight_release(struct freight *freight);

/* On the leaders. They take part even if the call has failed, since the others wait. */
void between_leaders(struct call *call, const struct pattern *pattern, struct nodes *nodes,
                     const struct freight *freight);

/* On every rank, for MPI_Alltoall: copies the blocks of the ranks on other nodes out of the input,
 * exchanges them, and copies them into the output. */
void between_load(struct call *call, const struct pattern *pattern, const struct peers *peers,
                  const struct nodes *nodes, const struct freight *freight);
void between_ranks(struct call *call, const struct pattern *pattern, const struct peers *peers,
                   struct nodes *nodes, const struct freight *freight);
void between_store(struct call *call, const struct pattern *pattern, const struct peers *peers,
                   const struct nodes *nodes, const struct freight *freight);

#endif
