/* SPDX-License-Identifier: BSD-3-Clause */
/* What a graph holds of the layer's, from its capture until the vendor says that it is gone. */
#ifndef AGATE_MPI_STREAM_GRAPH_H
#define AGATE_MPI_STREAM_GRAPH_H

#include "stream/queued.h"

/* Makes the graph of that capture, which is under way on the stream, an owner of the operation.
 * That may be NULL. Raises its failure. */
bool graph_hold(struct call *call, uint64_t capture, struct stream *stream, struct queued *queued);

/* Whether a graph that was given to the above is still there. */
bool graph_is_alive(uint64_t capture);

/* Lets go for the graphs that are gone, or for `all`, and returns whether there were any. It calls
 * no driver. */
bool graphs_review(bool all);

#endif
