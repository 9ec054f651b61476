/* SPDX-License-Identifier: BSD-3-Clause */
/* The members of this node: the ranks of MPI_COMM_WORLD on it that run the layer. They are
 * numbered from 0 in the order of their ranks. docs/node-local.md has the design. */
#ifndef AGATE_MPI_NODE_H
#define AGATE_MPI_NODE_H

#include "../layer.h"
#include "../library.h"

#include <stdalign.h>

enum { CACHE_LINE = 64, NO_MEMBER = -1 };

enum leaving { LEAVING_NOT, LEAVING_SENDS_NO_MORE, LEAVING_RECEIVES_NO_MORE };

/* What a member shows the others. Only it writes here, unless noted. */
struct member {
    /* These rarely change. */
    alignas(CACHE_LINE) int world_rank;
    _Atomic enum leaving leaving;
    atomic_bool is_host_only;   /* it was offered device memory before it had used any itself */
    _Atomic uint64_t gpu;       /* a digest of the device that it used last, or 0 */
    _Atomic uint64_t outbox;    /* an offset in the segment, or 0 */
    _Atomic uint64_t directory; /* of the first member only, and written by any; see coll/ */
    atomic_uint senders;        /* how many have a queue to it; they count themselves */

    alignas(CACHE_LINE) atomic_uint deliveries; /* how many of its threads are fetching messages */
    atomic_bool is_offering;    /* it has offered a message, and has waited for nothing since */
    _Atomic uint64_t pulled_at; /* when it last copied from a rank that it takes turns with */
    atomic_uint doorbell;       /* a futex that the others ring */
};

/* Written only while MPI starts or ends. */
struct node {
    int size; /* 0 if the node-local route is off; a member may be alone */
    int rank;
    bool is_open;     /* messages take the route: until this member finalizes */
    bool is_threaded; /* the library gave MPI_THREAD_MULTIPLE */
    bool is_crowded;  /* there are more members than cores */
    struct member *members;
    MPI_Comm self; /* a private copy of MPI_COMM_SELF */
    /* A receive on it that nothing matches. Testing it drives the library, which in MPICH a probe
     * of such a communicator does not. */
    MPI_Request unanswered;
};

extern struct node node;

static inline struct member *node_self(void)
{
    return &node.members[node.rank];
}

/* What one member shares with another that it sends to. */
struct link {
    _Atomic uint64_t queue;           /* an offset in the segment, or 0 */
    atomic_int sends_without_mapping; /* and what can be mapped meanwhile; see gpu.c */
};

struct link *node_link(int from, int to);

/* The ranks in MPI_COMM_WORLD of those that have met on this node, this one included, whether or
 * not the route is on. Returns how many. */
int node_world_ranks(const int **ranks);

/* Whether a member has ended without finalizing. A system call. */
bool node_peer_died(int member);

/* Names a device in the same way for every member. Never 0. */
uint64_t node_gpu_name(const agate_device_t *device);

/* After the library's MPI_Init, with meeting_arrive() before it. Cannot fail: it leaves the route
 * off instead, on every member. */
void node_start(void);

/* After the library's MPI_Finalize. */
void node_stop(void);

#endif
