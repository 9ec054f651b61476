/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing the route of a contiguous copy. Arguments have been checked. */
#ifndef OPAL_ACCELERATOR_COPY_H
#define OPAL_ACCELERATOR_COPY_H

#include "accelerator/pointer.h"
#include "accelerator/stream.h"

/* Classifies both ends, so it takes any memory. Without a stream, blocking. */
agate_status_t copy_any(void *dst, const void *src, size_t size, agate_stream_t *stream);

/* The hint for a copy from the vendor's pinned memory to the stream's device. */
static inline agate_copy_hint_t copy_upload_hint(const agate_stream_t *stream)
{
    return device_is_shared(stream->context->device) ? AGATE_COPY_PINNED_TO_SHARED_DEVICE
                                                     : AGATE_COPY_PINNED_TO_DEVICE;
}

/* For memory that the stream's driver is known to take. */
static inline agate_status_t copy_by_driver(void *dst, const void *src, size_t size,
                                            agate_copy_hint_t hint, agate_stream_t *stream)
{
    return IN_CONTEXT(stream->context, copy, dst, src, size, hint, stream->vendor);
}

#endif
