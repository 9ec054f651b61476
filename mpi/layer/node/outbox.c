/* SPDX-License-Identifier: BSD-3-Clause */
#include "outbox.h"

#include "../report.h"
#include "courier.h"
#include "dispatch.h"

#include <pthread.h>

TAILQ_HEAD(outgoings, outgoing);

/* Never held across a copy. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct extent shared;
static struct outgoing *all;
static struct outgoings idle, active;
static atomic_int active_count;
static atomic_bool any_urged;
static atomic_uint answered; /* the doorbell, as of the last look at the tickets */

static bool open_outbox(void)
{
    size_t count = (size_t) layer.node_messages;
    size_t size = sizeof(struct outbox) + count * sizeof(struct ticket);
    all = calloc(count, sizeof *all);
    if (!all || !segment_alloc(size, SEGMENT_OPTIONAL, &shared) || !courier_start()) {
        segment_free(&shared);
        free(all);
        all = NULL;
        return false;
    }
    struct outbox *outbox = shared.memory;
    outbox->size = size;
    stores_start(outbox);
    TAILQ_INIT(&idle);
    TAILQ_INIT(&active);
    for (size_t i = 0; i < count; i++) {
        all[i] = (struct outgoing){.ticket = &outbox->tickets[i], .index = (int) i};
        TAILQ_INSERT_TAIL(&idle, &all[i], link);
    }
    node_self()->outbox = shared.offset;
    return true;
}

bool outgoing_is_released(const struct outgoing *outgoing)
{
    return outgoing->is_released || ticket_state(outgoing->ticket) == TICKET_DONE;
}

static void let_go_of_buffer(struct outgoing *outgoing)
{
    if (!outgoing->is_counted && outgoing->way != WAY_NONE) {
        report_count(route_of_way(outgoing->way), outgoing->traits.size);
    }
    outgoing->is_counted = true;
    agate_registration_release(outgoing->registration);
    outgoing->registration = NULL;
}

/* Takes the messages that are over off the list, to be tidied without the lock. */
static void collect(struct outgoings *over)
{
    for (struct outgoing *each = TAILQ_FIRST(&active), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->is_detached && ticket_state(each->ticket) == TICKET_DONE) {
            TAILQ_REMOVE(&active, each, link);
            TAILQ_INSERT_TAIL(over, each, link);
            active_count--;
        }
    }
}

static void tidy(struct outgoing *outgoing)
{
    let_go_of_buffer(outgoing);
    region_release(&outgoing->source.region);
    store_release(&outgoing->store);
    failure_clear(&outgoing->failure);
}

static void reclaim(void)
{
    struct outgoings over = TAILQ_HEAD_INITIALIZER(over);
    pthread_mutex_lock(&lock);
    collect(&over);
    pthread_mutex_unlock(&lock);
    if (TAILQ_EMPTY(&over)) {
        return;
    }
    struct outgoing *each;
    TAILQ_FOREACH (each, &over, link) {
        tidy(each);
    }
    /* To the front, where the tickets are still in the cache. */
    pthread_mutex_lock(&lock);
    TAILQ_CONCAT(&over, &idle, link);
    TAILQ_CONCAT(&idle, &over, link);
    pthread_mutex_unlock(&lock);
}

struct outgoing *outbox_take(size_t size)
{
    if (outbox_is_busy()) {
        reclaim();
    }
    pthread_mutex_lock(&lock);
    bool is_open = all || open_outbox();
    struct outgoing *outgoing = is_open ? TAILQ_FIRST(&idle) : NULL;
    if (outgoing) {
        TAILQ_REMOVE(&idle, outgoing, link);
        *outgoing = (struct outgoing){.ticket = outgoing->ticket, .index = outgoing->index};
        ticket_set(outgoing->ticket, TICKET_MOVING);
        TAILQ_INSERT_TAIL(&active, outgoing, link);
        active_count++;
    }
    pthread_mutex_unlock(&lock);
    if (!outgoing) {
        report_count(is_open ? ROUTE_NO_TICKET : ROUTE_NO_SHARED, size);
    }
    return outgoing;
}

void outgoing_detach(struct outgoing *outgoing)
{
    if (outgoing_is_released(outgoing)) {
        let_go_of_buffer(outgoing);
    }
    pthread_mutex_lock(&lock);
    outgoing->is_detached = true;
    pthread_mutex_unlock(&lock);
}

void outgoing_fail(struct outgoing *outgoing, agate_status_t status)
{
    failure_set_agate(&outgoing->failure, status);
    outgoing->is_released = true;
}

void outgoing_recall(struct outgoing *outgoing)
{
    enum ticket_state state;
    do {
        state = ticket_state(outgoing->ticket);
    } while (state == TICKET_MOVING || !ticket_take(outgoing->ticket, state, TICKET_DONE));
}

void outgoing_urge(struct outgoing *outgoing, enum urge urge)
{
    outgoing->urge = urge;
    any_urged = true;
}

/* The courier moves nothing unasked: it has no context of the program's to allocate in. */
static bool take_for_dispatch(struct outgoing *outgoing, enum store_thread thread, struct job *job)
{
    *job = (struct job){.outgoing = outgoing};
    if (ticket_take(outgoing->ticket, TICKET_ASKED, TICKET_MOVING)) {
        job->was_asked = true;
        return true;
    }
    if (thread == STORE_ON_COURIER || outgoing->urge == URGE_WAIT) {
        return false;
    }
    job->may_spill = atomic_exchange(&outgoing->urge, URGE_WAIT) == URGE_SPILL;
    return ticket_take(outgoing->ticket, TICKET_OFFERED, TICKET_MOVING);
}

void outbox_serve(enum store_thread thread)
{
    if (!outbox_is_busy()) {
        return;
    }
    unsigned rings = node_self()->doorbell;
    if (rings == answered && !any_urged && thread != STORE_ON_COURIER) {
        return;
    }
    answered = rings;
    if (thread != STORE_ON_COURIER) {
        any_urged = false;
    }
    reclaim();

    struct job jobs[COPIES_AT_ONCE];
    size_t count;
    do {
        count = 0;
        pthread_mutex_lock(&lock);
        for (struct outgoing *each = TAILQ_FIRST(&active); each && count < COPIES_AT_ONCE;
             each = TAILQ_NEXT(each, link)) {
            count += take_for_dispatch(each, thread, &jobs[count]);
        }
        pthread_mutex_unlock(&lock);
        dispatch(jobs, count, thread);
    } while (count == COPIES_AT_ONCE);
}

bool outbox_is_busy(void)
{
    return atomic_load_explicit(&active_count, memory_order_acquire) > 0;
}

void outbox_stop(void)
{
    if (!all) {
        return;
    }
    courier_stop();
    struct outgoing *each;
    TAILQ_FOREACH (each, &active, link) {
        tidy(each);
    }
    stores_stop();
    segment_unmap(&shared);
    free(all);
    all = NULL;
    active_count = 0;
}
