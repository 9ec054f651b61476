/* SPDX-License-Identifier: BSD-3-Clause */
/* A staged receive whose request was freed may get its message while the library finalizes, or
 * never, and no status will tell how long that was. So the receive is cancelled, which shows that
 * nothing was written, and posted again into a copy of the device buffer. If that has changed once
 * the library is done, it is copied back whole. */
#include "p2p/finalize.h"

#include "core/deferred.h"
#include "core/engine.h"
#include "core/orphan.h"
#include "core/pollset.h"
#include "p2p/probe.h"
#include "transport/recv.h"

#include <limits.h>
#include <stdio.h>

enum {
    /* How long finalize waits for the message of a freed receive. None may ever come, and a later
     * one depends on the library, as with host memory: MPICH receives nothing while it finalizes.
     */
    GRACE_NS = 1000000000,
    /* How much longer it waits for one that cannot be posted again. */
    LONGEST_WAIT_SECONDS = 60,
};

static struct requests left = TAILQ_HEAD_INITIALIZER(left); /* the orphans, taken over */
static struct requests set_aside = TAILQ_HEAD_INITIALIZER(set_aside);

static bool is_any(const struct request *request, const void *unused)
{
    (void) request, (void) unused;
    return true;
}

static bool is_adopted(const struct request *request, const void *unused)
{
    (void) unused;
    return orphan_is_adopted(request);
}

/* A matched receive does not say which communicator it is on, but is sure to complete. */
static bool may_be_on(const struct request *request, const void *comm)
{
    return request->comm == comm || (!request->comm && recv_of(request));
}

void messages_drain(MPI_Comm handle)
{
    const struct comm *comm = comm_find(handle);
    for (struct request *adopted; (adopted = orphans_find(is_adopted, NULL, true));) {
        request_destroy(adopted);
    }
    for (struct backoff backoff = {0}; orphans_find(may_be_on, comm, false);
         progress_step(&backoff)) {
        orphans_test(true);
    }
}

static void set_state(enum member_state state)
{
    if (node.table) {
        node_self()->state = state;
    }
}

/* Only a rank with freed requests drives the library here. Over UCX's TCP, MPICH 4.0 hangs in a
 * rank that makes progress after a peer has begun to finalize, and before it begins itself. */
static void await_last_sends(void)
{
    for (int member = 0; layer.has_world && node.is_open && member < node_count(); member++) {
        struct backoff backoff = {0};
        while (orphans_any() && node_is_peer(member) &&
               node_member(member)->state == MEMBER_RUNNING && !node_has_died(member)) {
            progress();
            engine_drive_library();
            orphans_test(true);
            backoff_sleep(&backoff);
        }
    }
}

static void end(struct request *request)
{
    TAILQ_REMOVE(&left, request, link);
    orphan_report_failure(request);
    request_destroy(request);
}

static void test_left(struct backoff *backoff)
{
    progress();
    for (struct request *request = TAILQ_FIRST(&left), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request_poll(request, true)) {
            end(request);
        }
    }
    backoff_sleep(backoff);
}

static bool any_may_get_data(void)
{
    const struct request *request;
    TAILQ_FOREACH (request, &left, link) {
        if (request->has_output || (recv_of(request) && match_has_device_messages())) {
            return true;
        }
    }
    return false;
}

/* Whether nothing but its message could complete it. */
static bool awaits_message(const struct request *request)
{
    const struct recv *recv = recv_of(request);
    return recv && recv->message.comm != MPI_COMM_NULL && !request_inner_is_done(request);
}

static bool may_take_same_message(const struct message *receive, const struct request *request)
{
    const struct message *other = recv_of(request) ? &recv_of(request)->message : NULL;
    return orphan_is_adopted(request) ||
           (other && !request->has_output && other->comm == receive->comm &&
            (other->peer == receive->peer || other->peer == MPI_ANY_SOURCE ||
             receive->peer == MPI_ANY_SOURCE) &&
            (other->tag == receive->tag || other->tag == MPI_ANY_TAG ||
             receive->tag == MPI_ANY_TAG));
}

/* Posted again, a receive stands behind all that stay posted. */
static bool may_be_reposted(const struct request *request)
{
    const struct request *other;
    const struct recv *recv = recv_of(request);
    TAILQ_FOREACH (other, &left, link) {
        if (may_take_same_message(&recv->message, other)) {
            return false;
        }
    }
    return recv->staging->stages[0].host.size <= INT_MAX && request->comm->handle != MPI_COMM_NULL;
}

enum outlook { ALL_MAY_BE_REPOSTED, SOME_MAY_NEVER_END, SOME_WILL_END };

static enum outlook find_outlook(void)
{
    enum outlook outlook = ALL_MAY_BE_REPOSTED;
    const struct request *request;
    TAILQ_FOREACH (request, &left, link) {
        if (!awaits_message(request) && (request->has_output || recv_of(request))) {
            return SOME_WILL_END;
        }
        if (request->has_output && outlook == ALL_MAY_BE_REPOSTED && !may_be_reposted(request)) {
            outlook = SOME_MAY_NEVER_END;
        }
    }
    return outlook;
}

static struct recv *latest_receive(void)
{
    struct recv *latest = NULL;
    struct request *request;
    TAILQ_FOREACH (request, &left, link) {
        if (request->has_output && (!latest || recv_of(request)->order > latest->order)) {
            latest = recv_of(request);
        }
    }
    return latest;
}

/* It is posted in any case, since a sender may be waiting for it. A program that expects no message
 * may have freed the buffer. */
static void repost(struct recv *recv)
{
    const struct stage *stage = &recv->staging->stages[0];
    const struct message *message = &recv->message;
    MPI_Request request;
    if (region_is_on_device(&stage->user.region)) {
        staging_watch_output(recv->staging);
    }
    if (REAL(MPI_Irecv)(stage->host.base, (int) stage->host.size, MPI_PACKED, message->peer,
                        message->tag, message->comm, &request) == MPI_SUCCESS) {
        REAL(MPI_Request_free)(&request);
    }
}

/* The latest is cancelled first and posted last, so that a message finds the same one throughout.
 */
static void repost_all(void)
{
    struct requests cancelled = TAILQ_HEAD_INITIALIZER(cancelled);
    for (struct recv *recv; (recv = latest_receive());) {
        int is_cancelled = 0;
        request_cancel_inner(&recv->base);
        request_wait(&recv->base);
        REAL(MPI_Test_cancelled)(&recv->base.status, &is_cancelled);
        if (is_cancelled) {
            TAILQ_REMOVE(&left, &recv->base, link);
            TAILQ_INSERT_HEAD(&cancelled, &recv->base, link);
        } else {
            end(&recv->base);
        }
    }
    struct request *request;
    TAILQ_FOREACH (request, &cancelled, link) {
        repost(recv_of(request));
    }
    TAILQ_CONCAT(&set_aside, &cancelled, link);
}

static void conclude_orphans(void)
{
    for (struct request *request; (request = orphans_find(is_any, NULL, true));) {
        TAILQ_INSERT_TAIL(&left, request, link);
    }
    for (struct backoff backoff = {0};
         any_may_get_data() && backoff_elapsed(&backoff) < GRACE_NS;) {
        test_left(&backoff);
    }
    enum outlook outlook;
    for (struct backoff backoff = {0};
         (outlook = find_outlook()) == SOME_WILL_END ||
         (outlook == SOME_MAY_NEVER_END &&
          backoff_elapsed(&backoff) / 1000000000 < LONGEST_WAIT_SECONDS);) {
        test_left(&backoff);
    }
    if (outlook == ALL_MAY_BE_REPOSTED) {
        repost_all();
    } else { /* they stay posted, as on host memory: cancelled, they would hang a late sender */
        fprintf(stderr,
                "agate: MPI_Finalize: a receive whose request was freed is still pending; its "
                "message will not reach the device buffer\n");
    }
    struct request *request;
    TAILQ_FOREACH (request, &left, link) {
        request_drop_inner(request);
        if (recv_of(request) && recv_of(request)->is_watched) {
            match_abandon(&recv_of(request)->match);
        }
    }
    TAILQ_CONCAT(&set_aside, &left, link);
}

static void destroy_leftover(struct request *request)
{
    request->handle = NULL;
    request_destroy(request->active != request ? request->active : NULL);
    request_destroy(request);
}

void messages_conclude(void)
{
    deferred_flush();
    set_state(MEMBER_SENDS_NO_MORE);
    await_last_sends();
    conclude_orphans();
    set_state(MEMBER_RECEIVES_NO_MORE);
    node.is_open = false;
    handles_free_spares();

    /* Communicators that the program has freed can go now. */
    struct request *request;
    TAILQ_FOREACH (request, &set_aside, link) {
        comm_release(request->comm);
        request->comm = NULL;
    }
}

void messages_stop(void)
{
    rndv_recvs_stop();
    matches_stop();
    pollsets_stop();
    probes_stop();
    handles_stop(destroy_leftover);
    TAILQ_CONCAT(&set_aside, &left, link);
    for (struct request *request; (request = orphans_find(is_any, NULL, true));) {
        TAILQ_INSERT_TAIL(&set_aside, request, link);
    }
    for (struct request *request = TAILQ_FIRST(&set_aside), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        struct staging *staging = recv_of(request) ? recv_of(request)->staging : NULL;
        if (staging && request->is_complete) {
            staging_store_if_changed(staging);
            if (failure_is_set(&staging->sched.failure)) {
                fprintf(stderr, "agate: an operation whose request was freed has failed: %s\n",
                        failure_reason(&staging->sched.failure));
            }
        }
        request_destroy(request);
    }
    TAILQ_INIT(&set_aside);
}
