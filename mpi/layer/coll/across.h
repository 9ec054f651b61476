/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective on a communicator that spans nodes: within each node to its leader, between the
 * leaders, and within each node again. Every rank of the job must run the layer. */
#ifndef AGATE_MPI_COLL_ACROSS_H
#define AGATE_MPI_COLL_ACROSS_H

#include "plan.h"
#include "team.h"

/* Every rank calls this, with NULL if its team did not assemble, and all get the same answer:
 * whether the collective has run. If it has not, this may give a better reason in `fallback`. */
bool across_run(struct call *call, struct team *team, const struct pattern *pattern,
                uint64_t signature, enum route *fallback);

#endif
