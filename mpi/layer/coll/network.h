/* SPDX-License-Identifier: BSD-3-Clause */
/* The private copy of MPI_COMM_WORLD that carries the layer's own messages between nodes. It exists
 * only if every rank runs the layer.
 *
 * The layer agrees by messages on it, and not by collectives on the program's communicator. Those
 * could match a call of the program's after a rank has skipped one, and some libraries make
 * communicators inside them, which deadlocks with an MPI_Comm_idup that is under way. */
#ifndef AGATE_MPI_COLL_NETWORK_H
#define AGATE_MPI_COLL_NETWORK_H

#include "pmpi/library.h"

#include <stdbool.h>
#include <stdint.h>

struct network {
    bool is_open;
    /* Ranks on different nodes can agree only through the network, and those with host buffers must
     * answer too. So they do it for buffers of at least this size, beside which it costs little. */
    uint64_t hier_size;
    atomic_bool may_have_strays; /* control messages that nothing will wait for */
    MPI_Comm comm;               /* its errors return */
    int *node_of;                /* for each rank, the lowest rank of its node */
};

extern struct network network;

/* Data has any later tag. */
enum { CONTROL_TAG = 0 };

/* Inside MPI_Init: allocates what network_open() needs. Returns false if memory ran out. */
bool network_prepare(void);

/* Every rank calls this, once all are known to have prepared. */
void network_open(int lowest_local_rank, uint64_t hier_size);

/* While the library still works, and after. */
void network_close(void);
void network_stop(void);

/* A short message about one communicator. */
enum { CONTROL_WORDS = 5 };

struct control {
    uint64_t comm_id;
    uint64_t words[CONTROL_WORDS];
};

/* Ranks are those of MPI_COMM_WORLD. These return the library's error. A message need never be
 * received. */
int control_begin_send(const struct control *message, int to, MPI_Request *request);

/* Looks for the next message from that rank about `message->comm_id`. Any thread may call it. */
int control_try_receive(struct control *message, int from, bool *is_received);

#endif
