/* SPDX-License-Identifier: BSD-3-Clause */
/* A staged receive whose request was freed, and whose message has not come by MPI_Finalize. It may
 * come while the library finalizes, or never, and no status will tell how long it was. So the
 * receive is cancelled, which shows that nothing was written, and posted again into a copy of the
 * device buffer. If that has changed once the library is done, it is copied back whole. */
#ifndef AGATE_MPI_REPOST_H
#define AGATE_MPI_REPOST_H

#include "transfer.h"

/* When the request is freed: makes an inactive persistent one that can be started in its place,
 * even if the program frees the communicator later. */
void repost_prepare(struct transfer *receive);

bool repost_is_possible(const struct transfer *receive);

/* Frees what repost_prepare() made, for a receive that will not be posted again. */
void repost_forget(struct transfer *receive);

/* Posts a receive again that was cancelled, and whose own request was freed. After the library's
 * finalize, transfer_store_if_changed() delivers its message. */
agate_status_t repost(struct transfer *receive);

/* Posted again, a receive stands behind every other, and a request that the layer knows nothing of
 * may be a receive. So this holds such a request, in place of freeing it, if it is pending. Returns
 * whether it has. */
bool repost_hold_unknown(MPI_Request *request);

/* Returns whether the request was held, and then leaves it to the caller to free. */
bool repost_take_unknown(MPI_Request request);

/* Frees the held requests that are complete, and returns whether any other may still be pending. */
bool repost_unknown_are_pending(void);

/* Frees all the held requests, before a call that waits until they are freed. */
void repost_release_unknown(void);

#endif
