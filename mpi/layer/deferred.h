/* SPDX-License-Identifier: BSD-3-Clause */
/* Staged operations that a later call on their window or file completes, not a request. */
#ifndef AGATE_MPI_DEFERRED_H
#define AGATE_MPI_DEFERRED_H

#include "error.h"
#include "transfer.h"

#include <limits.h>

enum { EVERY_TARGET = INT_MIN }; /* no ABI has a special rank there */

/* Gives `transfer` its entry before the operation is issued, so that listing it cannot fail. */
bool deferred_create(struct transfer *transfer, struct subject owner, int target);

/* The list owns the transfer, unless it has a request too: then either may deliver the data. */
void deferred_list(struct transfer *transfer, bool has_request);

/* Takes an entry off the list, if it is there. NULL is ignored. */
void deferred_destroy(struct deferred *deferred);

/* That of the file's split collective, or NULL if it is not staged. */
struct transfer *deferred_on_file(struct subject file);

/* Taken before a synchronisation: another thread's later operations are not completed by it. */
uint64_t deferred_mark(void);

/* Delivers the owner's operations on `target` that were listed before `mark`. */
agate_status_t deferred_complete(struct subject owner, int target, uint64_t mark);

#endif
