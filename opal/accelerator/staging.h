/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies that pass through the pinned pool. Each is complete when it returns. */
#ifndef OPAL_ACCELERATOR_STAGING_H
#define OPAL_ACCELERATOR_STAGING_H

#include "accelerator/pointer.h"
#include "accelerator/stream.h"

void staging_configure(void);

/* Between host memory and memory of the stream's vendor, after the default stream's work. The
 * stream is a following one, and is idle before and after. */
agate_status_t staging_upload(void *dst, const void *host, size_t size, agate_stream_t *stream);
agate_status_t staging_download(void *host, const void *src, size_t size, agate_stream_t *stream);

agate_status_t staging_across_vendors(void *dst, const struct pointer *dst_pointer, const void *src,
                                      const struct pointer *src_pointer, size_t size);

#endif
