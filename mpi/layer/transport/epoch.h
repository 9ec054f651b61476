/* SPDX-License-Identifier: BSD-3-Clause */
/* Staged operations that a later call on their window or file completes, with or without a request.
 */
#ifndef AGATE_MPI_TRANSPORT_EPOCH_H
#define AGATE_MPI_TRANSPORT_EPOCH_H

#include "base/call.h"
#include "transport/staging.h"

#include <limits.h>

enum { EVERY_TARGET = INT_MIN }; /* no ABI has a special rank there */

/* Between the library's call and call_end(). Does nothing if that has failed, or was not staged. */
void epoch_add(struct call *call, int target);

/* For one that its request has completed, so that a long epoch does not pile them up. */
void epoch_remove(struct staging *staging);

/* That of the file's split collective, or NULL if it is not staged. */
struct staging *epoch_on_file(struct subject file);

/* Taken before a synchronisation: another thread's later operations are not completed by it. */
uint64_t epoch_mark(void);

/* Stores the output of the owner's operations on `target` that were added before `mark`. */
void epoch_complete(struct call *call, struct subject owner, int target, uint64_t mark);

void epochs_stop(void);

#endif
