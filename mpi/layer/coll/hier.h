/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a hierarchical collective, on a communicator that spans nodes: within each node to its
 * leader, between the leaders, and within each node again. Every rank must run the layer. */
#ifndef AGATE_MPI_COLL_HIER_H
#define AGATE_MPI_COLL_HIER_H

#include "coll/inter.h"
#include "coll/intra.h"

struct hier {
    struct node_comm *node_comm;
    const struct pattern *pattern;
    struct intra *intra;
    struct leaders *new_leaders;
    unsigned vetoes; /* of the latest agreement */
    bool has_agreed;
    bool has_run; /* the same on every rank, once the schedule is over */
    struct inter inter;
};

/* Whether there is a hierarchical form of the call. */
static inline bool hier_has(const struct coll_args *args)
{
    enum coll_type type = args->type;
    return args->receive.displacement_width == 0 &&
           (type == COLL_ALLREDUCE || type == COLL_BCAST || type == COLL_REDUCE ||
            type == COLL_ALLGATHER || type == COLL_ALLTOALL || type == COLL_REDUCE_SCATTER);
}

/* Every rank adds this, with no `pattern` if its node's ranks did not assemble. */
void hier_add(struct hier *hier, struct node_comm *node_comm, struct intra *intra,
              const struct pattern *pattern);

#endif
