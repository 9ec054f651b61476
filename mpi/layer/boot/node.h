/* SPDX-License-Identifier: BSD-3-Clause */
/* The local rank table. A "member" is a rank on this machine that runs the layer, and members are
 * numbered in the order in which they came. bootstrap.h says how they find each other. */
#ifndef AGATE_MPI_BOOT_NODE_H
#define AGATE_MPI_BOOT_NODE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { CACHE_LINE = 64, MAX_MEMBERS = 1024, MAX_EXPORTS = 512, NO_MEMBER = -1 };

enum member_state {
    MEMBER_JOINING,
    MEMBER_ABSENT, /* it could not join, and counts as a rank without the layer */
    MEMBER_RUNNING,
    MEMBER_SENDS_NO_MORE,
    MEMBER_RECEIVES_NO_MORE, /* until it opens another session, if it does */
};

enum verdict { VERDICT_OPEN, VERDICT_NO, VERDICT_YES };

struct local_rank {
    int rank; /* in a communicator, or in an intercommunicator's remote group */
    int member;
};

/* These are for a list that is in order of rank. The second returns NULL if it lacks that one. */
void local_ranks_sort(struct local_rank *list, int count);
const struct local_rank *local_rank_find(const struct local_rank *list, int count, int rank);

/* What a member shows the others. Only it writes here, unless noted. */
struct member {
    /* These rarely change. */
    alignas(CACHE_LINE) _Atomic enum member_state state;
    int world_rank, world_size;
    int pretend_node;
    bool wants_route;
    bool may_have_devices;
    bool reports;                 /* on the whole job */
    bool takes_part;              /* in capability discovery */
    _Atomic enum verdict verdict; /* of that, from the lowest rank of a node */
    atomic_bool has_left;         /* for good, with MPI_Finalize */
    atomic_bool is_host_only;     /* it was offered device memory before it had used any itself */
    atomic_bool receives_on_host; /* its latest device message went to host memory */
    _Atomic uint64_t gpu;         /* the device that it used last, or 0 */
    _Atomic uint64_t new_fifo;    /* a list of those that it has yet to map, which senders add to */
    _Atomic uint64_t new_grant;   /* the same for what stream/grant.h asks of it */

    alignas(CACHE_LINE) atomic_bool is_copying; /* it is receiving device messages */
    atomic_bool is_offering;    /* it has sent a message, and has waited for nothing since */
    _Atomic uint64_t pulled_at; /* when it last copied from a rank that it shares a GPU with */
    atomic_uint doorbell;       /* a futex that the others ring */

    alignas(CACHE_LINE) atomic_uint heartbeat; /* counts its passes over those messages */

    /* Written by each other member that fails to map this one's memory; see transport/gpu.c. */
    alignas(CACHE_LINE) atomic_uchar refusals[MAX_MEMBERS];

    /* Also written by the members that map them; see transport/export.h. */
    _Atomic uint64_t exports[MAX_EXPORTS];
};

struct node_table {
    atomic_int count;
    _Atomic uint64_t directory;           /* see coll/directory.h */
    atomic_uint gpu_changes, revocations; /* count those of all members */
    atomic_bool keeps_mappings;           /* some member has no safe way to unmap plain memory */
    struct member members[MAX_MEMBERS];
};

struct node {
    struct node_table *table; /* NULL if this process is no member */
    int self;
    atomic_bool is_open; /* some communicator's messages take the node-local route */
    atomic_int deaths;
    atomic_bool is_dead[MAX_MEMBERS];
};

extern struct node node;

static inline struct member *node_member(int member)
{
    return &node.table->members[member];
}

static inline struct member *node_self(void)
{
    return node_member(node.self);
}

/* One more than the number of the latest member. */
int node_count(void);

/* Whether that member has published its rank, and is on the same pretend node. */
bool node_is_peer(int member);

/* Whether a member has ended without finalizing. The first asks the kernel. The second gives what
 * node_watch() has found, which any loop that waits for a member calls. */
bool node_check_death(int member);
static inline bool node_has_died(int member)
{
    return member != NO_MEMBER && atomic_load_explicit(&node.is_dead[member], memory_order_acquire);
}
void node_watch(void);

extern const char node_death_reason[];

/* Before the library starts. Any two ranks that go on to share a communicator are then both in the
 * table by the time that communicator is made. Does nothing in a member. */
void node_join(void);

/* After it has started: shows the others this member's rank, or with -1 that it is absent. */
void node_publish(int world_rank, int world_size);

/* After that, in MPI_Init: waits until all who came have published. Returns false if they turn out
 * to be of different jobs. */
bool node_await_world(void);

/* For good. */
void node_leave(void);

#endif
