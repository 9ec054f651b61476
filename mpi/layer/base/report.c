/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/report.h"

#include "base/backoff.h"
#include "base/digest.h"
#include "base/range.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    OPEN_ACCOUNTS = 16384,
    SAMPLE_NS = 50000,         /* a sample asks the driver, so a short wait takes none */
    LONGEST_POLL_NS = 5000000, /* a longer gap between two samples was some other work */
};

/* What is known of one operation. */
struct tally {
    struct account account;
    enum route route, fallback, staging_cause;
    uint64_t bytes, largest; /* of its buffers on that route */
    uint64_t matched_at;
    struct times times;
};

THREAD_LOCAL struct account report_account;

/* The thread's outermost call, and its time that no operation has been given yet. */
static THREAD_LOCAL struct {
    struct tally tally; /* until it has a number */
    uint64_t since, sampled_at, in_kernels, polled;
    uint64_t fresh_time; /* the clock's latest reading, or 0 if the hooks have run since */
    int ranges;
} own;

static atomic_flag is_locked; /* guards the rest */
static struct report_counts closed;
static struct tally open[OPEN_ACCOUNTS]; /* each stays until a later one takes its place */
static uint64_t last_number;

/* A spinlock, since a message takes it several times for a few stores each. */
static void lock(void)
{
    for (struct backoff backoff = {0};
         atomic_flag_test_and_set_explicit(&is_locked, memory_order_acquire);) {
        backoff_sleep(&backoff);
    }
}

static void unlock(void)
{
    atomic_flag_clear_explicit(&is_locked, memory_order_release);
}

/* NULL if the table is full. */
static struct report_row *row_of(struct report_counts *counts, const char *call, enum route route,
                                 enum route cause)
{
    uint64_t first = digest_add((uintptr_t) call, route * ROUTE_COUNT + cause);
    for (int i = 0; i < REPORT_ROWS; i++) {
        struct report_row *row = &counts->rows[(first + i) % REPORT_ROWS];
        if (!row->call) {
            *row = (struct report_row){.call = call, .route = route, .cause = cause};
        }
        if (row->call == call && row->route == route && row->cause == cause) {
            return row;
        }
    }
    return NULL;
}

static void add_to_rows(struct report_counts *counts, const struct tally *tally, uint64_t count)
{
    enum route cause = tally->fallback == ROUTE_NONE && route_is_staged(tally->route)
                           ? tally->staging_cause
                           : tally->fallback;
    struct report_row *row =
        tally->account.call ? row_of(counts, tally->account.call, tally->route, cause) : NULL;
    if (!row) {
        return;
    }
    row->amount.count += count;
    row->amount.bytes += tally->bytes;
    row->times.all += tally->times.all;
    row->times.kernels += tally->times.kernels;
    row->times.ranks += tally->times.ranks;
    if (tally->route != ROUTE_NONE) {
        int bits = tally->largest > 1 ? 64 - __builtin_clzll(tally->largest - 1) : 0;
        counts->sizes[MIN(bits, REPORT_SIZES - 1)] += count;
    }
}

/* Takes the lock. One that has lost its place goes on in `late`, for end_update() to add. */
static inline struct tally *begin_update(struct account account, struct tally *late)
{
    struct tally *kept = &open[account.number % OPEN_ACCOUNTS];
    late->account.call = NULL;
    lock();
    if (account.number == 0 && account.call) {
        return &own.tally;
    }
    if (account.number != 0 && kept->account.number == account.number) {
        return kept;
    }
    *late = (struct tally){.account = account};
    return late;
}

/* An operation that lost its place before it had a route was counted without one. */
static void add_late(const struct tally *late)
{
    struct report_row *unrouted = late->route != ROUTE_NONE
                                      ? row_of(&closed, late->account.call, ROUTE_NONE, ROUTE_NONE)
                                      : NULL;
    bool moves = unrouted && unrouted->amount.count > 0;
    if (moves) {
        unrouted->amount.count--;
    }
    add_to_rows(&closed, late, moves);
}

static inline void end_update(const struct tally *late)
{
    if (late->account.call) {
        add_late(late);
    }
    unlock();
}

static struct account open_with(const struct tally *tally)
{
    lock();
    struct account account = {tally->account.call, ++last_number};
    struct tally *place = &open[account.number % OPEN_ACCOUNTS];
    add_to_rows(&closed, place, 1);
    *place = *tally;
    place->account = account;
    unlock();
    __builtin_prefetch(&open[(account.number + 2) % OPEN_ACCOUNTS], 1);
    return account;
}

struct account report_renew_account(struct account previous)
{
    struct tally late;
    enum route staging_cause = ROUTE_NONE;
    if (previous.number != 0) {
        staging_cause = begin_update(previous, &late)->staging_cause;
        end_update(&late);
    }
    return open_with(
        &(struct tally){.account.call = previous.call, .staging_cause = staging_cause});
}

void report_number_account(void)
{
    if (report_account.call && report_account.number == 0) {
        report_account = own.tally.account = open_with(&own.tally);
    }
}

/* The call's account may have been given its number meanwhile. */
void report_return_to(struct account outer)
{
    report_account = outer.call && outer.number == 0 ? own.tally.account : outer;
}

static bool is_own(struct account account)
{
    return account.call && account.call == own.tally.account.call &&
           account.number == own.tally.account.number;
}

/* A route that is chosen within its call is a range until that returns, and any other a mark. */
static void show_route(enum route route)
{
    char name[128];
    snprintf(name, sizeof name, "%s: %s", report_account.call, route_texts[route].name);
    if (own.ranges == 0 || !is_own(report_account) || route_is_fallback(route)) {
        range_mark(name);
        return;
    }
    if (own.ranges > 1) {
        range_pop();
    }
    range_push(name);
    own.ranges = 2;
}

static inline void add_route(enum route route, size_t bytes, bool counts_buffer)
{
    struct tally late, *tally = begin_update(report_account, &late);
    bool is_new = false;
    closed.routes[route].count += counts_buffer;
    closed.routes[route].bytes += counts_buffer ? bytes : 0;
    if (route_is_fallback(route)) {
        is_new = tally->fallback != route;
        tally->fallback = route;
    } else if (route != ROUTE_FAILED && route >= tally->route) {
        is_new = route > tally->route;
        tally->route = route;
        tally->bytes = bytes + (is_new ? 0 : tally->bytes);
        tally->largest = MAX(bytes, is_new ? 0 : tally->largest);
    }
    end_update(&late);
    if (is_new && layer.has_ranges && report_account.call) {
        show_route(route);
    }
}

void report_add(enum route route, size_t bytes)
{
    add_route(route, bytes, true);
}

void report_expect(enum route route, size_t bytes)
{
    if (layer.report) {
        add_route(route, bytes, false);
    }
}

void report_shorten(enum route route, size_t posted, size_t arrived)
{
    if (!layer.report || arrived >= posted) {
        return;
    }
    struct tally late, *tally = begin_update(report_account, &late);
    if (tally->route == route && tally->bytes >= posted) {
        closed.routes[route].bytes -= MIN(posted - arrived, closed.routes[route].bytes);
        tally->largest = MAX(arrived, tally->bytes - posted); /* the rest is a send's */
        tally->bytes -= posted - arrived;
    }
    end_update(&late);
}

void report_note_poll(void)
{
    own.fresh_time = 0;
}

/* A wait often finds many requests complete in a row, and one reading serves them all. */
static uint64_t recent_time(void)
{
    if (own.fresh_time == 0 || activity.with.role != ROLE_WAIT) {
        own.fresh_time = clock_ns();
    }
    return own.fresh_time;
}

void report_add_match(void)
{
    uint64_t now = recent_time();
    struct tally late;
    begin_update(report_account, &late)->matched_at = now;
    end_update(&late);
}

/* Far more than its data takes on any machine, so that the rest is surely a wait. */
static uint64_t longest_transfer(const struct tally *tally)
{
    enum {
        CALL_NS = 100000,
        SWITCHES_NS = 400000,
        NODE_BYTES_PER_NS = 2,
        LIBRARY_NS_PER_BYTE = 2, /* within a node */
        NETWORK_NS_PER_BYTE = 10
    };
    bool is_local = tally->route == ROUTE_HOST && tally->staging_cause == CAUSE_UNSUITED_MESSAGE;
    return CALL_NS + (tally->route > ROUTE_HOST ? SWITCHES_NS : 0) +
           (route_is_within_node(tally->route)
                ? tally->bytes / NODE_BYTES_PER_NS
                : tally->bytes * (is_local ? LIBRARY_NS_PER_BYTE : NETWORK_NS_PER_BYTE));
}

static uint64_t minus(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Gives an operation the thread's time since the last one. Within a node, a long time that the
 * thread did not spend polling is the layer's own, such as that of a first mapping. */
static void charge(struct tally *tally, uint64_t now, bool is_size_known)
{
    uint64_t all = now - own.since, kernels = MIN(own.in_kernels, all);
    uint64_t waits = MAX(kernels, MIN(minus(tally->matched_at, own.since), all));
    uint64_t excess = is_size_known ? minus(all - waits, longest_transfer(tally)) : 0;
    waits += route_is_within_node(tally->route) ? MIN(excess, minus(own.polled, waits)) : excess;
    tally->times.all += all;
    tally->times.kernels += kernels;
    tally->times.ranks += activity.blocks ? waits - kernels : 0;
    own.since = own.sampled_at = now;
    own.in_kernels = own.polled = 0;
}

/* Within a node the hooks do the work. Any other request may have taken long in its last poll. */
void report_give_time(struct account account)
{
    if (account.number != 0 && is_own(report_account)) {
        struct tally late, *tally = begin_update(account, &late);
        own.fresh_time = route_is_within_node(tally->route) ? own.fresh_time : 0;
        charge(tally, recent_time(), tally != &late);
        end_update(&late);
    }
}

bool report_wants_sample(uint64_t now)
{
    return own.tally.account.call && minus(now, own.sampled_at) >= SAMPLE_NS;
}

void report_sample(uint64_t now, bool awaits_kernel)
{
    uint64_t gap = now - own.sampled_at;
    own.in_kernels += awaits_kernel ? gap : 0;
    own.polled += awaits_kernel || gap < LONGEST_POLL_NS ? gap : 0;
    own.sampled_at = now;
}

/* A loop of these would drown a profile. */
static bool only_polls(const char *call)
{
    return strstr(call, "MPI_Test") || strstr(call, "Iprobe") || strstr(call, "Improbe") ||
           strstr(call, "_get_status");
}

void report_begin_call(void)
{
    report_account = (struct account){activity.call, 0};
    own.tally = (struct tally){.account = report_account};
    own.ranges = layer.has_ranges && !only_polls(activity.call);
    if (own.ranges > 0) {
        range_push(activity.call);
    }
    own.since = own.sampled_at = clock_ns();
    own.in_kernels = own.polled = own.fresh_time = 0;
}

void report_note_staging_cause(enum route cause)
{
    own.tally.staging_cause = cause;
}

/* What is left of the time of a wait or a window's synchronisation may belong to the library's
 * operations, whose sizes are not known. */
void report_end_call(void)
{
    bool is_size_known = activity.with.role != ROLE_WAIT && activity.with.role != ROLE_WINDOW;
    uint64_t now = clock_ns();
    struct tally late, *tally = begin_update(own.tally.account, &late);
    charge(tally, now, is_size_known && tally != &late);
    if (tally == &own.tally) {
        add_to_rows(&closed, tally, 1);
    }
    end_update(&late);
    report_account = own.tally.account = (struct account){0};
    for (; own.ranges > 0; own.ranges--) {
        range_pop();
    }
}

void report_get_counts(struct report_counts *counts)
{
    lock();
    *counts = closed;
    for (uint64_t i = 0; i < OPEN_ACCOUNTS && i <= last_number; i++) {
        add_to_rows(counts, &open[i], 1);
    }
    unlock();
}
