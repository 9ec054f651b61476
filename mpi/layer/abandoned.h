/* SPDX-License-Identifier: BSD-3-Clause */
/* Staged operations that nobody will wait for, because the user freed the request. The layer keeps
 * the request itself, and tests it whenever a call brings news of another rank: that is the only
 * way for the user to learn that the data must be there. */
#ifndef AGATE_MPI_ABANDONED_H
#define AGATE_MPI_ABANDONED_H

#include "transfer.h"

extern atomic_size_t abandoned_count;

/* Takes over an unlisted transfer and its `request`. */
void abandoned_add(struct transfer *transfer);

/* After adding one: lets go of those that are complete, now and then. */
void abandoned_collect(void);

void abandoned_test(void);

/* For a call from which the program may learn what another rank has done. */
static inline void abandoned_progress(void)
{
    if (atomic_load_explicit(&abandoned_count, memory_order_acquire) > 0) {
        abandoned_test();
    }
}

/* Before MPI_Comm_disconnect, which completes what is pending on the communicator, and in MPICH
 * waits for every request on it to be freed. */
void abandoned_wait_on(MPI_Comm comm);

/* Before the library's finalize: delivers what it can, and gives the requests back. */
void abandoned_conclude(void);

/* After it: delivers what came meanwhile, and releases the staging memory that the library was
 * still using. */
void abandoned_stop(void);

#endif
