/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a plan among the ranks of a node. */
#ifndef AGATE_MPI_COLL_WITHIN_H
#define AGATE_MPI_COLL_WITHIN_H

#include "plan.h"
#include "team.h"

/* Every rank of the assembled team calls this, even if the call has failed on it. There is no way
 * back to the library from here: what the device cannot do, the ring does. */
void within_run(struct call *call, struct team *team, const struct plan *plan);

#endif
