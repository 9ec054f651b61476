/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that a communicator spans. Each is led by its lowest rank, and they are numbered in the
 * order of their leaders.
 *
 * The leaders send each other messages on the network, under tags of their own choice. A
 * communicator for them would have to be made inside the program's collective, where it can
 * deadlock with an MPI_Comm_idup, and would be one fewer for the program. */
#ifndef AGATE_MPI_COLL_LEADERS_H
#define AGATE_MPI_COLL_LEADERS_H

#include "coll/agreement.h"

struct leaders {
    int count;
    int own;
    bool is_leader;
    int *node_of_rank;
    struct leader {
        int world_rank;
        int tag; /* under which it takes the messages of this communicator */
    } * each;

    /* Room for one exchange, an entry for each rank. */
    int *counts, *offsets, *ends;
    MPI_Request *requests; /* a receive for each node, and then a send for each */

    int tag;
    int step; /* of the discovery */
    struct control_exchange exchange;
    LIST_ENTRY(leaders) link;
};

/* NULL if memory ran out. */
struct leaders *leaders_create(const struct comm *comm);

/* Every rank repeats this, after an agreement, until it returns true. */
bool leaders_discover(struct leaders *leaders, const struct comm *comm, int *error);

/* Bytes that pass between this leader and another; none if `size` is 0. */
struct share {
    char *memory;
    int size;
};

/* Begin the exchange with each other node, and then poll until all are over. Each sets `error` to
 * the library's, if there is one. */
void leaders_begin_exchange(struct leaders *leaders, int other, struct share out, struct share in,
                            int *error);
bool leaders_poll_exchanges(struct leaders *leaders, int *error);

/* NULL is ignored. */
void leaders_destroy(struct leaders *leaders);

#endif
