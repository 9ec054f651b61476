/* SPDX-License-Identifier: BSD-3-Clause */
/* All that the layer knows of a communicator, as one attribute of it. */
#ifndef AGATE_MPI_CORE_COMM_H
#define AGATE_MPI_CORE_COMM_H

#include "base/error.h"
#include "base/layer.h"
#include "boot/network.h"
#include "boot/node.h"
#include "util/hash.h"

#include <sys/queue.h>

/* What a feature keeps on a communicator. It is destroyed with that. */
enum comm_part_kind {
    PART_BLOCKING,
    PART_NONBLOCKING,
    PART_ACROSS,
    PART_NEIGHBORS,
    PART_STREAM,
    COMM_PARTS
};

struct comm_part {
    void (*destroy)(struct comm_part *part);
};

struct comm {
    _Atomic(MPI_Comm) handle; /* MPI_COMM_NULL once the library has let go of it */
    atomic_uint references;

    /* What the members call it, or 0 if its messages stay with the library; see comm_id.h. */
    uint64_t id;
    bool is_id_global; /* the ranks on other nodes use the same one */
    _Atomic uint64_t copies, children;

    atomic_bool is_described;
    bool is_from_idup;
    bool is_inter;
    int rank, size;
    int peer_count; /* the size of the group that its messages go to */

    int *keyvals, keyval_count; /* of the attributes that the program has set */
    char *asserted_kinds; /* the value of mpi_assert_memory_alloc_kinds, under the engine's lock */
    atomic_bool is_host_only;
    _Atomic enum node_route route; /* from the info key agate_node_route; see comm_node_route() */

    int *world_ranks;                     /* one more than each peer's, or 0 until it is known */
    struct hash_table partitioned_counts; /* by envelope, under the engine's lock */
    struct comm_part *parts[COMM_PARTS];
    LIST_ENTRY(comm) link;

    int member_count; /* the size of the local rank table when it was made */
    int local_count, own_count;
    /* The members among its peers in order of rank, and then those of an intercommunicator's own
     * group. */
    struct local_rank local[];
};

/* NULL if the layer has had no need of one yet. Lasts as long as the handle, or a reference. */
struct comm *comm_find(MPI_Comm handle);

/* Makes one if need be. NULL for a null handle, or if memory ran out. */
struct comm *comm_get(MPI_Comm handle);

/* Its two halves, for a collective call, which should fail before it begins or not at all. */
struct comm *comm_create(void);
void comm_attach(struct comm *comm, MPI_Comm handle);

/* While there is a reference, the program's MPI_Comm_free is put off, so that the layer can still
 * post messages and raise errors. The last release may therefore call the library. */
static inline struct comm *comm_retain(struct comm *comm)
{
    if (comm) {
        atomic_fetch_add_explicit(&comm->references, 1, memory_order_relaxed);
    }
    return comm;
}
void comm_release(struct comm *comm);

/* The program has set or deleted an attribute. comm_free() deletes those that are set on time. */
void comm_note_attribute(MPI_Comm handle, int key, bool is_set);

/* MPI_Comm_free. */
int comm_free(MPI_Comm *handle);

static inline struct subject comm_subject(const struct comm *comm)
{
    MPI_Comm handle = comm ? comm->handle : MPI_COMM_NULL;
    return handle == MPI_COMM_NULL ? ON_NOTHING : ON_COMM(handle);
}

/* NO_MEMBER for a rank on another node or without the layer, and for what is no rank at all. */
int comm_member(const struct comm *comm, int rank);

/* The same, but NO_MEMBER also if `comm` is NULL or has no id. */
static inline int comm_route(const struct comm *comm, int rank)
{
    return comm && comm->id != 0 && node.is_open ? comm_member(comm, rank) : NO_MEMBER;
}

/* Names a rank whose empty messages have RTS headers: as its member, or by a larger number if it is
 * on another node. NO_MEMBER for any other. `comm` may be NULL. */
static inline int comm_sender(const struct comm *comm, int rank)
{
    if (!comm || comm->id == 0 || !node.is_open) {
        return NO_MEMBER;
    }
    int member = comm_member(comm, rank);
    return member == NO_MEMBER && network.pipelines && comm->is_id_global && rank >= 0 &&
                   rank < comm->peer_count
               ? MAX_MEMBERS + rank
               : member;
}

static inline bool sender_is_remote(int sender)
{
    return sender >= MAX_MEMBERS;
}

static inline enum node_route comm_node_route(const struct comm *comm)
{
    enum node_route route = comm->route;
    return route != NODE_ROUTE_AUTO ? route : layer.node_route;
}

/* Whether all its ranks are members, in both groups. */
static inline bool comm_is_within_node(const struct comm *comm)
{
    return comm->local_count == comm->peer_count &&
           (!comm->is_inter || comm->own_count == comm->size);
}

/* Whether only the library can reach that rank; for MPI_ANY_SOURCE, some rank. */
bool comm_rank_is_remote(const struct comm *comm, int rank);

/* Whether that rank has died; for MPI_ANY_SOURCE, whether any has. It knows only of this node. */
bool comm_has_lost(const struct comm *comm, int rank);

/* Lists the first `member_count` members that are in `group`, and returns how many those are. */
int group_find_members(MPI_Group group, int member_count, struct local_rank *local);

/* Translates the ranks of peers into those of MPI_COMM_WORLD. The second remembers its answers, and
 * needs the engine's lock. */
void comm_world_ranks(const struct comm *comm, int count, const int *ranks, int *world_ranks);
int comm_world_rank(struct comm *comm, int rank);

/* What is known of a communicator without asking the library, which the calling thread may have no
 * right to. `size` is 0 if nothing is, and `peer_in_world` is negative if that is not. */
struct comm_facts {
    int rank, size, peer_in_world;
};
struct comm_facts comm_facts_of(MPI_Comm handle, int peer);

/* The id of the `number`th copy or child. Every rank knows that without being told. */
uint64_t comm_derive_id(uint64_t parent, bool is_copy, uint64_t number);

/* How this thread's copies of communicators are made, from the library's attribute callback. */
struct comm_copying {
    const MPI_Comm *ignored;    /* a parent whose copies get nothing */
    const char *asserted_kinds; /* for the next copy */
    bool is_host_only;
    bool is_nonblocking;
    bool has_failed; /* memory ran out for one */
};
extern THREAD_LOCAL struct comm_copying comm_copying;

/* Whether there is a nonblocking copy that has not been used yet, and so may still be in the
 * making. */
bool comm_copies_may_be_pending(void);

/* Records the value of mpi_assert_memory_alloc_kinds, or with NULL forgets it. */
void comm_assert_kinds(MPI_Comm handle, const char *kinds, bool only_host);

/* A copy of that value for the caller to free, or NULL. */
char *comm_asserted_kinds(MPI_Comm handle);

extern atomic_bool comms_may_be_host_only;

static inline bool comm_is_host_only(MPI_Comm handle)
{
    const struct comm *comm = comms_may_be_host_only ? comm_find(handle) : NULL;
    return comm && comm->is_host_only;
}

/* MPI_COMM_NULL_COPY_FN, which in some libraries is a symbol that the layer would have to link. */
MPI_Comm_copy_attr_function comm_attribute_stays;

void comms_start(void);
void comms_stop(void);

#endif
