/* SPDX-License-Identifier: BSD-3-Clause */
/* What the collectives of one stream's communicator share: their order, and within a node the
 * memory through which they run on the device. See <agate/group.h>. */
#ifndef AGATE_MPI_STREAM_GROUP_H
#define AGATE_MPI_STREAM_GROUP_H

#include "stream/stream_comm.h"
#include "transport/transport.h"

struct group_shared;

struct group {
    struct stream *stream;
    agate_sequence_t *sequence;
    agate_group_t *agate; /* NULL, on every rank alike, if its collectives are staged */
    size_t window;
    struct block scratch;           /* see group_scratch() */
    _Atomic(agate_stream_t *) side; /* for its persistent collectives; NULL until one needs it */
    _Atomic(const char *) call;     /* the latest */
    _Atomic(const char *) failure;

    int size, rank;
    int members[AGATE_GROUP_MAX_PARTIES];
    struct group_shared *shared[AGATE_GROUP_MAX_PARTIES];
    struct exposure own_buffer, own_shared;
    struct attachment buffers[AGATE_GROUP_MAX_PARTIES];
    size_t counted;
    bool has_let_go;
    uint64_t stalled_since;

    /* Under streams_lock. The communicator is sure to be there while either of the two holds it. */
    struct comm *comm; /* NULL once it is freed */
    atomic_int graphs;
    bool is_held;   /* with a reference, for work that may be on a stream */
    uint64_t turns; /* counts each group_enter() and group_leave() */
    LIST_ENTRY(group) link;
};

/* For a rank that has a device's stream. NULL, with the error raised, on failure. */
struct group *group_create(struct call *call, struct stream *stream);

/* Collective, on `inner`. `group` is NULL on a rank without a device's stream. */
void group_connect(struct group *group, struct comm *comm, const struct stream_comm *stream_comm);

/* When its communicator goes. It calls no driver. NULL is ignored. */
void group_retire(struct group *group);

/* The work that is queued on `on` between these two is the group's next collective. They raise
 * their failures. */
bool group_enter(struct call *call, struct group *group, agate_stream_t *on);
void group_leave(struct call *call, struct group *group, agate_stream_t *on);

/* Makes `side`, if there is none yet. Raises its failure. */
bool group_fork(struct call *call, struct group *group);

/* Whether it may have work on a stream. */
bool group_is_held(const struct group *group);

/* Counts a graph that has a collective on the device, or with -1 takes that back. */
void group_count_graph(struct group *group, int change);

/* For a rank that could not queue all of its part: fails the others' too. */
void group_break(struct group *group);

/* Memory of `window` bytes for one block of a collective, at an index below twice the size. NULL,
 * with the error raised, on failure. */
char *group_scratch(struct call *call, struct group *group, int index);

/* For the proxy: raises the errors of collectives on the device, and releases their streams. */
void groups_watch(void);

/* The rest need the stream list's lock. The first may call the driver. */
bool groups_are_idle(const struct stream *stream);

/* Frees what is no longer in use. With `concludes`, no group will be used again, and it returns
 * whether the other ranks are through with this one's memory. */
bool groups_tidy(bool concludes);
void groups_stop(void);

#endif
