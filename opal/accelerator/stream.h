/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_ACCELERATOR_STREAM_H
#define OPAL_ACCELERATOR_STREAM_H

#include "accelerator/context.h"
#include "accelerator/parking.h"

#include <agate/stream.h>

#include <sys/queue.h>

enum stream_kind {
    STREAM_INDEPENDENT,
    STREAM_FOLLOWING, /* follows the default stream */
    STREAM_DEFAULT,
    STREAM_WRAPPED
};

/* Tells a stream from a vendor's handle, or from one that was destroyed. */
#define STREAM_MAGIC UINT64_C(0x6167617465737472)

struct agate_stream {
    uint64_t magic;
    struct context *context;
    agate_vendor_stream_t vendor;
    enum stream_kind kind;
    struct parking parking;
    agate_stream_t *next_idle;
    LIST_ENTRY(agate_stream) link; /* among those the application holds */
};

#define REQUIRE_STREAM(stream)                                                                     \
    do {                                                                                           \
        if ((uintptr_t) (stream) < 4096 || (stream)->magic != STREAM_MAGIC) {                      \
            return FAIL(AGATE_ERR_INVALID_ARGUMENT,                                                \
                        "%s: %p is not a live agate_stream_t; use agate_stream_default for the "   \
                        "default stream and agate_stream_wrap for a vendor's",                     \
                        __func__, (const void *) (stream));                                        \
        }                                                                                          \
    } while (0)

/* An idle stream of one of the first two kinds, for this thread alone. */
agate_status_t stream_borrow(struct context *context, enum stream_kind kind,
                             agate_stream_t **stream);

/* Waits for its work and gives it back. Returns `status` if that is a failure, with its detail,
 * and otherwise the outcome of the wait. NULL is ignored. */
agate_status_t stream_finish(agate_stream_t *stream, agate_status_t status);

/* The same without the wait, for a stream that is idle unless `status` is a failure. */
agate_status_t stream_give_back(agate_stream_t *stream, agate_status_t status);

agate_status_t stream_sync(agate_stream_t *stream);
agate_status_t stream_sync_default(struct context *context);

/* Waits for all that the stream's next work would, so that the host can do that work instead. */
agate_status_t stream_catch_up(agate_stream_t *stream);

void stream_pool_drain(struct context *context);
void streams_destroy_all(void);

#endif
