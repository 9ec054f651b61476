/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/match.h"

#include "core/engine.h"
#include "transport/fifo.h"

#include <string.h>

enum { MOST_TOMBSTONES = 64 };

/* Stands in for a receive that has failed because there was no memory to look its header up. Once
 * there is, it takes that header and drops the message, so that later receives get their own. */
struct tombstone {
    struct match match; /* with no request */
    struct envelope message;
    struct slot *slot;
    bool is_used;
};

/* Under the engine's lock. Most receives never meet a device message, so they are filed only when
 * one is waiting. */
static struct posted_list unfiled = TAILQ_HEAD_INITIALIZER(unfiled);
static atomic_size_t posted_count;
static uint64_t next_order;
static struct tombstone tombstones[MOST_TOMBSTONES];
static atomic_int tombstone_count;

size_t match_posted_count(void)
{
    return atomic_load_explicit(&posted_count, memory_order_relaxed);
}

void match_post(struct match *match, int member, int tag)
{
    match->posted =
        (struct posted){.envelope = {match->request->comm->id, member, tag}, .order = next_order++};
    match->has_rndv = match->is_lost = match->has_long_message = false;
    atomic_store_explicit(&match->is_resolved, false, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&unfiled, &match->posted, link);
    atomic_store_explicit(&posted_count, match_posted_count() + 1, memory_order_relaxed);
}

static void unpost(struct match *match)
{
    if (match->posted.queues) {
        envelope_unfile(&match->posted);
    } else {
        TAILQ_REMOVE(&unfiled, &match->posted, link);
    }
    atomic_store_explicit(&posted_count, match_posted_count() - 1, memory_order_relaxed);
}

void match_start(struct match *match, int member, struct rts rts)
{
    const struct rndv_recv *rndv = match->rndv;
    match->has_rndv = rts.slot;
    match->chunked = rts.chunked;
    struct account outer = report_enter(match->request->account);
    if (rts_has_data(rts)) {
        report_note_match();
    }
    if (rts.slot) {
        rndv_recv_start(match->rndv, member, rts.slot, match_posted_count() > 0);
    } else if (rts.chunked) {
        chunked_recv_start(rts.chunked, failure_is_set(&rndv->failure) ? NULL : rndv->buffer,
                           rndv->fence, match->copier, match->is_blocking);
    }
    report_leave(outer);
}

static void resolve(struct match *match, int member, struct rts rts)
{
    unpost(match);
    if (match->request) {
        match_start(match, member, rts);
    } else if (rts.chunked) {
        chunked_recv_drop(rts.chunked);
    } else {
        CONTAINER_OF(match, struct tombstone, match)->slot = rts.slot;
    }
    atomic_store_explicit(&match->is_resolved, true, memory_order_release);
}

int match_empty_sender(const struct comm *comm, const MPI_Status *status)
{
    int bytes = 1;
    REAL(MPI_Get_count)(status, MPI_BYTE, &bytes);
    return bytes == 0 ? comm_sender(comm, status->MPI_SOURCE) : NO_MEMBER;
}

/* For a receive that the library has completed. The member is NO_MEMBER if it has no header. */
static struct envelope message_of(const struct match *match)
{
    const struct request *request = match->request;
    if (!request) {
        return CONTAINER_OF(match, const struct tombstone, match)->message;
    }
    int cancelled = 0;
    if (request->is_cancelled) {
        REAL(MPI_Test_cancelled)(&request->status, &cancelled);
    }
    int member = request->inner_error == MPI_SUCCESS && !cancelled
                     ? match_empty_sender(request->comm, &request->status)
                     : NO_MEMBER;
    return (struct envelope){match->posted.envelope.comm, member, request->status.MPI_TAG};
}

/* The library may run an error handler, so the lock is given up meanwhile. */
static enum match_order test_in_library(struct request *request)
{
    if (!request_claim_inner(request)) {
        return request_inner_is_done(request) ? MATCH_CHANGED : MATCH_NOT_YET;
    }
    engine_unlock();
    bool is_done = request_test_claimed(request);
    engine_lock();
    return is_done ? MATCH_CHANGED : MATCH_NOT_YET;
}

/* A library completes the receive of an empty message as it matches it, unless another thread is
 * in the middle of that. So an earlier receive that is incomplete is getting a long message, which
 * an empty one with no data in sight need not wait for. */
static bool may_pass_incomplete(struct envelope message)
{
    return sender_is_remote(message.member) && !engine.is_threaded && !envelope_has_slots(message);
}

static struct posted *first_in_the_way(struct envelope message)
{
    struct posted *first = envelope_earliest_receive(message, 0);
    while (first && CONTAINER_OF(first, struct match, posted)->has_long_message &&
           may_pass_incomplete(message)) {
        first = envelope_earliest_receive(message, first->order + 1);
    }
    return first;
}

/* Sets `earlier` to the receive that has to be resolved before one of that order, or to NULL. */
static bool find_earlier(struct envelope message, uint64_t order, struct match **earlier)
{
    *earlier = NULL;
    if (!envelopes_read(message.member)) {
        return false;
    }
    if (envelope_is_in_doubt(message)) {
        if (!envelopes_file(&unfiled)) {
            return false;
        }
        struct posted *first = first_in_the_way(message);
        *earlier = first && first->order < order ? CONTAINER_OF(first, struct match, posted) : NULL;
    }
    return true;
}

static bool is_header_late(struct envelope message)
{
    return sender_is_remote(message.member) && !envelope_has_header(message);
}

/* Makes one move towards resolving a receive, which may be to resolve an earlier one. Unless it
 * runs out of memory, the receive may be gone on return. If a later one `may_pass` it, it need not
 * be complete. */
static enum match_order step(struct match *match, bool may_pass)
{
    for (struct match *earlier;; match = earlier) {
        if (match->request && !request_inner_is_done(match->request)) {
            enum match_order order = test_in_library(match->request);
            if (order == MATCH_NOT_YET && may_pass) {
                match->has_long_message = true;
            }
            return may_pass ? MATCH_CHANGED : order;
        }
        struct envelope message = message_of(match);
        if (message.member == NO_MEMBER) {
            resolve(match, NO_MEMBER, (struct rts){0});
            return MATCH_CHANGED;
        }
        if (!find_earlier(message, match->posted.order, &earlier)) {
            return MATCH_NO_MEMORY;
        }
        if (!earlier && is_header_late(message)) {
            return MATCH_NOT_YET;
        }
        if (!earlier) {
            resolve(match, message.member, envelope_oldest(message, true));
            return MATCH_CHANGED;
        }
        may_pass = may_pass_incomplete(message);
    }
}

static void replace_with_tombstone(struct match *match)
{
    struct tombstone *tombstone = tombstones;
    while (tombstone < tombstones + MOST_TOMBSTONES && tombstone->is_used) {
        tombstone++;
    }
    if (tombstone == tombstones + MOST_TOMBSTONES) {
        return;
    }
    *tombstone = (struct tombstone){
        .match.posted = match->posted, .message = message_of(match), .is_used = true};
    tombstone_count++;
    TAILQ_INSERT_BEFORE(&match->posted, &tombstone->match.posted, link);
    if (match->posted.queues) {
        envelope_count_twin(&tombstone->match.posted);
    }
    posted_count++;
    match->is_lost = true;
    resolve(match, NO_MEMBER, (struct rts){0});
}

bool match_poll(struct match *match)
{
    if (!atomic_load_explicit(&match->is_resolved, memory_order_acquire) &&
        request_test_inner(match->request)) {
        enum match_order order = MATCH_CHANGED;
        engine_lock();
        while (!match->is_resolved && order == MATCH_CHANGED) {
            order = step(match, false);
        }
        if (order == MATCH_NO_MEMORY) {
            replace_with_tombstone(match);
        }
        engine_unlock();
    }
    return atomic_load_explicit(&match->is_resolved, memory_order_acquire);
}

void match_abandon(struct match *match)
{
    engine_lock();
    if (!match->is_resolved) {
        resolve(match, NO_MEMBER, (struct rts){0});
    }
    engine_unlock();
}

enum match_order match_settle(struct envelope message)
{
    struct match *earlier;
    return !find_earlier(message, next_order, &earlier) ? MATCH_NO_MEMORY
           : earlier                 ? step(earlier, may_pass_incomplete(message))
           : is_header_late(message) ? MATCH_NOT_YET
                                     : MATCH_SETTLED;
}

static void tend_tombstones(void)
{
    for (struct tombstone *each = tombstones; each < tombstones + MOST_TOMBSTONES; each++) {
        if (each->is_used && !each->match.is_resolved) {
            step(&each->match, false);
        } else if (each->is_used && (!each->slot || slot_drop(each->slot))) {
            each->is_used = false;
            tombstone_count--;
        }
    }
}

static void resolve_awaited(void)
{
    /* A step changes the list, so each turn starts again from its head. */
    for (size_t turns = envelopes_with_slots;
         turns > 0 && envelopes_with_slots > 0 && envelopes_file(&unfiled); turns--) {
        struct envelope message = envelope_next_with_slots();
        struct posted *first;
        while (envelope_has_slots(message) && (first = envelope_earliest_receive(message, 0)) &&
               step(CONTAINER_OF(first, struct match, posted), false) == MATCH_CHANGED) {
        }
    }
}

void match_answer_remote(void)
{
    engine_lock();
    envelopes_read_remote();
    resolve_awaited();
    engine_unlock();
    if (chunked_recvs_any()) {
        progress();
    }
}

enum progress_need match_progress(enum progress_caller caller)
{
    enum { CALLS_PER_REMOTE_LOOK = 16 }; /* which costs a test of the library's */
    static THREAD_LOCAL unsigned calls;
    if (caller == PROGRESS_ON_THREAD || (match_posted_count() == 0 && tombstone_count == 0)) {
        return PROGRESS_IDLE;
    }
    bool looks_afar = network.pipelines && ++calls % CALLS_PER_REMOTE_LOOK == 0;
    if (!looks_afar && !fifos_exist()) {
        return PROGRESS_IDLE;
    }
    engine_lock();
    if (looks_afar) {
        envelopes_read_remote();
    }
    if (tombstone_count > 0) {
        tend_tombstones();
    }
    envelopes_read_all();
    resolve_awaited();
    engine_unlock();
    return PROGRESS_IDLE;
}

bool match_has_device_messages(void)
{
    engine_lock();
    bool any = (fifos_exist() && (!envelopes_read_all() || rndv_recvs_any())) ||
               !envelopes_read_remote() || envelopes_with_slots > 0 || chunked_recvs_any();
    engine_unlock();
    return any;
}

void matches_stop(void)
{
    envelopes_stop();
    TAILQ_INIT(&unfiled);
    memset(tombstones, 0, sizeof tombstones);
    posted_count = 0;
    tombstone_count = 0;
}
