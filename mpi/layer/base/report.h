/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the routes and times of operations while `layer.report` is set; report/ presents them.
 *
 * An operation is one call of the program's, or one start of a persistent request. Its route may be
 * chosen after that call, in another one or on another thread. So whatever carries it on keeps its
 * `account`, and enters that while it works. */
#ifndef AGATE_MPI_BASE_REPORT_H
#define AGATE_MPI_BASE_REPORT_H

#include "base/activity.h"
#include "base/route.h"

/* It refers to no memory, and so may outlive its operation. A zeroed one is no operation. */
struct account {
    const char *call;
    uint64_t number; /* 0 until something has kept it */
};

extern THREAD_LOCAL struct account report_account;

/* For the next start of a persistent request. */
struct account report_renew_account(struct account previous);

void report_number_account(void);

/* The account that is entered now, for something that may outlast the call. */
static inline struct account report_keep_account(void)
{
    if (!layer.report) {
        return (struct account){activity.call, 0};
    }
    report_number_account();
    return report_account;
}

/* Returns the one to enter again afterwards. */
static inline struct account report_enter(struct account account)
{
    struct account outer = {0};
    if (layer.report) {
        outer = report_account;
        report_account =
            account.number != 0 || account.call == NULL ? account : (struct account){0};
    }
    return outer;
}

void report_return_to(struct account outer);

static inline void report_leave(struct account outer)
{
    if (layer.report) {
        report_return_to(outer);
    }
}

/* A buffer has taken a route or a fallback. */
void report_add(enum route route, size_t bytes);

static inline void report_count(enum route route, size_t bytes)
{
    if (layer.report) {
        report_add(route, bytes);
    }
}

static inline void report_count_for(struct account account, enum route route, size_t bytes)
{
    struct account outer = report_enter(account);
    report_count(route, bytes);
    report_leave(outer);
}

/* Lists the operation under a route, but leaves its buffer to be counted when that takes one. */
void report_expect(enum route route, size_t bytes);

/* For a receive that was counted before its message came. */
void report_shorten(enum route route, size_t posted, size_t arrived);

/* The other ranks have come, so the operation's time until now was spent waiting for them. */
void report_add_match(void);

static inline void report_note_match(void)
{
    if (layer.report) {
        report_add_match();
    }
}

/* Gives an operation the time of the present call so far: one that has started it, or a wait or a
 * test that has found it complete. */
void report_give_time(struct account account);

/* The thread has run the progress hooks, which may take any time. */
void report_note_poll(void);

/* For a polling loop: whether it is time for the second, which says what the thread waits for. */
bool report_wants_sample(uint64_t now);
void report_sample(uint64_t now, bool awaits_kernel);

/* The ends of the thread's outermost call. */
void report_begin_call(void);
void report_end_call(void);

/* Before that call has done anything: why its buffers would be staged, if no fallback says. */
void report_note_staging_cause(enum route cause);

struct amount {
    uint64_t count, bytes;
};

struct times {
    uint64_t all, kernels, ranks; /* nanoseconds; the first includes the waits for the others */
};

/* The operations of one call that took one route, for one cause. */
struct report_row {
    const char *call;
    enum route route, cause;
    struct amount amount;
    struct times times;
};

enum { REPORT_ROWS = 1024, REPORT_SIZES = 64 };

struct report_counts {
    struct amount routes[ROUTE_COUNT];   /* counts buffers */
    uint64_t sizes[REPORT_SIZES];        /* class i counts operations of up to 2^i bytes */
    struct report_row rows[REPORT_ROWS]; /* those with no call are unused */
};

/* All that has been counted so far. */
void report_get_counts(struct report_counts *counts);

#endif
