/* SPDX-License-Identifier: BSD-3-Clause */
/* A staged receive whose request was freed, and whose message has not come by MPI_Finalize. It may
 * come while the library finalizes, or never, and no status will tell how long it was. So the
 * receive is cancelled, which shows that nothing was written, and posted again into a copy of the
 * device buffer. If that has changed once the library is done, it is copied back whole. */
#ifndef AGATE_MPI_REPOST_H
#define AGATE_MPI_REPOST_H

#include "transfer.h"

bool repost_is_possible(const struct transfer *receive);

/* For one that was cancelled, and has no request any more. transfer_store_if_changed() delivers it
 * after the library's finalize. */
agate_status_t repost(struct transfer *receive);

#endif
