/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the data of queued messages waits. A program may queue far more than there is room for, so
 * a message gets its part only when its stream is about to reach it. That is on the proxy, which
 * can neither allocate nor export, so the calls keep some buffers ready for it. */
#ifndef AGATE_MPI_STREAM_BOUNCE_H
#define AGATE_MPI_STREAM_BOUNCE_H

#include "stream/stream.h"
#include "transport/transport.h"

/* Must stay where it is until it is returned. A zeroed one is empty. */
struct bounce_part {
    struct bounce *bounce;
    struct span span;
    char *memory;
    bool is_unmapped; /* the latest bounce_take() failed because the member has no mapping */
};

/* A burst is the messages that a queue has started since it last waited for one. In a call, this
 * makes room for the burst with one more message, on the device if that is to a member and
 * otherwise in pinned memory. Returns whether the message would fit by itself. */
bool bounce_reserve(struct queue *queue, int member, size_t size);

/* In a call that waits for a message, on the stream or on the host, or frees its request. */
static inline void bounce_end_burst(struct queue *queue)
{
    queue->bursts[0] = queue->bursts[1] = 0;
}

/* For the proxy, with the same `member`. It is pending while other messages or a mapping are worth
 * waiting for, if the caller has waited since `*since`, which starts as 0. */
enum attach_result bounce_take(struct bounce_part *part, const struct stream *stream, int member,
                               size_t size, uint64_t *since);
void bounce_return(struct bounce_part *part);

/* Of the whole buffer on the device, in which the part is at `span.offset`. */
const struct remote_key *bounce_key(const struct bounce_part *part);

/* Gives the pool back the idle buffers that no stream can use. */
void bounces_tidy(void);
void bounces_stop(void);

#endif
