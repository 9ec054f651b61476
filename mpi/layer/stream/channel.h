/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a matched pair of requests between members of a node, with no CPU in the path.
 *
 * The sender's stream packs each message into one of two buffers in its device pool, and counts it.
 * The receiver's waits for that count, unpacks, and counts in turn, which frees the buffer. Two are
 * enough that no start waits in a program that is correct without buffering. */
#ifndef AGATE_MPI_STREAM_CHANNEL_H
#define AGATE_MPI_STREAM_CHANNEL_H

#include "sched/stream.h"
#include "stream/stream.h"
#include "transport/message.h"
#include "transport/transport.h"

#include <stdalign.h>

enum { CHANNEL_DEPTH = 2 };

enum role { SENDER, RECEIVER };

/* Pinned shared memory. Only one end writes each of these, its stream included. */
struct channel_end {
    /* Of the messages that it has copied, unless that is kept on the device. */
    alignas(CACHE_LINE) uint32_t count;
    uint32_t cancel; /* it is to wait for the other end no longer */
    uint32_t total;  /* the count at which it stops; valid once either of the next two is set */
    uint32_t is_stopping; /* its stream may never say the next */
    uint32_t is_closed;   /* its stream is past the last message */
    uint32_t has_let_go;  /* of this memory */
};

struct channel {
    struct comm *comm;
    struct stream *stream;
    enum role role;
    int member; /* at the other end */
    struct region user;
    struct channel_end *ends;
    char *memory;
    bool polls; /* the counts are in `memory` */
    struct sched scheds[CHANNEL_DEPTH];
    struct step steps[CHANNEL_DEPTH][3];
    _Atomic uint32_t queued;
    uint32_t passed;       /* as of the progress thread's last look */
    bool is_last_in_doubt; /* the stream may wait for that message, but may never copy it */

    struct exposure own_ends, own_memory; /* the sender's */
    struct attachment their_ends, their_memory;

    /* Under streams_lock. */
    LIST_ENTRY(channel) link;
    atomic_bool is_closing;
    bool is_released;
    bool is_idle; /* this end's stream is known to have passed its last message */
    _Atomic(const char *) failure;
    atomic_bool is_failing; /* a thread is raising that */
};

static inline struct channel_end *own_end(const struct channel *channel)
{
    return &channel->ends[channel->role];
}

static inline struct channel_end *other_end(const struct channel *channel)
{
    return &channel->ends[!channel->role];
}

/* The other end's count that a message waits for. */
static inline uint32_t awaited_for(const struct channel *channel, uint32_t message)
{
    return channel->role == SENDER ? message - CHANNEL_DEPTH : message;
}

/* What the receiver needs to know. */
struct channel_offer {
    uint64_t gpu; /* if the sender can poll on it, else 0 */
    struct remote_key ends, memory;
};

/* These two give NULL if this end cannot have one, and raise nothing. `size` is what is sent. */
struct channel *channel_offer(struct comm *comm, const struct message *message, size_t size,
                              struct channel_offer *offer);
struct channel *channel_accept(struct comm *comm, const struct message *message, int source,
                               size_t size, const struct channel_offer *offer);

/* For the sender, with the receiver's answer. */
agate_status_t channel_confirm(struct channel *channel, bool polls);

/* For one that was only offered, or that teardown.h is done with. NULL is ignored. */
void channel_destroy(struct channel *channel);

/* Adds the next message to the executor's batch. Raises a failure of the other end. */
bool channel_enqueue(struct call *call, struct channel *channel, struct stream_executor *executor);

/* How many messages this end's stream has copied. It may call the driver. */
uint32_t channel_read_count(const struct channel *channel);

#endif
