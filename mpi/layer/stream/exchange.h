/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a collective on a stream from the launches of its group, with no CPU in the path. Blocks
 * that a kernel cannot take as they are go through the group's scratch memory, a window at a time.
 */
#ifndef AGATE_MPI_STREAM_EXCHANGE_H
#define AGATE_MPI_STREAM_EXCHANGE_H

#include "coll/sides.h"
#include "stream/group.h"

/* Makes sure, with no effect that another rank could see, that the next will not fail for want of
 * memory or for the arguments. Both take a pattern that is described, and raise their failures. */
bool exchange_prepare(struct call *call, struct group *group, const struct pattern *pattern);
bool exchange_enqueue(struct call *call, struct group *group, const struct pattern *pattern,
                      agate_stream_t *on);

#endif
