/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rndv.h"

#include "boot/node.h"

enum { SHORTEST_INTERVAL_NS = 30000, LONGEST_INTERVAL_NS = 1000000 };

/* A race here costs at most one wake. */
static struct {
    _Atomic uint64_t looked_at;
    atomic_uint heartbeat;
} peers[MAX_MEMBERS];

void rndv_heartbeat(void)
{
    atomic_uint *heartbeat = &node_self()->heartbeat;
    atomic_store_explicit(heartbeat, atomic_load_explicit(heartbeat, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

bool pass_begin(struct pass *pass)
{
    if (atomic_flag_test_and_set_explicit(&pass->is_running, memory_order_acquire)) {
        return false;
    }
    rndv_heartbeat();
    return true;
}

enum progress_need pass_end(struct pass *pass, enum progress_caller caller, bool has_copies)
{
    if (caller == PROGRESS_ON_THREAD) {
        has_copies &= !(pass->thread_is_polling && pass->call_has_run);
        pass->thread_is_polling = has_copies;
    }
    pass->call_has_run = caller == PROGRESS_IN_CALL;
    atomic_flag_clear_explicit(&pass->is_running, memory_order_release);
    return has_copies ? PROGRESS_SOON : PROGRESS_IDLE;
}

/* The longer the wait, the rarer the wakes: the member may be behind a kernel that runs for
 * seconds. */
uint64_t rndv_wait_for(int member, uint64_t *since)
{
    uint64_t now = clock_ns(), waited = waited_ns(since, now), interval = waited / 8;
    interval = interval < SHORTEST_INTERVAL_NS  ? SHORTEST_INTERVAL_NS
               : interval < LONGEST_INTERVAL_NS ? interval
                                                : LONGEST_INTERVAL_NS;
    if (now - atomic_load_explicit(&peers[member].looked_at, memory_order_relaxed) >= interval) {
        unsigned heartbeat =
            atomic_load_explicit(&node_member(member)->heartbeat, memory_order_relaxed);
        atomic_store_explicit(&peers[member].looked_at, now, memory_order_relaxed);
        if (atomic_exchange(&peers[member].heartbeat, heartbeat) == heartbeat) {
            progress_wake(member);
        }
    }
    return waited;
}
