/* SPDX-License-Identifier: BSD-3-Clause */
#include "traffic.h"

#include "gpu.h"
#include "inbox.h"
#include "match.h"
#include "probe.h"
#include "queue.h"
#include "receive.h"
#include "send.h"

void traffic_progress(void)
{
    if (atomic_load_explicit(&node_self()->is_offering, memory_order_relaxed)) {
        atomic_store_explicit(&node_self()->is_offering, false, memory_order_relaxed);
    }
    outbox_serve(STORE_ON_CALLER);
    if (match_has_work()) {
        receives_progress();
    }
}

bool traffic_start(void)
{
    return queues_start() && inboxes_start();
}

static void await_last_sends(void)
{
    for (int member = 0; member < node.size; member++) {
        struct wait wait = {0};
        while (abandoned_count > 0 && node.members[member].leaving < LEAVING_SENDS_NO_MORE &&
               wait_step(&wait, member)) {
            abandoned_progress();
            wait_rest(&wait);
        }
    }
}

/* Only a rank with freed requests drives the library here. Over UCX's TCP, MPICH 4.0 hangs in a
 * rank that makes progress after a peer has begun to finalize, and before it begins itself. */
void traffic_conclude(void)
{
    node_self()->leaving = LEAVING_SENDS_NO_MORE;
    await_last_sends();
    abandoned_conclude();
    node_self()->leaving = LEAVING_RECEIVES_NO_MORE;
    node.is_open = false;
    sends_stop();
    matches_stop();
    probes_stop();
    operations_stop();
}

void traffic_serve_to_the_end(void)
{
    for (int member = 0; member < node.size; member++) {
        struct wait wait = {0};
        while (outbox_is_busy() && node.members[member].leaving < LEAVING_RECEIVES_NO_MORE &&
               !(wait_pause(&wait) && node_peer_died(member))) {
            outbox_serve(STORE_ON_CALLER);
            wait_rest(&wait);
        }
    }
    outbox_stop();
}

void traffic_stop(void)
{
    inboxes_stop();
    queues_stop();
    gpus_stop();
}
