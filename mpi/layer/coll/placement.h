/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a rank would like its windows to be. Only speed depends on it. */
#ifndef AGATE_MPI_COLL_PLACEMENT_H
#define AGATE_MPI_COLL_PLACEMENT_H

#include "coll/node_comm.h"

struct placement {
    bool is_ring;         /* if any rank would like the ring, all take it */
    enum reach reach;     /* of all the others */
    bool is_out_of_reach; /* the ring only because a mapping has failed lately */
    enum admission
        admissions[DIRECTIONS]; /* of the buffer itself, in place of a copy in the pool */
};

struct placement choose_placement(const struct node_pattern *part,
                                  const struct node_comm *node_comm);

#endif
