/* SPDX-License-Identifier: BSD-3-Clause */
/* Active requests that the program has freed. It can learn only from another rank that such an
 * operation is complete, so they are tested in every call that brings news of one. */
#ifndef AGATE_MPI_CORE_ORPHAN_H
#define AGATE_MPI_CORE_ORPHAN_H

#include "core/request.h"

extern atomic_size_t orphan_count;

static inline bool orphans_any(void)
{
    return atomic_load_explicit(&orphan_count, memory_order_acquire) > 0;
}

/* Takes over a request that has no handle. */
void orphan_add(struct request *request);

/* The same in the way of its kind: see `detach` in struct request_ops. */
static inline void request_detach(struct request *request)
{
    request_try_to_leave_poll_array(request);
    (request->ops->detach && !request->is_complete ? request->ops->detach : orphan_add)(request);
}

/* Takes over a request of the library's, if it is still pending, and returns whether it has. It may
 * be a receive, and p2p/finalize.h has to know of those. */
bool orphan_adopt(MPI_Request *request);
bool orphan_is_adopted(const struct request *request);

/* Ends those that are complete, and waits for those that a peer may take for complete. A sweep
 * waits for none, but also tests all those that only hold memory. */
void orphans_test(bool is_sweep);

/* For a call from which the program may learn what another rank has done. */
static inline void orphans_progress(void)
{
    if (orphans_any()) {
        orphans_test(false);
    }
}

/* Whether a receive on host memory needs the layer now; transport/match.h sets this. */
extern bool (*orphans_may_get_device_data)(void);

/* The first that passes `test`, which runs under the engine's lock. With `take` it is no orphan any
 * more, but the caller's. */
struct request *orphans_find(bool (*test)(const struct request *request, const void *argument),
                             const void *argument, bool take);

/* Says on standard error that one has failed, since no call is left to return that from. */
void orphan_report_failure(struct request *request);

#endif
