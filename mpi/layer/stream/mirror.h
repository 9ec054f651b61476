/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned copies of a collective's pageable buffers, which no kernel reaches. The proxy fills and
 * empties them when the stream gets there, so that the call need not wait for it. */
#ifndef AGATE_MPI_STREAM_MIRROR_H
#define AGATE_MPI_STREAM_MIRROR_H

#include "coll/sides.h"
#include "stream/staged.h"

/* Both are NULL if the pattern has no pageable buffer, or no memory can be pinned for them. */
struct mirror {
    struct staged *before, *after;
};

/* Whether a described pattern has a buffer that neither the stream's kernels nor the proxy can
 * copy, since it is on another device. */
bool mirror_misses_a_buffer(const struct stream *stream, const struct pattern *pattern);

/* Points a described pattern's buffers at their copies. It queues nothing, raises its failure, and
 * pairs with mirror_release() either way. */
bool mirror_create(struct call *call, const struct submission *submission, struct pattern *pattern,
                   struct mirror *mirror);

/* Queues one of the two. NULL is ignored. */
bool mirror_enqueue(struct call *call, const struct submission *submission, struct staged *copies);

void mirror_release(struct mirror *mirror);

#endif
