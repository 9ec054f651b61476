/* SPDX-License-Identifier: BSD-3-Clause */
/* The ordering contract: an operation on device memory follows the work that was on the default
 * streams when its call was made, and nothing else. The call records a fence, and whatever touches
 * the buffer waits for that first.
 *
 * A blocking call may have a stream wait for the fence. A nonblocking one launches nothing until
 * the fence has passed, since a waiting stream can hold up others on its hardware queue. */
#ifndef AGATE_MPI_MEM_FENCE_H
#define AGATE_MPI_MEM_FENCE_H

#include "base/failure.h"
#include "mem/buffer.h"

/* A zeroed one has passed. Only fence_poll() may be called by several threads at once. */
struct fence {
    _Atomic enum { FENCE_PASSED, FENCE_PENDING, FENCE_POLLING, FENCE_FAILED } state;
    atomic_bool is_held; /* by the owner, who needs the buffer left alone for longer */
    struct fence_event *events;
    struct failure failure;
};

/* Adds the work that is now on the default streams of `context`, as the calling thread sees them.
 * Adds nothing for host memory, or with mpi_buffers_ready. Returns false, and leaves the fence as
 * it was, if that fails. */
bool fence_record(struct fence *fence, const struct context *context, struct failure *failure);

/* Whether the work is over. If it has failed, so does `failure`, unless that is NULL. */
bool fence_query(struct fence *fence, struct failure *failure);

static inline bool fence_poll(struct fence *fence, struct failure *failure)
{
    return !fence->is_held && (fence->state == FENCE_PASSED || fence_query(fence, failure));
}

/* Has a stream wait for the work, in the host's place. */
agate_status_t fence_wait_on(const struct fence *fence, agate_stream_t *stream);

/* Leaves `from` as one that has passed. */
static inline void fence_move(struct fence *to, struct fence *from)
{
    *to = *from;
    *from = (struct fence){0};
}

/* Makes it one that has passed. */
void fence_reset(struct fence *fence);

/* Whether work is left ahead of the last fence that this thread has recorded. */
bool fence_latest_is_pending(void);

void fences_stop(void);

#endif
