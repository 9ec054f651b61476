/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a matched pair of requests between members of a node, with no CPU in the path.
 *
 * The sender's stream packs each message into one of two slots of its device pool, and counts it.
 * The receiver's waits for that count, unpacks, and counts in turn, which frees the slot. Two slots
 * are enough that no start waits in a program that is correct without buffering. */
#ifndef AGATE_MPI_STREAM_CHANNEL_H
#define AGATE_MPI_STREAM_CHANNEL_H

#include "board.h"
#include "errand.h"

/* What the receiver needs to know. */
struct channel_offer {
    uint64_t gpu; /* if the sender can poll on it, else 0 */
    struct ends_name ends;
    agate_descriptor_t slots;
};

/* These two give NULL if this end cannot have one, and raise nothing. `size` is what is sent. */
struct channel *channel_offer(struct binding *binding, const struct arguments *message, size_t size,
                              struct channel_offer *offer);
struct channel *channel_accept(struct binding *binding, const struct arguments *message, int source,
                               size_t size, const struct channel_offer *offer, bool *polls);

/* For the sender, with the receiver's answer. */
agate_status_t channel_confirm(struct channel *channel, bool polls);
void channel_withdraw(struct channel *channel);

/* Describes the next message, which the caller must queue. Raises a failure of the other end. */
bool channel_next(struct call *call, struct channel *channel, agate_handoff_item_t *item);

/* That message could not be queued. There will be no more, as the other end then learns. */
void channel_break(struct channel *channel);

/* Gives the channel up. It lasts until both streams have passed its messages. */
void channel_release(struct channel *channel);

/* For a stream that is being freed. */
void channels_close_on(const struct stream *stream);

/* Releases the streams that wait for an end that has gone, and raises that. Calls no driver. */
void channels_review(void);

void channels_tidy(void);

/* Waits until the other members have finished with this one's slots. */
void channels_conclude(void);
void channels_stop(void);

#endif
