/* SPDX-License-Identifier: BSD-3-Clause */
/* The proxy thread, which makes the library's calls when a stream gets to them, and releases the
 * stream. It touches only host memory. */
#ifndef AGATE_MPI_STREAM_PROXY_H
#define AGATE_MPI_STREAM_PROXY_H

#include "stream/queued.h"

/* Returns whether it is running. It calls `watch_more` now and then. */
bool proxy_start(void (*watch_more)(void));

/* Each takes a reference of its own, and neither waits. An operation is given to the first once,
 * and then, unless it is repeating, perhaps to the second. */
void proxy_post(struct queued *queued);
void proxy_await(struct queued *queued);

/* Has it look at the repeating operations that are asleep. */
void proxy_rouse(void);

/* It drives the library for as long as more calls have asked for that than have taken it back. */
void proxy_drive_library(bool drives);

/* Waits for the sends, and cancels the receives that nobody has awaited. */
void proxy_stop(void);

#endif
