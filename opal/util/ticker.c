/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/ticker.h"

#include "util/log.h"
#include "util/thread.h"

#include <errno.h>
#include <time.h>

/* False if it is told to stop. */
static bool sleep_one_period(struct ticker *ticker)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + ticker->period_ms * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    while (!ticker->stopping && pthread_cond_clockwait(&ticker->stop_signal, &ticker->lock,
                                                       CLOCK_MONOTONIC, &until) != ETIMEDOUT) {
    }
    return !ticker->stopping;
}

static void *run(void *argument)
{
    struct ticker *ticker = argument;
    pthread_mutex_lock(&ticker->lock);
    for (bool go_on = true; (go_on || ticker->wanted) && sleep_one_period(ticker);) {
        ticker->wanted = false;
        pthread_mutex_unlock(&ticker->lock);
        go_on = ticker->tick();
        pthread_mutex_lock(&ticker->lock);
    }
    ticker->running = false;
    pthread_mutex_unlock(&ticker->lock);
    return NULL;
}

void ticker_want(struct ticker *ticker)
{
    if (ticker->wanted || ticker->period_ms == 0) {
        return;
    }
    pthread_mutex_lock(&ticker->lock);
    if (!ticker->running) {
        if (ticker->joinable) {
            pthread_join(ticker->thread, NULL);
        }
        ticker->running = thread_start(&ticker->thread, run, ticker) == AGATE_SUCCESS;
        ticker->joinable = ticker->running;
        if (!ticker->running) {
            log_message(AGATE_LOG_WARN, "%s", agate_error_detail());
        }
    }
    ticker->wanted = ticker->running;
    pthread_mutex_unlock(&ticker->lock);
}

void ticker_stop(struct ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->stop_signal);
    pthread_mutex_unlock(&ticker->lock);
    if (ticker->joinable) {
        pthread_join(ticker->thread, NULL);
    }
    ticker->joinable = ticker->stopping = false;
    ticker->wanted = false;
}
