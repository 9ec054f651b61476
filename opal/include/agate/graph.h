/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams that are being captured into a graph. Include <agate/agate.h>.
 *
 * A vendor without graphs has no stream that is being captured. */
#ifndef AGATE_GRAPH_H
#define AGATE_GRAPH_H

#include <agate/base.h>

/* A number that names the capture under way on the stream, or 0 if there is none. */
AGATE_API agate_status_t agate_stream_get_capture(agate_stream_t *stream, uint64_t *capture);

/* Calls `release` once the graph that the stream is being captured into has been destroyed, with
 * all its copies, and their launches have ended. That happens on a thread of the vendor's, perhaps
 * after agate_finalize(), and `release` may call neither the vendor nor this library. Until then a
 * stream counts as parked; see agate_stream_note_unparked(). */
AGATE_API agate_status_t agate_capture_retain(agate_stream_t *stream, void (*release)(void *),
                                              void *argument);

/* A sequence runs pieces of work one after the other, whichever streams of one context they are on.
 * A piece that is captured takes its place each time its graph is launched. One thread at a time
 * may use a sequence, which must outlast the graphs that it was captured into. */
typedef struct agate_sequence agate_sequence_t;

/* In the stream's context. Pairs with agate_sequence_destroy(), which ignores NULL. */
AGATE_API agate_status_t agate_sequence_create(agate_stream_t *stream, agate_sequence_t **sequence);
AGATE_API agate_status_t agate_sequence_destroy(agate_sequence_t *sequence);

/* The work that is queued on the stream between these two is the next piece. */
AGATE_API agate_status_t agate_sequence_enter(agate_sequence_t *sequence, agate_stream_t *stream);
AGATE_API agate_status_t agate_sequence_leave(agate_sequence_t *sequence, agate_stream_t *stream);

/* Whether every piece that has been queued or launched is complete. It needs none of the streams,
 * and may be called beside the two above. */
AGATE_API agate_status_t agate_sequence_query(agate_sequence_t *sequence, bool *done);

#endif
