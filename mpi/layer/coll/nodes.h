/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that a communicator spans. Each is led by its lowest rank, and they are numbered in the
 * order of their leaders. */
#ifndef AGATE_MPI_COLL_NODES_H
#define AGATE_MPI_COLL_NODES_H

#include "../node/peers.h"

struct nodes {
    int count;
    int own;
    MPI_Comm leaders; /* MPI_COMM_NULL on the other ranks; errors return */
    int *of_rank;

    /* Room for the arguments of one vector collective, an entry for each rank. */
    int *counts, *offsets, *other_counts, *other_offsets;
};

/* A library has only so many communicators, and they are the program's. Past a few, the layer makes
 * the leaders' one anew for each call. */
bool nodes_may_be_kept(void);

/* NULL if memory ran out. */
struct nodes *nodes_create(const struct peers *peers);

/* Collective over the communicator. Returns the library's error, which it has raised. */
int nodes_discover(struct nodes *nodes, const struct peers *peers);

/* NULL is ignored. */
void nodes_destroy(struct nodes *nodes);

#endif
