/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rndv_move.h"

/* A fragment costs a round trip and two waits, so much smaller ones are slower than a spill. */
enum { MOST_HALVINGS = 3 };

static uint64_t pool_taken_at;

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
    return needs_host_memory(send) || choose_bounce(&send->traits) != PROTOCOL_POOL ? PROTOCOL_RING
                                                                                    : PROTOCOL_POOL;
}

static bool take_room(struct rndv_send *send, enum protocol protocol, size_t size, bool may_grow)
{
    struct exposure *exposure = protocol == PROTOCOL_POOL ? &send->on_device : &send->on_host;
    enum pool_kind kind = protocol == PROTOCOL_POOL   ? pool_kind_within(send->traits.reach)
                          : protocol == PROTOCOL_RING ? POOL_RING
                                                      : POOL_SPILL;
    agate_device_t *device = send->context.device;
    struct remote_key *key = &send->fragment.key;
    bool wants_flags =
        protocol == PROTOCOL_POOL && send->traits.has_flags && size == send->slot->size;
    if (!(wants_flags &&
          expose_block(exposure, POOL_DEVICE_FLAGGED, device, size, may_grow, key)) &&
        !expose_block(exposure, kind, device, size, may_grow, key)) {
        return false;
    }
    pool_taken_at = protocol == PROTOCOL_POOL ? clock_ns() : pool_taken_at;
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

/* Room that other messages hold comes free as they are fetched, which is far quicker than a way
 * through the host. But their receivers may be waiting for this one. */
static bool should_wait_for_pool(struct rndv_send *send)
{
    uint64_t now = clock_ns(), waited = waited_ns(&send->crowded_since, now);
    return !send->is_in_place && now - pool_taken_at < choose_patience_with_busy_peer() &&
           waited < choose_patience_for_memory() && pool_is_in_use(POOL_DEVICE);
}

enum room { ROOM_TAKEN, ROOM_SOON, ROOM_NONE };

static enum room find_room(struct rndv_send *send, size_t size, bool may_grow)
{
    enum protocol best = best_bounce(send);
    const enum protocol protocols[] = {best, best == PROTOCOL_RING ? PROTOCOL_POOL : PROTOCOL_RING};
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++) {
        if (needs_host_memory(send) ? protocols[i] != PROTOCOL_RING
                                    : !choose_allows(&send->traits, protocols[i])) {
            continue;
        }
        if (take_room(send, protocols[i], size, may_grow) ||
            (send->was_asked && take_part(send, protocols[i], size, may_grow))) {
            return ROOM_TAKEN;
        }
        if (protocols[i] == PROTOCOL_POOL && should_wait_for_pool(send)) {
            return send->was_asked || send->may_spill ? ROOM_SOON : ROOM_NONE;
        }
    }
    return (send->was_asked || send->may_spill) && take_room(send, PROTOCOL_SPILL, size, false)
               ? ROOM_TAKEN
               : ROOM_NONE;
}

/* The progress thread would have to map the buffer in a context of its own. */
static bool should_push(const struct rndv_send *send, enum progress_caller caller)
{
    return send->was_asked && send->slot->cts.has_target && caller == PROGRESS_IN_CALL &&
           send->context.device && choose_allows(&send->traits, PROTOCOL_PEER) &&
           (send->protocol == PROTOCOL_PEER || best_bounce(send) != PROTOCOL_RING);
}

/* The receiver may yet come and need none, but it may also be waiting for this send to end. */
static bool has_lacked_memory_long(struct rndv_send *send)
{
    return waited_ns(&send->refused_at, clock_ns()) > choose_patience_for_memory();
}

static void give_back_slot(struct rndv_send *send, bool can_pull)
{
    send->move = MOVE_NONE;
    send->slot->needs_no_cts = false;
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
        send->move == MOVE_ATTACHING || (send->move == MOVE_NONE && should_push(send, caller))
            ? attachment_open(&send->pushed_to, &slot->cts.target, send->peer, &send->context)
            : ATTACH_FAILED;
    send->move = pushed == ATTACH_PENDING ? MOVE_ATTACHING : MOVE_READY;
    if (pushed != ATTACH_FAILED) {
        send->fragment.protocol = PROTOCOL_PEER;
        send->fragment.size = size;
        send->target = send->pushed_to.memory;
        return;
    }
    bool can_pull = slot->fragment.protocol == PROTOCOL_PEER && !slot->cts.needs_host_memory;
    enum room room =
        send->was_asked && can_pull ? ROOM_NONE : find_room(send, size, caller == PROGRESS_IN_CALL);
    if (room == ROOM_SOON) {
        send->move = MOVE_CROWDED;
    } else if (room == ROOM_NONE) {
        give_back_slot(send, can_pull);
    }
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
        report_count_for(send->account, ROUTE_UNMAPPED, size);
    } else if (send->protocol == PROTOCOL_PEER || (send->is_in_place && !send->was_asked)) {
        report_count_for(send->account, ROUTE_LATE, size);
    }
    if (send->fragment.protocol != best ||
        (send->was_asked && send->fragment.size < send->slot->cts.size)) {
        report_count_for(send->account, best == PROTOCOL_RING ? ROUTE_RING_FULL : ROUTE_POOL_FULL,
                         size);
    }
}

static void note_protocol(struct rndv_send *send)
{
    report_detour(send);
    send->protocol = send->fragment.protocol;
}

/* Lets the receiver launch its copy before this one is over. */
static void add_flagged_copy(struct launch *launch, struct rndv_send *send, const void *source)
{
    static uint64_t latest_value;
    uint64_t *flags = block_flags(&send->on_device.block);
    send->fragment.flags_offset = (char *) flags - send->target;
    send->fragment.flag_value = ++latest_value;
    launch_flagged_copy(launch, (agate_flagged_copy_t){.dst = send->target,
                                                       .src = source,
                                                       .size = send->fragment.size,
                                                       .flags = flags,
                                                       .value = latest_value});
    note_protocol(send);
    send->slot->fragment = send->fragment;
    slot_set(send->slot, SLOT_FILLING);
}

static void add_copy(struct launch *launch, struct rndv_send *send)
{
    const struct fragment *fragment = &send->fragment;
    struct range range = {send->source_offset + fragment->first, fragment->size};
    send->move = MOVE_COPYING;
    send->is_announced = fragment->protocol == PROTOCOL_POOL && !send->is_released &&
                         send->on_device.block.kind == POOL_DEVICE_FLAGGED &&
                         launch_has_flags(launch);
    if (send->is_announced) {
        add_flagged_copy(launch, send, send->source.base + range.offset);
        return;
    }
    struct region target = region_at(send->target, range.offset);
    bool is_between_gpus = fragment->protocol == PROTOCOL_PEER && !send->traits.shares_gpu;
    launch_copy(
        launch, &target, &send->source, range,
        choose_kernel(fragment->protocol, range.size, send->traits.rivals, is_between_gpus));
}

static void hand_on(struct rndv_send *send, const struct failure *failure)
{
    const struct fragment *fragment = &send->fragment;
    bool has_failed = failure_is_set(failure);
    attachment_close(&send->pushed_to);
    fence_reset(&send->fence);
    atomic_store_explicit(&send->slot->source, SOURCE_READY, memory_order_release);
    send->move = MOVE_NONE;
    if (!send->is_announced) {
        send->slot->fragment = *fragment;
    }
    bool releases = false;
    if (!send->is_released) {
        failure_copy(&send->failure, failure);
        if (!send->is_announced) {
            note_protocol(send);
        }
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
    slot_take(send->slot, send->is_announced ? SLOT_FILLING : SLOT_MOVING,
              has_failed                            ? SLOT_FAILED
              : fragment->protocol == PROTOCOL_PEER ? SLOT_PUSHED
                                                    : SLOT_MOVED);
    send->is_announced = false;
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
