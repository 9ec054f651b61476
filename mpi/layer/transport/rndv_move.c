/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rndv_move.h"

/* A fragment costs a round trip and two waits, so much smaller ones are slower than a spill. */
enum { MOST_HALVINGS = 3 };

/* The program may reset the device once its send is complete, which plain memory would not survive.
 * So a receiver that maps no other gets the pool only while it is there to take the data, and the
 * send lasts until it has. */
static bool needs_host_memory(const struct rndv_send *send)
{
    return send->was_asked ? send->traits.reach == REACH_NONE || send->slot->cts.needs_host_memory
                           : send->traits.reach < REACH_VMM;
}

/* The protocol for data that the receiver cannot or will not read where it is. */
static enum protocol best_bounce(const struct rndv_send *send)
{
    struct traits traits = send->traits;
    traits.is_mappable = false;
    return needs_host_memory(send) || choose_protocol(&traits) != PROTOCOL_POOL ? PROTOCOL_RING
                                                                                : PROTOCOL_POOL;
}

static bool take_room(struct rndv_send *send, enum protocol protocol, size_t size, bool may_grow)
{
    struct exposure *exposure = protocol == PROTOCOL_POOL ? &send->on_device : &send->on_host;
    enum pool_kind kind = protocol == PROTOCOL_POOL   ? pool_kind_within(send->traits.reach)
                          : protocol == PROTOCOL_RING ? POOL_RING
                                                      : POOL_SPILL;
    if (!expose_block(exposure, kind, send->context.device, size, may_grow, &send->fragment.key)) {
        return false;
    }
    send->fragment.protocol = protocol;
    send->fragment.size = size;
    send->target = exposure->memory;
    return true;
}

static bool take_part(struct rndv_send *send, enum protocol protocol, size_t size, bool may_grow)
{
    size_t part = protocol == PROTOCOL_RING ? layer.ring_size : pool_size(POOL_DEVICE);
    for (int i = 0; i <= MOST_HALVINGS && part > 0; i++, part /= 2) {
        if (part < size && take_room(send, protocol, part, may_grow && protocol == PROTOCOL_RING)) {
            return true;
        }
    }
    return false;
}

static bool find_room(struct rndv_send *send, size_t size, bool may_grow)
{
    enum protocol best = best_bounce(send);
    const enum protocol protocols[] = {best, best == PROTOCOL_RING ? PROTOCOL_POOL : PROTOCOL_RING};
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++) {
        bool is_allowed =
            needs_host_memory(send) ? protocols[i] == PROTOCOL_RING : choose_allows(protocols[i]);
        if (is_allowed && (take_room(send, protocols[i], size, may_grow) ||
                           (send->was_asked && take_part(send, protocols[i], size, may_grow)))) {
            return true;
        }
    }
    return (send->was_asked || send->may_spill) && take_room(send, PROTOCOL_SPILL, size, false);
}

/* The progress thread would have to map the buffer in a context of its own. */
static bool should_push(const struct rndv_send *send, enum progress_caller caller)
{
    return send->was_asked && send->slot->cts.has_target && caller == PROGRESS_IN_CALL &&
           send->context.device && choose_allows(PROTOCOL_PEER) &&
           (send->protocol == PROTOCOL_PEER || best_bounce(send) != PROTOCOL_RING);
}

/* The receiver may yet come and need none, but it may also be waiting for this send to end. */
static bool has_lacked_memory_long(struct rndv_send *send)
{
    uint64_t now = clock_ns();
    send->refused_at = send->refused_at ? send->refused_at : now;
    return now - send->refused_at > choose_patience_for_memory();
}

static void give_back_slot(struct rndv_send *send, bool can_pull)
{
    send->move = MOVE_NONE;
    if (send->was_asked ? can_pull : !send->may_spill || !has_lacked_memory_long(send)) {
        slot_set(send->slot, SLOT_OFFERED);
        return;
    }
    if (!send->is_released) {
        failure_set_no_memory(&send->failure);
    }
    send->is_released = true;
    slot_set(send->slot, SLOT_FAILED);
}

void rndv_move_plan(struct rndv_send *send, enum progress_caller caller)
{
    const struct slot *slot = send->slot;
    size_t size = send->was_asked ? slot->cts.size : slot->size;
    if (send->move == MOVE_NONE) {
        if (send->was_asked && slot->cts.is_refusal) {
            gpu_note_mapping_failure(node.self, send->peer, slot->fragment.key.ipc.reach);
        }
        /* The receiver is done with the last fragment, unless it asks for that by another protocol.
         */
        exposure_release(&send->on_host);
        if (!send->is_released) {
            exposure_release(&send->on_device);
        }
        send->fragment.first = send->was_asked ? slot->cts.first : 0;
    }

    enum attach_result pushed =
        send->move == MOVE_ATTACHING || should_push(send, caller)
            ? attachment_open(&send->pushed_to, &slot->cts.target, send->peer, send->context.device)
            : ATTACH_FAILED;
    send->move = pushed == ATTACH_PENDING ? MOVE_ATTACHING : MOVE_READY;
    if (pushed != ATTACH_FAILED) {
        send->fragment.protocol = PROTOCOL_PEER;
        send->fragment.size = size;
        send->target = send->pushed_to.memory;
        return;
    }
    bool can_pull = slot->fragment.protocol == PROTOCOL_PEER && !slot->cts.needs_host_memory;
    if ((send->was_asked && can_pull) || !find_room(send, size, caller == PROGRESS_IN_CALL)) {
        give_back_slot(send, can_pull);
    }
}

static void add_copy(struct launch *launch, struct rndv_send *send)
{
    struct range range = {send->source_offset + send->fragment.first, send->fragment.size};
    struct region target = region_at(send->target, range.offset);
    bool avoids_kernels = send->traits.takes_turns && send->fragment.protocol >= PROTOCOL_RING;
    launch_copy(launch, &target, &send->source, range, !avoids_kernels);
    send->move = MOVE_COPYING;
}

static void report_detour(const struct rndv_send *send)
{
    enum protocol best = best_bounce(send);
    size_t size = send->traits.size;
    if (!layer.report || !send->context.device || send->fragment.first > 0 ||
        send->fragment.protocol == PROTOCOL_PEER) {
        return;
    }
    if (send->was_asked && send->slot->cts.needs_host_memory) {
        report_count(ROUTE_UNMAPPED, size);
    } else if (send->protocol == PROTOCOL_PEER || (send->is_in_place && !send->was_asked)) {
        report_count(ROUTE_LATE, size);
    }
    if (send->fragment.protocol != best ||
        (send->was_asked && send->fragment.size < send->slot->cts.size)) {
        report_count(best == PROTOCOL_RING ? ROUTE_RING_FULL : ROUTE_POOL_FULL, size);
    }
}

static void hand_on(struct rndv_send *send, const struct failure *failure)
{
    const struct fragment *fragment = &send->fragment;
    bool has_failed = failure_is_set(failure);
    attachment_close(&send->pushed_to);
    fence_reset(&send->fence);
    atomic_store_explicit(&send->slot->source, SOURCE_READY, memory_order_relaxed);
    send->move = MOVE_NONE;
    send->slot->fragment = *fragment;
    bool releases = false;
    if (!send->is_released) {
        failure_copy(&send->failure, failure);
        report_detour(send);
        send->protocol = fragment->protocol;
        releases = !send->was_asked || fragment->size == send->slot->cts.size;
        if (fragment->protocol == PROTOCOL_POOL && send->traits.reach < REACH_VMM) {
            releases = false; /* see needs_host_memory() */
        } else if (releases && fragment->protocol == PROTOCOL_POOL) {
            /* The message is read from here, should the receiver fail to map it. */
            send->source = region_at(send->target, fragment->first);
            send->source_offset = 0;
            send->context =
                (struct context){.device = send->context.device, .anchor = send->target};
        }
    }
    /* In this order: once the send is complete, the receiver must be able to tell that it is. */
    slot_set(send->slot, has_failed                            ? SLOT_FAILED
                         : fragment->protocol == PROTOCOL_PEER ? SLOT_PUSHED
                                                               : SLOT_MOVED);
    if (releases || has_failed) {
        send->is_released = true;
    }
}

void rndv_move_launch(struct rndv_send *first)
{
    if (!first->context.device) {
        struct range range = {first->source_offset + first->fragment.first, first->fragment.size};
        struct region target = region_at(first->target, range.offset);
        failure_check(&first->failure, region_copy(&target, &first->source, range, NULL));
        hand_on(first, &first->failure);
        return;
    }
    const struct fence *after = first->fence.state == FENCE_PASSED ? NULL : &first->fence;
    if (!after && !launch_is_possible()) {
        return;
    }
    struct launch launch;
    launch_begin(&launch, &first->work, &first->context, after);
    struct rndv_send *last = first;
    add_copy(&launch, first);
    int count = 1;
    for (struct rndv_send *each = first;
         !after && count < LAUNCH_BATCH_SIZE && (each = TAILQ_NEXT(each, link));) {
        if (each->move == MOVE_READY && each->fence.state == FENCE_PASSED &&
            contexts_match(&each->context, &first->context)) {
            add_copy(&launch, each);
            last = last->next_in_batch = each;
            count++;
        }
    }
    last->next_in_batch = NULL;
    first->is_first_of_batch = true;
    launch_end(&launch);
}

void rndv_move_poll(struct rndv_send *first)
{
    if (!first->is_first_of_batch || !device_work_is_done(&first->work)) {
        return;
    }
    first->is_first_of_batch = false;
    for (struct rndv_send *each = first; each; each = each->next_in_batch) {
        hand_on(each, &first->work.failure);
    }
    failure_clear(&first->work.failure);
}
