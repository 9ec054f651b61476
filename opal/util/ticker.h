/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread that calls a function periodically, and exists only while there is reason to. */
#ifndef OPAL_UTIL_TICKER_H
#define OPAL_UTIL_TICKER_H

#include <agate/base.h>

#include <pthread.h>

/* Start one with TICKER(tick), and set its period. */
struct ticker {
    bool (*tick)(void); /* returns whether to go on */
    int64_t period_ms;  /* 0 for never */
    pthread_mutex_t lock;
    pthread_cond_t stop_signal;
    pthread_t thread;
    bool running, joinable, stopping;
    _Atomic bool wanted; /* since the latest tick began */
};

#define TICKER(function)                                                                           \
    {                                                                                              \
        .tick = (function), .lock = PTHREAD_MUTEX_INITIALIZER,                                     \
        .stop_signal = PTHREAD_COND_INITIALIZER                                                    \
    }

/* Makes sure that another tick begins. Only the first call in each period costs anything. */
void ticker_want(struct ticker *ticker);

/* Waits for a tick in progress. Nobody may want one meanwhile. */
void ticker_stop(struct ticker *ticker);

#endif
