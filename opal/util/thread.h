/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own threads. */
#ifndef OPAL_UTIL_THREAD_H
#define OPAL_UTIL_THREAD_H

#include <agate/base.h>

#include <pthread.h>

/* Starts a thread that takes none of the application's signals. */
agate_status_t thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* How many more threads this process could run right now without taking a core from anyone. */
size_t thread_spare_cores(void);

#endif
