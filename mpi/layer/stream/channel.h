/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory through which a pair of repeating operations on one node passes its messages, with no
 * CPU in the path; see <agate/endpoint.h>. It is the sender's, and lasts until both are through. */
#ifndef AGATE_MPI_STREAM_CHANNEL_H
#define AGATE_MPI_STREAM_CHANNEL_H

#include "stream/mapping.h"

/* What the receiver needs to know. */
struct channel_offer {
    struct remote_key control, memory;
};

/* For the sender, in a call. One that is optional leaves half of the device pool alone. NULL if
 * there can be none. */
struct channel *channel_offer(const struct stream *stream, int member, size_t size,
                              bool is_optional, struct channel_offer *offer);

/* For the receiver, on any thread. It is called again while it is pending. `*channel` starts as
 * NULL, and is that again after a failure. */
enum attach_result channel_accept(struct channel **channel, const struct stream *stream, int member,
                                  size_t size, const struct channel_offer *offer,
                                  uint64_t patience_ns);

agate_status_t channel_bind(struct channel *channel, agate_endpoint_t *endpoint, unsigned flags);

/* Says that this end's runs are over, and so releases the other's stream if that waits for more.
 * The second does the same for the other end, if it has died, and returns whether it has. */
void channel_close(struct channel *channel);
bool channel_check_death(struct channel *channel);

/* On a thread of the program's. A receiver that `may_have_it` keeps the memory until it has closed.
 * NULL is ignored. */
void channel_release(struct channel *channel, bool may_have_it);

/* For a sender's that its receiver has declined. It calls no driver. */
void channel_withdraw(struct channel *channel);

/* Frees what receivers have let go of, and returns whether that was all. */
bool channels_tidy(void);

#endif
