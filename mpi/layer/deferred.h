/* SPDX-License-Identifier: BSD-3-Clause */
/* Staged operations that a later call on their window or file completes, not a request. */
#ifndef AGATE_MPI_DEFERRED_H
#define AGATE_MPI_DEFERRED_H

#include "error.h"
#include "transfer.h"

#include <limits.h>

enum { EVERY_TARGET = INT_MIN }; /* no ABI has a special rank there */

/* Made before the operation is issued, so that listing it afterwards cannot fail. */
struct deferred *deferred_create(struct subject owner, int target);

/* Lists it with a reference of its own to `transfer`; with NULL, just frees it. */
void deferred_add(struct deferred *deferred, struct transfer *transfer);

/* Taken before a synchronisation: another thread's later operations are not completed by it. */
uint64_t deferred_mark(void);

/* Delivers and releases the owner's operations on `target` that were listed before `mark`. */
agate_status_t deferred_complete(struct subject owner, int target, uint64_t mark);

#endif
