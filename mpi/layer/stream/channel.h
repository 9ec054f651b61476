/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a matched pair of requests between members of a node, with no CPU in the path.
 *
 * The sender's stream packs each message into one of two slots of its device pool, and counts it.
 * The receiver's waits for that count, unpacks, and counts in turn, which frees the slot. Two slots
 * are enough that no start waits in a program that is correct without buffering. */
#ifndef AGATE_MPI_STREAM_CHANNEL_H
#define AGATE_MPI_STREAM_CHANNEL_H

#include "../node/pool.h"
#include "board.h"
#include "errand.h"

enum { SLOTS = 2 };

struct channel {
    struct binding *binding;
    enum role role;
    int member; /* at the other end */
    struct region user;
    struct ends *ends;
    char *memory;
    bool polls;
    agate_handoff_t *handoffs[SLOTS];
    _Atomic uint32_t queued;
    bool is_last_in_doubt; /* the stream may wait for that message, but may never copy it */

    struct ends_name name; /* the sender's */
    struct pool_block block;
    agate_mapping_t *mapping; /* the receiver's, unless it is the sender too */

    /* Under streams_lock. */
    LIST_ENTRY(channel) link;
    atomic_bool is_closing;
    bool is_released;
    bool is_idle; /* this end's stream is known to have passed its last message */
    _Atomic(const char *) failure;
    atomic_bool is_failing; /* a thread is raising that */
};

static inline struct end *own_end(const struct channel *channel)
{
    return &channel->ends->of[channel->role];
}

static inline struct end *other_end(const struct channel *channel)
{
    return &channel->ends->of[!channel->role];
}

/* The other end's count that a message waits for. */
static inline uint32_t awaited_for(const struct channel *channel, uint32_t message)
{
    return channel->role == SENDER ? message - SLOTS : message;
}

/* What the receiver needs to know. */
struct channel_offer {
    uint64_t gpu; /* if the sender can poll on it, else 0 */
    struct ends_name ends;
    agate_descriptor_t slots;
    enum reach reach; /* what the peer must be able to map, to open `slots` */
};

/* These two give NULL if this end cannot have one, and raise nothing. `size` is what is sent. */
struct channel *channel_offer(struct binding *binding, const struct arguments *message, size_t size,
                              struct channel_offer *offer);
struct channel *channel_accept(struct binding *binding, const struct arguments *message, int source,
                               size_t size, const struct channel_offer *offer, bool *polls);

/* For the sender, with the receiver's answer. */
agate_status_t channel_confirm(struct channel *channel, bool polls);

/* For one that was only offered, or that closing.h is done with. NULL is ignored. */
void channel_destroy(struct channel *channel);

/* Describes the next message, which the caller must queue. Raises a failure of the other end. */
bool channel_next(struct call *call, struct channel *channel, agate_handoff_item_t *item);

#endif
