/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks use the launcher's name service. Rank 0 publishes that it is counting. A rank that sees
 * this publishes its number, and is then bound by the verdict: yes if rank 0 publishes that all are
 * present, and no if it stops counting. A rank that never sees the count begin publishes nothing,
 * and is missed. So timing may turn a yes into a no, but never for only some of the ranks. */
#include "boot/discovery.h"

#include "base/backoff.h"
#include "base/layer.h"
#include "boot/job.h"
#include "boot/node.h"
#include "pmpi/library.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    MAX_RANKS = 1024, /* one server answers them all */
    PATIENCE_NS = 2000000000,
    FIRST_NAP_NS = 100000,
    LONGEST_NAP_NS = 50000000,
    /* A failure of the service looks like a name that is not there, so one answer decides nothing.
     */
    ATTEMPTS = 3,
};

enum { COUNTING = -1, ALL_PRESENT = -2 }; /* the subjects that are not ranks */

static const char port[] = "agate"; /* only whether a name is there means anything */
static uint64_t job;

struct name {
    char text[64];
};

static struct name name_of(int subject)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "agate-%016" PRIx64 "-%d", job, subject);
    return name;
}

static bool is_published(int subject)
{
    char found[MPI_MAX_PORT_NAME];
    return REAL(MPI_Lookup_name)(name_of(subject).text, MPI_INFO_NULL, found) == MPI_SUCCESS;
}

static bool is_absent(int subject)
{
    int attempt = 0;
    while (attempt < ATTEMPTS && !is_published(subject)) {
        attempt++;
    }
    return attempt == ATTEMPTS;
}

/* A call that fails may yet have taken effect. */
static bool publish(int subject)
{
    return REAL(MPI_Publish_name)(name_of(subject).text, MPI_INFO_NULL, port) == MPI_SUCCESS ||
           !is_absent(subject);
}

static void withdraw(int subject)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (REAL(MPI_Unpublish_name)(name_of(subject).text, MPI_INFO_NULL, port) == MPI_SUCCESS) {
            return;
        }
    }
}

static void nap(long *length)
{
    nanosleep(&(struct timespec){.tv_nsec = *length}, NULL);
    *length = *length < LONGEST_NAP_NS ? 2 * *length : *length;
}

static bool appears(int subject)
{
    uint64_t deadline = clock_ns() + PATIENCE_NS;
    for (long length = FIRST_NAP_NS; !is_published(subject); nap(&length)) {
        if (clock_ns() > deadline) {
            return false;
        }
    }
    return true;
}

/* It takes at most half of the time, so that the others are still waiting for a yes. */
static bool take_the_count(int size, uint64_t timeout)
{
    uint64_t deadline = clock_ns() + timeout / 2;
    if (!publish(COUNTING)) {
        return false;
    }
    int rank = 1;
    while (rank < size && appears(rank) && clock_ns() < deadline) {
        rank++;
    }
    bool all_present = rank == size && publish(ALL_PRESENT);
    if (!all_present) {
        withdraw(COUNTING);
    }
    return all_present;
}

/* The rank's own name shows whether the service still answers. */
static bool await_verdict(int rank, uint64_t timeout)
{
    uint64_t deadline = clock_ns() + timeout;
    for (long length = FIRST_NAP_NS; !is_published(ALL_PRESENT); nap(&length)) {
        if ((is_absent(COUNTING) && is_published(rank) && is_absent(COUNTING)) ||
            clock_ns() > deadline) {
            return false;
        }
    }
    return true;
}

static bool be_counted(int rank, uint64_t timeout)
{
    if (!appears(COUNTING) || !publish(rank)) {
        return false;
    }
    bool all_present = await_verdict(rank, timeout);
    withdraw(rank);
    return all_present;
}

/* A name that is not there is an error, on one or the other, by the version of MPI. */
struct handlers {
    MPI_Errhandler of_world, of_self;
};

static struct handlers let_errors_return(void)
{
    struct handlers before;
    REAL(MPI_Comm_get_errhandler)(MPI_COMM_WORLD, &before.of_world);
    REAL(MPI_Comm_get_errhandler)(MPI_COMM_SELF, &before.of_self);
    REAL(MPI_Comm_set_errhandler)(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    REAL(MPI_Comm_set_errhandler)(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    return before;
}

static void restore(struct handlers before)
{
    REAL(MPI_Comm_set_errhandler)(MPI_COMM_WORLD, before.of_world);
    REAL(MPI_Comm_set_errhandler)(MPI_COMM_SELF, before.of_self);
    REAL(MPI_Errhandler_free)(&before.of_world);
    REAL(MPI_Errhandler_free)(&before.of_self);
}

bool discovery_finds_all(int local_count, uint64_t timeout)
{
    int rank = node_self()->world_rank, size;
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &size);
    job = job_name_everywhere();
    bool neighbour_is_absent = layer.pretend_node_size == 0 && job_local_size() > local_count;
    if (job == 0 || size > MAX_RANKS || neighbour_is_absent) {
        return false;
    }
    struct handlers handlers = let_errors_return();
    bool all_present = rank == 0 ? take_the_count(size, timeout) : be_counted(rank, timeout);
    restore(handlers);
    return all_present;
}

void discovery_end(void)
{
    if (node_self()->world_rank == 0) {
        struct handlers handlers = let_errors_return();
        withdraw(ALL_PRESENT);
        withdraw(COUNTING);
        restore(handlers);
    }
}
