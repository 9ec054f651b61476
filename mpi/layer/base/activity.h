/* SPDX-License-Identifier: BSD-3-Clause */
/* Which MPI call each thread is in, and whom that waits for. This is kept in every job, so that one
 * which hangs can be asked, and so it costs a call only a few stores. */
#ifndef AGATE_MPI_BASE_ACTIVITY_H
#define AGATE_MPI_BASE_ACTIVITY_H

#include "base/layer.h"
#include "pmpi/library.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/queue.h>

enum role { ROLE_NONE, ROLE_SEND, ROLE_RECEIVE, ROLE_COLLECTIVE, ROLE_WINDOW, ROLE_WAIT };

/* Whom an operation is with. A send or a receive has all the fields, and a collective `comm`. */
struct counterpart {
    enum role role;
    int peer, tag;
    MPI_Comm comm;
};

enum { NOTED_REQUESTS = 8 };

/* Another thread reads it only to answer a question, and may then see a mixture of two calls. */
struct activity {
    unsigned depth; /* of calls within calls; only the outermost is described */
    bool is_listed, is_counted, is_persistent;
    bool blocks;      /* it may wait for other ranks */
    const char *call; /* the latest */
    struct counterpart with;
    int awaited;       /* one more than a member that is known to hold it up, or 0 */
    MPI_Request *made; /* where the call returns a request */
    int request_count;
    MPI_Request requests[NOTED_REQUESTS]; /* the first of those that it waits for or tests */
    int thread_id;
    LIST_ENTRY(activity) link;
};

extern THREAD_LOCAL struct activity activity;

/* Lists the calling thread until it exits. */
void activity_list(void);

/* For a thread of the layer's, whose MPI calls are not the program's. */
static inline void activity_ignore_thread(void)
{
    activity.depth = 2;
}

static inline void activity_describe(struct counterpart with, bool blocks, MPI_Request *made)
{
    if (activity.depth == 1) {
        activity.with = with;
        activity.blocks = blocks;
        activity.made = made;
    }
}

static inline void activity_describe_requests(int count, const MPI_Request *requests, bool blocks)
{
    if (activity.depth == 1 && requests) {
        activity.with.role = ROLE_WAIT;
        activity.blocks = blocks;
        activity.request_count = count;
        for (int i = 0; i < count && i < NOTED_REQUESTS; i++) {
            activity.requests[i] = requests[i];
        }
    }
}

static inline void activity_await(int member)
{
    activity.awaited = member + 1;
}

/* The layer does not see the library's requests end, so it only remembers the latest few hundred.
 * The second returns the name of the call that made one, or NULL. */
void activity_note_request(MPI_Request request);
const char *activity_find_request(MPI_Request request, struct counterpart *with);

/* Passes a copy of each listed thread's. */
void activities_visit(void (*visit)(const struct activity *activity, void *argument),
                      void *argument);

/* When the user last asked what is pending, by clock_ns(), or 0. */
extern _Atomic uint64_t activity_asked_at;

/* In a forked child, which has only the calling thread. */
void activities_disown(void);

#endif
