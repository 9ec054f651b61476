/* SPDX-License-Identifier: BSD-3-Clause */
/* How an info object names a device's stream. */
#ifndef AGATE_MPI_STREAM_VENDOR_STREAM_H
#define AGATE_MPI_STREAM_VENDOR_STREAM_H

#include "base/call.h"

void info_set_hex(struct call *call, MPI_Info info, const char *key, const void *value, int size);

/* The stream that the keys "type" and "value" name; NULL if there is no type, or on failure. The
 * caller destroys it if `is_wrapped`. */
agate_stream_t *vendor_stream_of(struct call *call, MPI_Info info, bool *is_wrapped);

/* Whether it is another stream on each thread. */
bool vendor_stream_is_per_thread(const agate_stream_t *stream);

#endif
