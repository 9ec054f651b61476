/* SPDX-License-Identifier: BSD-3-Clause */
/* An operation at its place in a stream. Each kind embeds this struct and fills in its operations.
 *
 * A call queues the stream's part and hands the operation to the proxy thread, which does the
 * host's part when the stream gets there. Most run once. One that is in a graph, or stands for a
 * persistent request, is repeating: it runs a round whenever the stream reaches it, until its last
 * owner has let go. */
#ifndef AGATE_MPI_STREAM_QUEUED_H
#define AGATE_MPI_STREAM_QUEUED_H

#include "core/request.h"
#include "stream/stream.h"

/* What an operation needs of the proxy, least first. */
enum step_result {
    STEP_ASLEEP,  /* a look now and then */
    STEP_QUIET,   /* it waits for the stream, or for a peer's */
    STEP_POLLING, /* it waits for the library, which may need driving */
    STEP_WORKED
};

/* What a stream is waiting for. */
struct stall {
    const char *what;  /* such as "a message from" */
    int rank, tag;     /* MPI_ANY_SOURCE and MPI_ANY_TAG if there is no one such */
    const char *cause; /* NULL if none is known */
};

struct queued_ops {
    /* These three are the proxy's. The second is optional, and is for one that is a few places from
     * being posted; it returns whether those after it may be prepared too. The third says whether
     * the stream has been in one wait for it since the last call. */
    enum step_result (*step)(struct queued *queued);
    bool (*prepare)(struct queued *queued);
    bool (*is_stalled)(struct queued *queued, struct stall *stall);

    /* For MPI_Wait and its like. */
    enum request_progress (*progress)(struct queued *queued);

    /* Optional: whether what was queued outside graphs is through with its memory. It calls no
     * driver. */
    bool (*is_passed)(const struct queued *queued);

    /* On a thread of the program's. The first is optional, and lets go of the library's objects.
     * The second frees the rest, which for one that `is_lost` is put off until finalize. */
    void (*release)(struct queued *queued);
    void (*destroy)(struct queued *queued);
};

struct queued {
    struct request base; /* on the program's communicator, with the outcome once it is done */
    const struct queued_ops *ops;
    const char *call;
    struct stream *stream;
    struct queue *queue;
    uint64_t capture; /* that it was made in, or 0 */
    bool is_repeating;
    bool is_message; /* it is a struct queued_message */
    atomic_int references;
    atomic_int owners; /* of a repeating one; each has a reference too */
    atomic_int graphs; /* among those */

    MPI_Status *user_status; /* under streams_lock */
    atomic_bool is_awaited;  /* on the stream */
    atomic_bool is_done;     /* publishes the outcome, unless it is repeating */
    atomic_bool is_lost; /* the stream, a peer or the library may use its memory until finalize */
    uint64_t waiting_since; /* on the host */

    /* The proxy's. */
    bool is_posted;   /* it has taken its place in the order of messages */
    bool is_released; /* the stream needs no more of the proxy */
    bool is_over;     /* nor does anything else */
    uint64_t stalled_since;
    STAILQ_ENTRY(queued) post_link, await_link;

    STAILQ_ENTRY(queued) link; /* among the proxy's, and then among the spent */
    LIST_ENTRY(queued) persistent_link;
    bool is_persistent;
};

/* With one reference, which request_destroy() drops. */
void queued_init(struct queued *queued, const struct queued_ops *ops, const char *call,
                 struct comm *comm, struct queue *queue, uint64_t capture);

/* Makes it a persistent request's, which is then its owner. */
void queued_make_persistent(struct queued *queued);

/* NULL if the request is of another kind. */
struct queued *queued_of(struct request *request);

/* Any thread may drop a reference. What the last leaves is spent, for a thread of the program's to
 * free, since that may call a driver. */
void queued_release(struct queued *queued);

/* Whether a repeating one will run no more rounds. */
bool queued_is_retired(const struct queued *queued);

/* For the proxy. Each raises an error on the program's communicator, and returns it. The second
 * takes that of a request, which the library has raised already unless it `is_private`. */
int queued_raise(struct queued *queued, const char *reason);
int queued_raise_failure(struct queued *queued, struct failure *failure, bool is_private);

/* Publishes the outcome of a round: `base.status`, and an error that has been raised. */
void queued_finish(struct queued *queued, int error);

/* The first says where the status goes, and the second writes it there, once. */
void queued_set_status(struct queued *queued, MPI_Status *status);
void queued_write_status(struct queued *queued);

/* Frees the spent operations that the stream has passed, or `all`. */
void queued_reap(struct stream *stream, bool all);

/* Whether the stream has passed all that is queued of its persistent requests on `comm`, or with
 * NULL on any communicator. */
bool queued_persistent_are_passed(struct stream *stream, const struct comm *comm);

void queued_stop(void);

#endif
