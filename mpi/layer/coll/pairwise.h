/* SPDX-License-Identifier: BSD-3-Clause */
/* The long blocks of a gather, a scatter, an all-to-all or a neighbourhood collective that spans
 * nodes, as messages of the layer's. No node could send less, so nothing is gained by going through
 * a leader. But a message to the same node stays on the device, and one to another is a pipeline.
 *
 * Both ends know the size of a block, so they need not agree on which are long. A receive count
 * that is only an upper bound, which the standard forbids, hangs the call if the two sizes are on
 * different sides of mpi_node_first_size. */
#ifndef AGATE_MPI_COLL_PAIRWISE_H
#define AGATE_MPI_COLL_PAIRWISE_H

#include "coll/links.h"
#include "coll/pattern.h"
#include "core/request.h"

/* Whether the call is one of those, and may have long blocks; whether all ranks can tell that it
 * has; and whether the library makes a call with the short ones. All ranks get the same answers. */
bool pairwise_suits(const struct coll_args *args, const struct pattern *pattern,
                    const struct comm *comm);
bool pairwise_size_is_common(const struct coll_args *args);
bool pairwise_leaves_rest(const struct coll_args *args);

/* It is started as a persistent request is, and a persistent one takes `links` over. If it leaves a
 * rest, it empties the long blocks in `args`, which then last as long as it does. NULL, with the
 * error raised, on failure. */
struct request *pairwise_create(struct call *call, struct coll_args *args,
                                const struct pattern *pattern, struct comm *comm,
                                struct links *links, atomic_bool *is_broken);

/* Before its start: has it complete together with the request for the rest, which it takes over. */
void pairwise_adopt_rest(struct request *pairwise, MPI_Request rest);

#endif
