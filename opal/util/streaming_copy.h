/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_UTIL_STREAMING_COPY_H
#define OPAL_UTIL_STREAMING_COPY_H

#include <stddef.h>

/* memcpy for one step of a copy that is larger than the caches. It writes past them, which saves
 * reading the destination first; memcpy does so too, but cannot know how large the whole is. */
void *streaming_copy(void *dst, const void *src, size_t size);

#endif
