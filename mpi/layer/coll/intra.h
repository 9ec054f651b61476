/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds the intra-node part of a collective: the ranks settle where their windows are, and then in
 * each round they copy in, work, and copy out, with barriers between. */
#ifndef AGATE_MPI_COLL_INTRA_H
#define AGATE_MPI_COLL_INTRA_H

#include "coll/work.h"

struct intra {
    struct node_comm *node_comm;
    struct node_pattern part;
    size_t at;
    unsigned flags;    /* that decided where the windows are */
    bool is_truncated; /* a block was longer than this rank's output for it */
    struct windows windows;
    struct work work;
};

/* Returns false if memory ran out. Pairs with intra_deinit() either way. */
bool intra_init(struct intra *intra, struct node_comm *node_comm, const struct pattern *pattern);
void intra_deinit(struct intra *intra);

/* Every rank that is assembled adds this, even if its schedule has failed, and only once the one
 * before has run. There is no way back to the library from here: what the device cannot do, the
 * ring does. */
void intra_add(struct intra *intra, struct flow flow);

#endif
