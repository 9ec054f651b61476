/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that makes the library's calls when a stream gets to them, and releases the stream. It
 * touches only host memory. */
#ifndef AGATE_MPI_STREAM_HELPER_H
#define AGATE_MPI_STREAM_HELPER_H

#include "errand.h"

/* Returns whether it is running. */
bool helper_start(void);

/* Each takes a reference of its own, and neither waits. An errand is given to the first once,
 * and then perhaps to the second, which also takes over its request. */
void helper_post(struct errand *errand);
void helper_await(struct errand *errand);

/* Waits for the sends, and cancels the receives that nobody has awaited. */
void helper_stop(void);

#endif
