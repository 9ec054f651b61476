/* SPDX-License-Identifier: BSD-3-Clause */
/* An operation that the layer completes. Each kind embeds this struct and fills in its operations.
 *
 * The program gets a handle of the layer's, and not the library's request, which may not exist yet
 * and may be over long before the data is. Requests that need nothing of the layer stay the
 * library's own, and cost nothing here. */
#ifndef AGATE_MPI_CORE_REQUEST_H
#define AGATE_MPI_CORE_REQUEST_H

#include "base/call.h"
#include "base/report.h"
#include "core/comm.h"
#include "core/handle.h"

struct request;

enum request_progress {
    REQUEST_PENDING,
    REQUEST_FINISHING, /* a peer may take it for complete, and only this rank's device work is left
                        */
    REQUEST_COMPLETE,  /* `status` and `failure` are final */
};

struct request_ops {
    /* For a persistent request. Returns the request that stands for this round, which may be the
     * same one, or NULL with the error raised. */
    struct request *(*start)(struct request *request, struct call *call);

    /* Never waits. One thread at a time calls it, and calls progress() in between. If it
     * `is_urgent`, nothing else holds the caller up, so a slower route is worth taking. */
    enum request_progress (*progress)(struct request *request, bool is_urgent);

    /* Optional. By default the library's request is cancelled. */
    void (*cancel)(struct request *request);

    /* Optional: takes it over, when the program has freed it while it is active. By default it just
     * becomes an orphan. */
    void (*detach)(struct request *request);

    /* Calls request_deinit(), and frees it. */
    void (*destroy)(struct request *request);

    bool is_partitioned;
};

/* The arrays of a poll set, which tests the library's requests in one call; see pollset.h. */
struct poll_array {
    MPI_Request *handles; /* the program's, or POLL_UNKNOWN for one that must be looked at */
    MPI_Request *inner;
    struct request **requests;
    bool is_testing; /* the library has `inner` */
    bool was_changed;
};

#define POLL_UNKNOWN ((MPI_Request) -1)

/* The values of `inner_state`, besides the engine_thread() that is testing the request. */
enum { INNER_IDLE, INNER_IN_POLL_ARRAY, INNER_DONE };

/* What stream/persistent.h keeps on a request. It is destroyed with that. */
struct request_part {
    void (*destroy)(struct request_part *part);
};

struct request {
    const struct request_ops *ops;
    struct handle *handle;    /* NULL if the program has none */
    struct comm *comm;        /* with a reference; may be NULL */
    struct request *active;   /* what a wait is for: itself, or for a persistent one its round's */
    const char *refusal;      /* why the ordinary request calls may not be used on it now */
    const char *free_refusal; /* why it may not be freed now */
    struct request_part *part;
    struct account account;
    struct counterpart with; /* of the call that made it */
    bool is_persistent;
    bool is_send;
    bool has_output; /* in memory that the layer writes */
    bool is_complete;
    bool waits_for_library; /* `progress` has nothing to do until `inner` is complete */
    atomic_bool only_peeks; /* at `inner`, which runs no error handler */

    bool is_cancelled; /* Open MPI does not survive a second MPI_Cancel */
    MPI_Request inner; /* the library's */
    _Atomic uintptr_t inner_state;
    int inner_error; /* which the library has raised */
    int poll_index;
    struct poll_array *poll_array;

    MPI_Status status;
    struct failure failure;
    TAILQ_ENTRY(request) link; /* among the orphans */
};

TAILQ_HEAD(requests, request);

#define EMPTY_STATUS ((MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG})

void request_init(struct request *request, const struct request_ops *ops, struct comm *comm);
void request_deinit(struct request *request);

static inline void request_make_persistent(struct request *request)
{
    request->is_persistent = true;
    request->active = NULL;
}

/* Readies a persistent request that stands for its own rounds for the next one. */
void request_rewind(struct request *request);

/* NULL is ignored. */
void request_destroy(struct request *request);

/* Calls `progress` on the request's account. */
enum request_progress request_progress_counted(struct request *request, bool is_urgent);

static inline enum request_progress request_progress(struct request *request, bool is_urgent)
{
    return layer.report ? request_progress_counted(request, is_urgent)
                        : request->ops->progress(request, is_urgent);
}

static inline bool request_poll(struct request *request, bool is_urgent)
{
    return request->is_complete ||
           (request->is_complete = request_progress(request, is_urgent) == REQUEST_COMPLETE);
}

/* Polls it, and all else, until it is complete. */
void request_wait(struct request *request);

/* Copies its status, but for the error field. `status` may be MPI_STATUS_IGNORE. */
void request_copy_status(const struct request *request, MPI_Status *status);

/* For a blocking call: waits, and raises its failure as the call's. */
void request_finish(struct request *request, struct call *call, MPI_Status *status);

/* The library's request. Any thread may test it, since a receive's outcome decides which message a
 * later one has. The outcome is then in `status` and `inner_error`. */

static inline bool request_inner_is_done(const struct request *request)
{
    return atomic_load_explicit(&request->inner_state, memory_order_acquire) == INNER_DONE;
}

/* Fails if the request is done, or another test of it is under way. A claim keeps it alive. */
bool request_claim_inner(struct request *request);

/* Tests a claimed request, gives up the claim, and returns whether it is done. */
bool request_test_claimed(struct request *request);

bool request_test_inner(struct request *request);
void request_cancel_inner(struct request *request);

/* For one that the caller has completed, or that has no such request. `status` may be NULL. */
void request_set_inner_done(struct request *request, int error, const MPI_Status *status);

/* Lets the library go on with it alone. */
void request_drop_inner(struct request *request);

/* Takes it out of its poll array, if it is in one that is not being tested. The second is for a
 * caller that knows this, and holds the engine's lock. */
void request_try_to_leave_poll_array(struct request *request);
void request_leave_poll_array(struct request *request);

#endif
