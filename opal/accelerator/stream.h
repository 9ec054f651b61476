/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream in a context, and each context's pool of idle ones. */
#ifndef OPAL_ACCELERATOR_STREAM_H
#define OPAL_ACCELERATOR_STREAM_H

#include "accelerator/context.h"
#include "accelerator/outcomes.h"
#include "accelerator/parking.h"
#include "util/handle.h"

#include <agate/stream.h>

enum stream_kind {
    STREAM_INDEPENDENT,
    STREAM_FOLLOWING, /* follows the default stream */
    STREAM_BESIDE,    /* independent, urgent, and never waits for the kernels to load */
    STREAM_DEFAULT,
    STREAM_SUBSTITUTE, /* the default stream, on a device too full for one that follows it */
    STREAM_WRAPPED
};

/* Tells a stream from a vendor's handle, or from one that was destroyed. */
#define STREAM_MAGIC UINT64_C(0x6167617465737472)

struct agate_stream {
    struct handle handle;
    struct context *context;
    agate_vendor_stream_t vendor;
    enum stream_kind kind;
    struct outcome outcome;
    struct parking parking;
    agate_stream_t *next_idle;
};

#define REQUIRE_STREAM(stream)                                                                     \
    REQUIRE_LIVE(stream, handle.magic, STREAM_MAGIC,                                               \
                 "a live agate_stream_t; use agate_stream_default for the default stream and "     \
                 "agate_stream_wrap for a vendor's")

static inline bool stream_is_ours(const agate_stream_t *stream)
{
    return stream->kind <= STREAM_BESIDE;
}

/* These bypass the pool. `native` is used only by STREAM_WRAPPED. */
agate_status_t stream_new(struct context *context, enum stream_kind kind, uintptr_t native,
                          agate_stream_t **made);
void stream_free(agate_stream_t *stream);

/* An idle stream for this thread alone, or the default one. STREAM_FOLLOWING needs no device
 * memory. */
agate_status_t stream_borrow(struct context *context, enum stream_kind kind,
                             agate_stream_t **stream);

/* Waits for its work and gives it back. Returns `status` if that is a failure, with its detail,
 * and otherwise the outcome of the wait. NULL is ignored. */
agate_status_t stream_finish(agate_stream_t *stream, agate_status_t status);

/* The same without the wait, for a stream that is idle unless `status` is a failure. */
agate_status_t stream_give_back(agate_stream_t *stream, agate_status_t status);

/* If `status` is a failure, waits for what was queued before it, which still uses its buffers.
 * Returns `status`, with its detail. */
agate_status_t stream_settle(agate_stream_t *stream, agate_status_t status);

agate_status_t stream_sync(agate_stream_t *stream);

/* Waits for what agate_event_record_default() would mark. The second needs no device memory, but
 * may also wait for the streams that follow the default one. */
agate_status_t stream_sync_default(struct context *context);
agate_status_t stream_sync_vendor_default(struct context *context);

bool stream_has_kernels(const agate_stream_t *stream);

/* Waits for all that the stream's next work would, so that the host can do that work instead. */
agate_status_t stream_catch_up(agate_stream_t *stream);

void stream_pool_drain(struct context *context);

#endif
