/* SPDX-License-Identifier: BSD-3-Clause */
/* A queued send leaves its data only in memory that its receiver has mapped already. Otherwise the
 * message would depend on a driver call at one end or the other, which a call of the program's may
 * hold up until the message has come. So the sender first asks, once for each allocation. */
#ifndef AGATE_MPI_STREAM_GRANT_H
#define AGATE_MPI_STREAM_GRANT_H

#include "stream/mapping.h"

/* For the proxy: whether `member` has mapped this memory of ours. It stops being pending after
 * MAPPING_PATIENCE_NS, and may still be done later. */
enum attach_result grant_find(const struct remote_key *key, size_t size, int member);

/* Answers the other members. */
progress_hook grants_progress;

void grants_stop(void);

#endif
