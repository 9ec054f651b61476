/* SPDX-License-Identifier: BSD-3-Clause */
/* How a channel ends, so that neither stream is left waiting and no memory goes while in use. Each
 * end says how many messages it has queued, and its stream says when it has passed them. */
#ifndef AGATE_MPI_STREAM_TEARDOWN_H
#define AGATE_MPI_STREAM_TEARDOWN_H

#include <stdbool.h>

struct channel;
struct stream;

/* From now on the other end may rely on this one. */
void channel_enlist(struct channel *channel);

/* There will be no more messages, as the other end then learns. */
void channel_close(struct channel *channel);

/* The same, since the latest could not be queued. */
void channel_break(struct channel *channel);

/* Gives the channel up. It lasts until both streams have passed its messages. */
void channel_release(struct channel *channel);

/* For a stream that is being freed. */
void channels_close_on(const struct stream *stream);

/* Releases the streams that wait for an end that has gone, and raises that. Calls no driver. */
void channels_review(void);

/* No channel may be destroyed meanwhile. The first finds out how far the stream has got, which may
 * call the driver, and the second says whether it had passed all that is queued. */
void channels_read_counts(const struct stream *stream);
bool channels_are_passed(const struct stream *stream);

void channels_tidy(void);

/* Waits until the other members have finished with this one's buffers. */
void channels_conclude(void);
void channels_stop(void);

#endif
