/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams and events. Include <agate/agate.h>.
 *
 * Work on one stream runs in the order it was queued. Work on different streams is unordered
 * unless an event says otherwise. Every way of getting a stream pairs with one
 * agate_stream_destroy(). NULL is never a stream. Threads may share a stream; their calls are then
 * queued in some order, and the steps of two calls may interleave.
 *
 * Work that fails after it was queued is reported by a later sync, query or destruction. */
#ifndef AGATE_STREAM_H
#define AGATE_STREAM_H

#include <agate/base.h>
#include <agate/layout.h>

/* A stream that is independent of all others, the default stream included. */
AGATE_API agate_status_t agate_stream_create(agate_device_t *device, agate_stream_t **stream);

/* A stream in the context that owns `ptr` (device, managed or pinned memory), whose work follows
 * what is already queued on that context's default stream. The blocking calls run on these. They
 * are pooled, so taking one for each transfer is cheap. Pageable memory is refused. Where the
 * vendor has no such streams, this call waits for the default stream. On a device too full for
 * another stream, the work goes on the default stream itself. */
AGATE_API agate_status_t agate_stream_create_for(const void *ptr, agate_stream_t **stream);

/* As agate_stream_create_for(), but independent of all other streams, the default one included,
 * and of high priority, so that it does not queue behind the rest of a long kernel's grid. Loading
 * the library's kernels waits for every stream, so work on this one does without them until the
 * context is idle. On a full device it fails with AGATE_ERR_NO_MEMORY. */
AGATE_API agate_status_t agate_stream_create_beside(const void *ptr, agate_stream_t **stream);

/* As agate_stream_create(), in the context of another stream. */
AGATE_API agate_status_t agate_stream_create_like(const agate_stream_t *other,
                                                  agate_stream_t **stream);

/* Waits on the host for the default stream of the context that owns `ptr`, as a blocking copy of it
 * would. For memory that belongs to no context (from a pool or VMM) that is the context in which a
 * call on its device works; for pageable memory there is nothing to wait for. */
AGATE_API agate_status_t agate_stream_sync_default(const void *ptr);

/* A handle to the vendor's default stream (CUDA's legacy stream). */
AGATE_API agate_status_t agate_stream_default(agate_device_t *device, agate_stream_t **stream);

/* A handle to the application's own stream, which must be on `device` and outlive the handle:
 * agate_stream_wrap(device, AGATE_CUDA_STREAM(cuda_stream), &stream). A wrapped cudaStreamPerThread
 * is the stream of whichever thread makes each call. */
AGATE_API agate_status_t agate_stream_wrap(agate_device_t *device, agate_native_t native,
                                           agate_stream_t **stream);

/* Waits for the work on a stream that we created, and reports its failure; a wrapped or default
 * stream is left running. The handle is released either way. NULL is ignored, and a stream that
 * went with its context counts as destroyed. */
AGATE_API agate_status_t agate_stream_destroy(agate_stream_t *stream);

/* Destroys it only if agate_stream_query() finds its work done, and so never waits. After a failure
 * the stream is still the caller's. */
AGATE_API agate_status_t agate_stream_try_destroy(agate_stream_t *stream, bool *destroyed);

AGATE_API agate_status_t agate_stream_get_device(const agate_stream_t *stream,
                                                 agate_device_t **device);

/* Whether a kernel on the stream may touch all of the first `size` bytes of the packed form.
 * `layout` is NULL if those are one block. */
AGATE_API agate_status_t agate_stream_reaches(agate_stream_t *stream, const void *base,
                                              const agate_layout_t *layout, size_t size,
                                              bool *reaches);

/* The vendor's handle, for queueing the application's own work. It lasts as long as `stream`. */
AGATE_API agate_status_t agate_stream_get_native(const agate_stream_t *stream,
                                                 agate_native_t *native);

/* Waits until the work queued so far is complete, and visible to the host and to every stream. */
AGATE_API agate_status_t agate_stream_sync(agate_stream_t *stream);

/* The same for every stream of its context, the application's included. No stream of the context
 * may be being captured. */
AGATE_API agate_status_t agate_stream_sync_context(agate_stream_t *stream);

/* Says, without waiting, whether agate_stream_sync() would return at once. A stream that is being
 * captured into a graph is not done. */
AGATE_API agate_status_t agate_stream_query(agate_stream_t *stream, bool *done);

/* Makes later work on `stream` wait for the latest record of `event`; recording it again does not
 * move that wait. Blocks the host only when the event was recorded on another vendor's stream, or
 * in another Level Zero context. */
AGATE_API agate_status_t agate_stream_wait_event(agate_stream_t *stream, agate_event_t *event);

/* Flags let a stream signal, and wait for, the host or another process, with no call on either
 * side. A flag is an aligned word of memory that is pinned for the stream's vendor, and stays so
 * until the stream has passed it. Processes may share it, each having registered its own mapping.
 * Both calls need AGATE_CAP_STREAM_VALUES. In a graph, every launch uses the same value.
 *
 * This one stores `value` once the stream's earlier work is complete and visible to all. */
AGATE_API agate_status_t agate_stream_write_value(agate_stream_t *stream, uint32_t *flag,
                                                  uint32_t value);

/* Parks the stream until (int32_t) (*flag - value) >= 0, so a counter may wrap around.
 *
 * Whatever waits for a whole context waits for a parked stream too, and so must not stand between
 * it and its release: freeing and unpinning memory, closing a mapping of pool memory,
 * agate_mapping_trim(), and the first use of a kernel or a layout (see agate_stream_prepare() and
 * agate_layout_prepare()). These also hold up the work that other threads would queue. A call on
 * the parked stream itself waits once that stream's work holds all of
 * accelerator_base_pinned_limit. */
AGATE_API agate_status_t agate_stream_wait_value(agate_stream_t *stream, const uint32_t *flag,
                                                 uint32_t value);

/* While a stream may be parked, by a flag or a handoff, the library frees nothing unasked: no
 * cached mapping, and nothing that agate_mem_free_async() or agate_layout_destroy() left for later.
 * It learns that the waits are over from a sync, a query or the destruction of the handle, or else
 * from this call, which says that every flag awaited so far has reached its value. */
AGATE_API agate_status_t agate_stream_note_unparked(agate_stream_t *stream);

/* Loads the library's kernels into the stream's context now, rather than at their first use. It
 * succeeds also where there are none. */
AGATE_API agate_status_t agate_stream_prepare(agate_stream_t *stream);

/* An event belongs to no device, and makes no driver call until it is recorded. One that was
 * never recorded is complete. */
AGATE_API agate_status_t agate_event_create(agate_event_t **event);

/* Does not wait; streams that wait for the event still do. NULL is ignored. */
AGATE_API agate_status_t agate_event_destroy(agate_event_t *event);

/* Marks the work queued on `stream` so far, replacing any earlier record, on any stream. */
AGATE_API agate_status_t agate_event_record(agate_event_t *event, agate_stream_t *stream);

/* The same for the work queued so far on the default streams of the context that owns `ptr`: the
 * vendor's default stream, and the calling thread's own where it has one. It marks no other
 * stream's work, and disturbs no capture of a graph. The context is chosen as for
 * agate_stream_sync_default(), and pageable memory leaves the event complete. On a device too full
 * for an event, this call waits for that work. */
AGATE_API agate_status_t agate_event_record_default(agate_event_t *event, const void *ptr);

/* Waits until the work before the latest record is complete, and visible as after
 * agate_stream_sync(); or says, without waiting, whether it is. */
AGATE_API agate_status_t agate_event_sync(agate_event_t *event);
AGATE_API agate_status_t agate_event_query(agate_event_t *event, bool *done);

#endif
