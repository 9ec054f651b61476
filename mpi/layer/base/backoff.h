/* SPDX-License-Identifier: BSD-3-Clause */
/* Pacing for a loop that polls. Nothing here calls MPI or a driver, so any thread may use it. */
#ifndef AGATE_MPI_BASE_BACKOFF_H
#define AGATE_MPI_BASE_BACKOFF_H

#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is ready for use. The times are those of clock_ns(). */
struct backoff {
    unsigned steps;
    uint64_t started;
    uint64_t now;
};

uint64_t clock_ns(void);

/* How long a wait has lasted. It begins now if `*since` is 0. */
static inline uint64_t waited_ns(uint64_t *since, uint64_t now)
{
    *since = *since ? *since : now;
    return now - *since;
}

/* Counts a poll and lets the core rest, or after a while gives it away. Returns true on one step
 * in a few, on which the caller may do something slow. */
bool backoff_pause(struct backoff *backoff);

/* The same for a wait that may be very long and is in no hurry: it sleeps once it has gone on. */
bool backoff_sleep(struct backoff *backoff);

/* As of the latest slow step. */
static inline uint64_t backoff_elapsed(const struct backoff *backoff)
{
    return backoff->now - backoff->started;
}

#endif
