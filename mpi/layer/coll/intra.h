/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the intra-node part of a collective: the ranks settle where their windows are, and then
 * for each chunk they copy in, work, and copy out, with barriers between. */
#ifndef AGATE_MPI_COLL_INTRA_H
#define AGATE_MPI_COLL_INTRA_H

#include "coll/work.h"

struct intra {
    struct node_pattern part;
    size_t length, at;
    unsigned flags; /* that decided where the windows are */
    bool is_placed;
    struct placement placement;
    struct windows windows;
    struct work work;
};

/* `from` and `to` are local ranks. The caller may then replace the sides in `part`. */
void intra_init(struct intra *intra, struct node_comm *node_comm, const struct pattern *pattern,
                int from, int to);

/* Optional, for a rank that has its workspace: chooses its placement, and if that is the ring,
 * copies its input in while the others are still arriving. */
void intra_add_early_load(struct intra *intra);

/* Every rank that is assembled adds this, even if its schedule has failed. There is no way back to
 * the library from here: what the device cannot do, the ring does. */
void intra_add(struct intra *intra);

#endif
