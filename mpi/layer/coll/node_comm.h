/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks of a communicator that are on this node, and how they agree to run a collective there.
 *
 * Each counts the calls that could run on the node. At each, it either passes, which takes one
 * store and no wait, or assembles, which waits until all have assembled or one has passed. So a
 * program with only host buffers never waits here.
 *
 * A call that is refused before it is counted moves the rank's position too, and ends the wait of
 * any rank for which that call was good. Ranks whose refusals differ cannot tell whose calls go
 * together, so they retire, which is to pass for ever. A rank that has passed and whose call is
 * then refused retires at once: another may have seen it pass, and be waiting in the library. */
#ifndef AGATE_MPI_COLL_NODE_COMM_H
#define AGATE_MPI_COLL_NODE_COMM_H

#include "base/call.h"
#include "coll/directory.h"
#include "coll/leaders.h"
#include "coll/pattern.h"
#include "transport/transport.h"

/* A position is this many times the calls counted, plus the refusals since the last of them. */
enum { CALL_STEP = 1 << 16 };

#define NO_FALLBACK ROUTE_COUNT

/* What the ranks tell each other at a barrier. */
enum barrier_flag {
    FLAG_FAILURE = 1 << 0, /* the barrier adds this itself if the schedule has failed */
    FLAG_NO_MATCH = 1 << 1,
    FLAG_NO_WORKSPACE = 1 << 2,
    FLAG_WANTS_RING = 1 << 3,
    FLAG_WANTS_DEVICE = 1 << 4,
    FLAG_POOL_FULL = 1 << 5,
    FLAG_UNMAPPED = 1 << 6,
};

/* How the others reach one of a rank's windows on the device; see windows.h. */
struct offered_window {
    struct remote_key key;
    size_t offset;
    bool is_used;
    bool is_copy;
};

enum { RING_ROOM = 1 << 20 };

/* The shared host memory that a rank holds for the length of one collective. */
struct workspace {
    char ring[RING_ROOM];
    uint64_t gpu;
    size_t chunk; /* how much of each block fits in its windows */
    struct offered_window windows[DIRECTIONS];
};

/* Local ranks are in order of rank. */
struct node_comm {
    struct comm_part part;
    struct comm *comm;
    int local_rank;
    struct record *record; /* NULL, on all of them, if there was no shared memory for it */
    uint64_t position;
    uint32_t barriers;
    bool is_broken;          /* one of them has died */
    struct leaders *leaders; /* NULL until a call has needed them */
    struct agreement agreement;

    /* For the call that is under way. */
    struct sched *sched;
    bool is_assembled;   /* on all the ranks or on none */
    enum route fallback; /* why not */
    unsigned flags;      /* to bring to the next barrier */
    unsigned heard;      /* the bitwise or of what all brought to the last */
    uint64_t signature, position_before;
    int joined_count;
    struct block own_workspace;

    bool all_know_workspaces; /* every rank has mapped those below */
    struct {
        uint64_t offset;
        struct workspace *workspace;
    } locals[];
};

/* Made at first use. NULL, with the error raised, if that fails. */
struct node_comm *node_comm_create(struct call *call, struct comm *comm);

static inline struct node_comm *node_comm_of(struct call *call, struct comm *comm)
{
    struct comm_part *part = comm->parts[PART_COLLECTIVES];
    return part ? (struct node_comm *) part : node_comm_create(call, comm);
}

static inline uint64_t node_comm_count_call(struct node_comm *node_comm)
{
    return node_comm->position = (node_comm->position / CALL_STEP + 1) * CALL_STEP;
}

static inline void node_comm_pass(struct node_comm *node_comm)
{
    if (node_comm->record) {
        atomic_store_explicit(&node_comm->record->blocks[node_comm->local_rank].position,
                              node_comm_count_call(node_comm), memory_order_release);
    }
}

/* Tells the others, on every node, that a call has failed on this rank without them. */
void node_comm_note_refusal(struct node_comm *node_comm, bool has_passed);

void node_comm_retire(struct node_comm *node_comm);
bool node_comm_is_retired(const struct node_comm *node_comm);

/* Around a call's schedule. A barrier must have followed the last use of another's workspace. */
void node_comm_begin(struct node_comm *node_comm, struct sched *sched);
void node_comm_end(struct node_comm *node_comm);

/* The first tells the others that this rank has come, and returns whether it has a workspace. The
 * ranks must give the same `signature`. The second adds the steps that set `is_assembled`. */
bool node_comm_join(struct node_comm *node_comm, uint64_t signature);
void node_comm_add_assembly(struct node_comm *node_comm);

/* For ranks that are assembled. If `heard` then holds FLAG_FAILURE, every schedule has failed. */
void node_comm_add_barrier(struct node_comm *node_comm);

/* Fails the schedule because the call has failed elsewhere. */
void node_comm_share_failure(struct node_comm *node_comm);

#endif
