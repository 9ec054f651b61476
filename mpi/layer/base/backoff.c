/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/backoff.h"

#include "base/layer.h"
#include "util/clock.h"

#include <sched.h>
#include <time.h>

enum {
    STEPS_PER_CLOCK_READ = 16,
    YIELD_AFTER_NS = 500000, /* longer than a time-sliced GPU takes to switch */
    SLEEP_NS = 100000,
};

uint64_t clock_ns(void)
{
    return (uint64_t) clock_precise_ns();
}

bool backoff_pause(struct backoff *backoff)
{
    if (++backoff->steps % STEPS_PER_CLOCK_READ != 0) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
        return false;
    }
    backoff->now = clock_ns();
    backoff->started = backoff->started ? backoff->started : backoff->now;
    if (layer.is_oversubscribed || backoff_elapsed(backoff) > YIELD_AFTER_NS) {
        sched_yield();
    }
    return true;
}

bool backoff_sleep(struct backoff *backoff)
{
    bool is_slow_step = backoff_pause(backoff);
    if (backoff_elapsed(backoff) > YIELD_AFTER_NS) {
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    }
    return is_slow_step;
}
