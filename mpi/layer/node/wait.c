/* SPDX-License-Identifier: BSD-3-Clause */
#include "wait.h"

#include <sched.h>
#include <time.h>

enum {
    STEPS_PER_LOOK = 16,     /* at the clock and at the library, which cost more than a step */
    YIELD_AFTER_NS = 500000, /* longer than a time-sliced GPU takes to switch */
    CHECK_EVERY_NS = 20000000,
};

const char wait_failure[] = "another rank on this node has died";

uint64_t wait_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t) now.tv_sec * 1000000000 + (uint64_t) now.tv_nsec;
}

bool wait_pause(struct wait *wait)
{
    if (++wait->steps % STEPS_PER_LOOK != 0) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
        return false;
    }
    uint64_t now = wait_clock();
    if (wait->started == 0) {
        wait->started = wait->checked = now;
    }
    if (node.is_crowded || now - wait->started > YIELD_AFTER_NS) {
        sched_yield();
    }
    if (now - wait->checked < CHECK_EVERY_NS) {
        return false;
    }
    wait->checked = now;
    return true;
}

bool wait_step(struct wait *wait, int member)
{
    bool check = wait_pause(wait);
    if (wait->steps % STEPS_PER_LOOK == 0) {
        int done;
        REAL(MPI_Request_get_status)(node.unanswered, &done, MPI_STATUS_IGNORE);
    }
    return !check || member == NO_MEMBER || !node_peer_died(member);
}
