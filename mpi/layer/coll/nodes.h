/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that a communicator spans. Each is led by its lowest rank, and they are numbered in the
 * order of their leaders.
 *
 * The leaders send each other messages on the network, under tags of their own choice. A
 * communicator for them would have to be made inside the program's collective, where it can
 * deadlock with an MPI_Comm_idup, and would be one fewer for the program. */
#ifndef AGATE_MPI_COLL_NODES_H
#define AGATE_MPI_COLL_NODES_H

#include "../node/peers.h"

#include <sys/queue.h>

/* Where a leader takes the messages of this communicator. */
struct address {
    int world_rank;
    int tag;
};

struct nodes {
    int count;
    int own;
    bool is_leader;
    int *of_rank;
    struct address *leaders; /* one for each node */

    /* Room for one exchange, an entry for each rank. */
    int *counts, *offsets, *ends;
    MPI_Request *requests; /* two */

    int tag;
    LIST_ENTRY(nodes) link;
};

/* NULL if memory ran out. */
struct nodes *nodes_create(const struct peers *peers);

/* Every rank calls this, after an agreement. Returns the library's error. */
int nodes_discover(struct nodes *nodes, const struct peers *peers);

/* Bytes that pass between this leader and another; none if `size` is 0. */
struct parcel {
    char *memory;
    int size;
};

/* Begin the exchange with each other node, and then finish all. They return the library's error. */
int nodes_begin_exchange(struct nodes *nodes, int other, struct parcel out, struct parcel in);
int nodes_finish_exchanges(struct nodes *nodes);

/* NULL is ignored. */
void nodes_destroy(struct nodes *nodes);

#endif
