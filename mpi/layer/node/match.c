/* SPDX-License-Identifier: BSD-3-Clause */
#include "match.h"

#include "digest.h"
#include "inbox.h"
#include "queue.h"

/* For a receive, the member and the tag may be wildcards. */
struct address {
    uint64_t comm;
    int member;
    int tag;
};

struct arrival {
    TAILQ_ENTRY(arrival) link;
    struct ticket *ticket; /* NULL for the program's own empty message */
};

/* Exists only while it lists something, so memory follows what is under way, not the tags used. */
struct envelope {
    struct hash_node by_address;
    struct address address;
    TAILQ_HEAD(arrivals, arrival) arrivals;
    struct operations receives;
    size_t ticket_count;
    TAILQ_ENTRY(envelope) link; /* while it has tickets */
};

static struct hash_table envelopes;
static TAILQ_HEAD(, envelope) with_tickets = TAILQ_HEAD_INITIALIZER(with_tickets);
static size_t with_tickets_count;

/* Most receives never meet a device message, so they are filed only when one is waiting. */
static struct operations unfiled = TAILQ_HEAD_INITIALIZER(unfiled);
static struct operations matched = TAILQ_HEAD_INITIALIZER(matched);
static atomic_size_t posted_count;
static atomic_size_t undelivered_count; /* of receives that are matched or being fetched */
static size_t wildcard_count;
static uint64_t next_order;

static uintptr_t key_of(struct address address)
{
    return digest_add(address.comm, (uint64_t) address.member << 32 | (uint32_t) address.tag);
}

static struct envelope *find(struct address address)
{
    struct hash_node *each = hash_find(&envelopes, key_of(address));
    while (each && memcmp(&((struct envelope *) each)->address, &address, sizeof address) != 0) {
        each = hash_find_next(each);
    }
    return (struct envelope *) each;
}

static struct envelope *find_or_add(struct address address)
{
    struct envelope *envelope = find(address);
    if (!envelope && (envelope = malloc(sizeof *envelope))) {
        *envelope = (struct envelope){.address = address};
        TAILQ_INIT(&envelope->arrivals);
        TAILQ_INIT(&envelope->receives);
        hash_insert(&envelopes, &envelope->by_address, key_of(address));
    }
    return envelope;
}

static void drop_if_unused(struct envelope *envelope)
{
    if (TAILQ_EMPTY(&envelope->arrivals) && TAILQ_EMPTY(&envelope->receives)) {
        hash_remove(&envelopes, &envelope->by_address);
        free(envelope);
    }
}

static void remove_arrival(struct envelope *envelope, struct arrival *arrival)
{
    TAILQ_REMOVE(&envelope->arrivals, arrival, link);
    if (arrival->ticket && --envelope->ticket_count == 0) {
        TAILQ_REMOVE(&with_tickets, envelope, link);
        with_tickets_count--;
    }
    free(arrival);
    drop_if_unused(envelope);
}

static bool file_record(int member, const struct record *record)
{
    struct address address = {record->comm, member, record->tag};
    if (record->ticket == WITHDRAWN) {
        struct envelope *envelope = find(address);
        if (envelope && !TAILQ_EMPTY(&envelope->arrivals)) {
            remove_arrival(envelope, TAILQ_LAST(&envelope->arrivals, arrivals));
        }
        return true;
    }
    struct ticket *ticket =
        record->ticket == NO_TICKET ? NULL : inbox_ticket(member, record->ticket);
    struct arrival *arrival =
        ticket || record->ticket == NO_TICKET ? malloc(sizeof *arrival) : NULL;
    struct envelope *envelope = arrival ? find_or_add(address) : NULL;
    if (!envelope) {
        free(arrival);
        return false;
    }
    arrival->ticket = ticket;
    if (ticket) { /* the sender has just written it, on another core */
        __builtin_prefetch(ticket, 1);
        __builtin_prefetch(&ticket->parcel.descriptor.bytes[CACHE_LINE - 1]);
        __builtin_prefetch(&ticket->parcel.descriptor.bytes[AGATE_DESCRIPTOR_SIZE - 1]);
    }
    TAILQ_INSERT_TAIL(&envelope->arrivals, arrival, link);
    if (ticket && envelope->ticket_count++ == 0) {
        TAILQ_INSERT_TAIL(&with_tickets, envelope, link);
        with_tickets_count++;
    }
    return true;
}

/* These two fail only for lack of memory. Nothing is lost, and the answer is "not yet". */
static bool file_records(int member)
{
    bool failed;
    for (const struct record *record; (record = queue_peek(member, &failed)); queue_pop(member)) {
        if (!file_record(member, record)) {
            return false;
        }
    }
    return !failed;
}

static bool is_wildcard(const struct operation *receive)
{
    return receive->member == NO_MEMBER || receive->tag == MPI_ANY_TAG;
}

static bool file_receives(void)
{
    for (struct operation *receive; (receive = TAILQ_FIRST(&unfiled));) {
        receive->envelope =
            find_or_add((struct address){receive->peers->id, receive->member, receive->tag});
        if (!receive->envelope) {
            return false;
        }
        TAILQ_REMOVE(&unfiled, receive, link);
        TAILQ_INSERT_TAIL(&receive->envelope->receives, receive, link);
        wildcard_count += is_wildcard(receive);
    }
    return true;
}

static void unpost(struct operation *receive)
{
    struct envelope *envelope = receive->envelope;
    TAILQ_REMOVE(envelope ? &envelope->receives : &unfiled, receive, link);
    if (envelope) {
        wildcard_count -= is_wildcard(receive);
        drop_if_unused(envelope);
    }
    receive->envelope = NULL;
    atomic_store_explicit(&posted_count, match_posted_count() - 1, memory_order_relaxed);
}

/* The first of the filed receives that could match a message. */
static struct operation *earliest_for(struct address message)
{
    struct operation *earliest = NULL;
    for (int wild = 0; wild < (wildcard_count > 0 ? 4 : 1); wild++) {
        struct envelope *envelope =
            find((struct address){message.comm, wild & 1 ? NO_MEMBER : message.member,
                                  wild & 2 ? MPI_ANY_TAG : message.tag});
        struct operation *first = envelope ? TAILQ_FIRST(&envelope->receives) : NULL;
        if (first && (!earliest || first->order < earliest->order)) {
            earliest = first;
        }
    }
    return earliest;
}

/* Order does not matter with one record, nor with several that all say the same. */
static bool is_in_doubt(const struct envelope *envelope)
{
    return envelope && envelope->ticket_count > 0 &&
           TAILQ_FIRST(&envelope->arrivals) != TAILQ_LAST(&envelope->arrivals, arrivals);
}

static bool settle_before(struct address message, uint64_t order)
{
    if (!file_records(message.member)) {
        return false;
    }
    while (is_in_doubt(find(message))) {
        if (!file_receives()) {
            return false;
        }
        struct operation *earlier = earliest_for(message);
        if (!earlier || earlier->order >= order) {
            break;
        }
        if (!match_examine(earlier)) {
            return false;
        }
    }
    return true;
}

static struct ticket *oldest_ticket(struct address message, bool take)
{
    struct envelope *envelope = find(message);
    struct arrival *arrival = envelope ? TAILQ_FIRST(&envelope->arrivals) : NULL;
    struct ticket *ticket = arrival ? arrival->ticket : NULL;
    if (arrival && take) {
        remove_arrival(envelope, arrival);
    }
    return ticket;
}

static bool match_latest(struct address message, bool take, struct ticket **ticket)
{
    bool is_settled = settle_before(message, next_order);
    *ticket = is_settled ? oldest_ticket(message, take) : NULL;
    return is_settled;
}

bool match_peek(const struct peers *peers, int member, int tag, struct ticket **ticket)
{
    return match_latest((struct address){peers->id, member, tag}, false, ticket);
}

bool match_take(const struct peers *peers, int member, int tag, struct ticket **ticket)
{
    return match_latest((struct address){peers->id, member, tag}, true, ticket);
}

void match_drop_oldest(const struct peers *peers, int member, int tag)
{
    oldest_ticket((struct address){peers->id, member, tag}, true);
}

size_t match_posted_count(void)
{
    return atomic_load_explicit(&posted_count, memory_order_relaxed);
}

bool match_has_work(void)
{
    return match_posted_count() > 0 || undelivered_count > 0;
}

bool match_is_empty(const MPI_Status *status)
{
    int bytes = 1;
    REAL(MPI_Get_count)(status, MPI_BYTE, &bytes);
    return bytes == 0;
}

int match_empty_sender(const struct peers *peers, const MPI_Status *status)
{
    return match_is_empty(status) ? peers_member(peers, status->MPI_SOURCE) : NO_MEMBER;
}

void match_post(struct operation *receive)
{
    receive->order = next_order++;
    receive->library_error = MPI_SUCCESS;
    receive->has_arrived = receive->is_consumed = receive->has_ticket = false;
    atomic_store_explicit(&receive->phase, PHASE_POSTED, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&unfiled, receive, link);
    atomic_store_explicit(&posted_count, match_posted_count() + 1, memory_order_relaxed);
}

void match_withdraw(struct operation *receive)
{
    if (receive->phase == PHASE_POSTED) {
        unpost(receive);
    } else if (receive->phase == PHASE_MATCHED) {
        TAILQ_REMOVE(&matched, receive, link);
        undelivered_count--;
    }
}

void match_postpone(struct operation *receive)
{
    atomic_store_explicit(&receive->phase, PHASE_MATCHED, memory_order_relaxed);
    TAILQ_INSERT_TAIL(&matched, receive, link);
}

void match_assign(struct operation *receive, int member, struct ticket *ticket)
{
    receive->has_ticket = true;
    receive->delivery.sender = member;
    receive->delivery.ticket = ticket;
    match_postpone(receive);
    undelivered_count++;
}

void match_finish(struct operation *receive)
{
    atomic_store_explicit(&receive->phase, PHASE_READY, memory_order_release);
    undelivered_count--;
}

static bool was_cancelled(const MPI_Status *status)
{
    int cancelled = 0;
    REAL(MPI_Test_cancelled)(status, &cancelled);
    return cancelled;
}

static void note_outcome(struct operation *receive, int error, int done, const MPI_Status *status)
{
    if ((done || error != MPI_SUCCESS) && !receive->has_arrived) {
        receive->has_arrived = true;
        receive->status = *status;
    }
    if (receive->library_error == MPI_SUCCESS) {
        receive->library_error = error;
    }
}

void match_consume(struct operation *receive)
{
    MPI_Status status = {.MPI_ERROR = MPI_SUCCESS};
    int done = 0;
    int error = REAL(MPI_Test)(&receive->request, &done, &status);
    note_outcome(receive, error, done, &status);
    receive->is_consumed = done || error != MPI_SUCCESS;
    if (receive->request == MPI_REQUEST_NULL) {
        operation_unlist(receive); /* before another thread is given the handle */
    }
}

static void look_at(struct operation *receive)
{
#ifndef OPEN_MPI
    /* In MPICH 5 merely asking about a persistent request makes it inactive. */
    if (receive->is_persistent) {
        match_consume(receive);
        return;
    }
#endif
    MPI_Status status = {.MPI_ERROR = MPI_SUCCESS};
    int done = 0;
    int error = REAL(MPI_Request_get_status)(receive->request, &done, &status);
    note_outcome(receive, error, done, &status);
}

bool match_examine(struct operation *receive)
{
    if (!receive->has_arrived) {
        look_at(receive);
    }
    if (receive->phase != PHASE_POSTED) {
        return true; /* the library called the layer meanwhile */
    }
    if (!receive->has_arrived) {
        return false;
    }
    const MPI_Status *status = &receive->status;
    int member = receive->library_error == MPI_SUCCESS ? match_empty_sender(receive->peers, status)
                                                       : NO_MEMBER;
    struct ticket *ticket = NULL;
    if (member != NO_MEMBER && !was_cancelled(status)) {
        struct address message = {receive->peers->id, member, status->MPI_TAG};
        bool is_settled = settle_before(message, receive->order);
        if (!is_settled || receive->phase != PHASE_POSTED) {
            return is_settled;
        }
        ticket = oldest_ticket(message, true);
    }
    unpost(receive);
    if (ticket) {
        match_assign(receive, member, ticket);
    } else {
        atomic_store_explicit(&receive->phase, PHASE_READY, memory_order_release);
    }
    return true;
}

static bool file_all_records(void)
{
    const int *senders;
    bool all = true;
    for (int count = queue_senders(&senders); count > 0; count--) {
        all &= file_records(senders[count - 1]);
    }
    return all;
}

bool match_has_tickets(void)
{
    return !file_all_records() || with_tickets_count > 0 || undelivered_count > 0;
}

void match_poll(void)
{
    if (posted_count == 0) {
        return;
    }
    file_all_records();
    if (with_tickets_count == 0 || !file_receives()) {
        return;
    }
    /* Examining changes the list, so each turn starts again from its head. */
    for (size_t turns = with_tickets_count; turns > 0 && with_tickets_count > 0; turns--) {
        struct envelope *envelope = TAILQ_FIRST(&with_tickets);
        struct address message = envelope->address;
        TAILQ_REMOVE(&with_tickets, envelope, link);
        TAILQ_INSERT_TAIL(&with_tickets, envelope, link);
        struct operation *receive;
        while ((receive = earliest_for(message)) && match_examine(receive) &&
               (envelope = find(message)) && envelope->ticket_count > 0) {
        }
    }
}

size_t match_collect(struct operation **receives, size_t most)
{
    size_t count = 0;
    for (struct operation *each = TAILQ_FIRST(&matched), *next; each && count < most; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!fetch_is_postponed(&each->delivery)) {
            TAILQ_REMOVE(&matched, each, link);
            atomic_store_explicit(&each->phase, PHASE_FETCHING, memory_order_relaxed);
            receives[count++] = each;
        }
    }
    return count;
}

void matches_stop(void)
{
    for (struct hash_node *each = hash_take_all(&envelopes), *next; each; each = next) {
        next = each->next;
        struct envelope *envelope = (struct envelope *) each;
        for (struct arrival *arrival; (arrival = TAILQ_FIRST(&envelope->arrivals));) {
            TAILQ_REMOVE(&envelope->arrivals, arrival, link);
            free(arrival);
        }
        free(envelope);
    }
    TAILQ_INIT(&with_tickets);
    TAILQ_INIT(&unfiled);
    TAILQ_INIT(&matched);
    with_tickets_count = wildcard_count = 0;
    posted_count = undelivered_count = 0;
}
