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

/* For one that will not be posted again. */
void repost_forget(struct transfer *receive);

/* Posted again, a receive stands behind every other, and any request that the layer knows nothing
 * of may be a receive. So this takes such a request from the program, which is freeing it, if it is
 * pending while a receive is staged. Returns whether it has. */
bool repost_hold_unknown(MPI_Request *request);

/* Frees those that are complete, and returns whether any was ever left or let go while pending. */
bool repost_unknown_are_pending(void);

/* Frees them all, for a call that needs them freed. */
void repost_release_unknown(void);

/* For one that was cancelled, and has no request any more. transfer_store_if_changed() delivers it
 * after the library's finalize. */
agate_status_t repost(struct transfer *receive);

#endif
