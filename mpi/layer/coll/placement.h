/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a rank would like its windows to be. Only speed depends on it. */
#ifndef AGATE_MPI_COLL_PLACEMENT_H
#define AGATE_MPI_COLL_PLACEMENT_H

#include "coll/node_pattern.h"

struct placement {
    bool is_ring;         /* if any rank would like the ring, all take it */
    bool is_out_of_reach; /* the ring only because a mapping has failed lately */
    enum reach reach;     /* of all the others */
    int rivals;           /* see struct traits */

    /* The buffers that the others may map, with their keys in the workspace. The caller releases
     * them. */
    struct exposure exposed[DIRECTIONS];
};

/* For a rank that has data. `placement` must be zero. */
void choose_placement(struct placement *placement, const struct node_pattern *part,
                      const struct node_comm *node_comm);

#endif
