/* SPDX-License-Identifier: BSD-3-Clause */
/* The proxy thread, which makes the library's calls when a stream gets to them, and releases the
 * stream. It touches only host memory. */
#ifndef AGATE_MPI_STREAM_PROXY_H
#define AGATE_MPI_STREAM_PROXY_H

#include "stream/operation.h"

/* Returns whether it is running. */
bool proxy_start(void);

/* Each takes a reference of its own, and neither waits. An operation is given to the first once,
 * and then perhaps to the second. */
void proxy_post(struct queued *queued);
void proxy_await(struct queued *queued);

/* Waits for the sends, and cancels the receives that nobody has awaited. */
void proxy_stop(void);

#endif
