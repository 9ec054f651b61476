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

static void await_all(enum leaving stage)
{
    node_self()->leaving = stage;
    for (int member = 0; member < node.size; member++) {
        struct wait wait = {0};
        while (node.members[member].leaving < stage && wait_step(&wait, member)) {
            abandoned_progress();
            wait_rest(&wait);
        }
    }
}

/* Twice, because a receive whose request was freed may be the last to need its sender. */
void traffic_conclude(void)
{
    await_all(LEAVING_SENDS_NO_MORE);
    abandoned_conclude();
    await_all(LEAVING_RECEIVES_NO_MORE);
    node.is_open = false;
    sends_stop();
    matches_stop();
    probes_stop();
    operations_stop();
    outbox_stop();
}

void traffic_stop(void)
{
    inboxes_stop();
    queues_stop();
    gpus_stop();
}
