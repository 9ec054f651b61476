/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rndv_send.h"

#include "core/engine.h"
#include "transport/rndv.h"

#include <stdlib.h>
#include <sys/param.h>

TAILQ_HEAD(rndv_sends, rndv_send);

/* Under the engine's lock. */
static struct rndv_sends idle = TAILQ_HEAD_INITIALIZER(idle),
                         submitted = TAILQ_HEAD_INITIALIZER(submitted);
static uint64_t next_slot; /* in the latest chunk, or 0 */
static atomic_int used_count;

/* The pass's. It looks at the slots only when there may be news. */
static struct pass pass;
static struct rndv_sends active = TAILQ_HEAD_INITIALIZER(active);
static atomic_bool has_submitted, has_news;
static atomic_uint rings_seen;

static struct rndv_send *create_with_slot(enum segment_need need)
{
    if (next_slot == 0) {
        next_slot = view_alloc(SLOT_CHUNK_SIZE, need);
    }
    struct rndv_send *send = next_slot != 0 ? malloc(sizeof *send) : NULL;
    if (send) {
        send->slot_offset = next_slot;
        send->slot = slot_at(next_slot);
        next_slot = next_slot % SLOT_CHUNK_SIZE + 2 * sizeof(struct slot) <= SLOT_CHUNK_SIZE
                        ? (next_slot + sizeof(struct slot))
                        : 0;
    }
    return send;
}

static struct rndv_send *take(bool is_required)
{
    bool has_thread = progress_thread_start();
    engine_lock();
    bool is_allowed = is_required || used_count < layer.node_messages;
    struct rndv_send *send = is_allowed && has_thread ? TAILQ_FIRST(&idle) : NULL;
    if (send) {
        TAILQ_REMOVE(&idle, send, link);
    } else if (is_allowed && has_thread) {
        send = create_with_slot(is_required ? SEGMENT_NEEDED : SEGMENT_OPTIONAL);
    }
    used_count += send != NULL;
    engine_unlock();
    if (send) {
        *send = (struct rndv_send){.slot = send->slot, .slot_offset = send->slot_offset};
    }
    return send;
}

static void recycle(struct rndv_send *send)
{
    exposure_release(&send->in_place);
    exposure_release(&send->on_device);
    exposure_release(&send->on_host);
    attachment_close(&send->pushed_to);
    fence_reset(&send->fence);
    failure_clear(&send->failure);
    engine_lock();
    TAILQ_INSERT_HEAD(&idle, send, link); /* where the slots are still in the cache */
    used_count--;
    engine_unlock();
}

void rndv_send_withdraw(struct rndv_send *send)
{
    if (send) {
        recycle(send);
    }
}

/* Returns whether no other send is expected in its burst, which is taken to be like the one before.
 * A race here costs at most a choice. */
static bool count_in_burst(struct traits *traits)
{
    static struct {
        atomic_size_t size;
        atomic_int count;
    } current, previous;
    bool is_first = !atomic_load_explicit(&node_self()->is_offering, memory_order_relaxed);
    size_t size = atomic_load_explicit(&current.size, memory_order_relaxed);
    int count = atomic_load_explicit(&current.count, memory_order_relaxed);
    if (is_first) {
        atomic_store_explicit(&previous.size, size, memory_order_relaxed);
        atomic_store_explicit(&previous.count, count, memory_order_relaxed);
    }
    size = (is_first ? 0 : size) + traits->size;
    count = (is_first ? 0 : count) + 1;
    atomic_store_explicit(&current.size, size, memory_order_relaxed);
    atomic_store_explicit(&current.count, count, memory_order_relaxed);
    int expected = previous.count;
    traits->burst_size = MAX(size, MIN(previous.size, traits->size * expected));
    return is_first && expected <= 1;
}

static void end_burst(void)
{
    atomic_bool *is_offering = &node_self()->is_offering;
    if (atomic_load_explicit(is_offering, memory_order_relaxed)) {
        atomic_store_explicit(is_offering, false, memory_order_relaxed);
    }
}

static struct traits traits_of(const struct buffer *buffer, size_t size, int member, struct gpu gpu,
                               enum node_route route, unsigned flags)
{
    struct traits traits = {.route = route == NODE_ROUTE_OFF ? NODE_ROUTE_RING : route,
                            .size = size,
                            .burst_size = size};
    if (!buffer->context.device) {
        return traits;
    }
    enum reach reach = gpu_reach_of(member);
    reach = gpu.loses_pool ? MIN(reach, REACH_PLAIN) : reach; /* its pool is plain memory */
    traits.reach = reach < REACH_VMM && (flags & RNDV_EAGER) ? REACH_NONE : reach;
    traits.rivals = member != node.self ? gpu_rivals(gpu) : 0;
    traits.needs_kernel = buffer_needs_kernel(buffer);
    traits.is_mappable =
        !(flags & RNDV_EAGER) &&
        (member == node.self ? !buffer->region.layout : is_mappable_within(buffer, reach));
    traits.is_familiar = gpu_buffer_is_familiar(buffer);
    traits.is_alone = flags & (RNDV_BLOCKING | RNDV_EAGER);
    traits.shares_gpu = node_member(member)->gpu == gpu.name;
    traits.has_flags = traits.rivals == 0 && reach == REACH_VMM && !buffer->region.layout &&
                       size <= POOL_LARGEST_FLAGGED && !node_member(member)->receives_on_host &&
                       launches_have_flags();
    return traits;
}

/* A rank needs no mapping to reach its own memory. */
static bool expose_in_place(struct rndv_send *send, const struct buffer *buffer, struct range range)
{
    struct remote_key *key = &send->slot->fragment.key;
    if (send->peer != node.self) {
        return expose_buffer(&send->in_place, buffer, range, choose_admission(&send->traits), key);
    }
    key->transport = TRANSPORT_IPC;
    key->ipc.address = (uintptr_t) buffer->region.base + range.offset;
    return send->traits.is_mappable && choose_allows(&send->traits, PROTOCOL_PEER);
}

static bool has_room(const struct rndv_send *send, enum pool_kind kind)
{
    struct block block = {0};
    bool has = pool_take(&block, kind, send->context.device, send->traits.size, true);
    pool_return(&block);
    return has;
}

/* The pool grows now, since the progress thread may not do that. */
static bool has_bounce_buffers(const struct rndv_send *send, enum protocol protocol)
{
    enum pool_kind kind =
        protocol == PROTOCOL_RING ? POOL_RING : pool_kind_within(send->traits.reach);
    bool grows = pool_size(kind) == 0 || (kind != POOL_RING && !send->is_blocking);
    return (grows && kind != POOL_RING && send->traits.has_flags &&
            has_room(send, POOL_DEVICE_FLAGGED)) ||
           (grows && has_room(send, kind)) || pool_size(kind) > 0;
}

static enum protocol choose(struct rndv_send *send, const struct buffer *buffer, struct range range,
                            bool is_required)
{
    if (expose_in_place(send, buffer, range)) {
        return PROTOCOL_PEER;
    }
    enum protocol protocol = choose_bounce(&send->traits);
    if (protocol != PROTOCOL_NONE && has_bounce_buffers(send, protocol)) {
        return protocol;
    }
    if (protocol == PROTOCOL_POOL && choose_ring_for_lack_of_pool(&send->traits) &&
        has_bounce_buffers(send, PROTOCOL_RING)) {
        return PROTOCOL_RING; /* which is reported when the pool is tried again for the copy */
    }
    if (is_required) {
        return PROTOCOL_SPILL;
    }
    report_count(protocol == PROTOCOL_NONE   ? ROUTE_UNMAPPED
                 : protocol == PROTOCOL_RING ? ROUTE_NO_SHARED
                                             : ROUTE_POOL_FULL,
                 range.size);
    return PROTOCOL_NONE;
}

static void poll_fence(struct rndv_send *send)
{
    if (fence_poll(&send->fence, &send->failure)) {
        bool has_failed = failure_is_set(&send->failure);
        atomic_store_explicit(&send->slot->source, has_failed ? SOURCE_FAILED : SOURCE_READY,
                              memory_order_release);
        if (has_failed) {
            send->is_released = true;
        }
    }
}

static void describe(struct slot *slot, const struct rndv_send *send, struct gpu gpu)
{
    slot->size = slot->total = slot->fragment.size = send->traits.size;
    slot->gpu = gpu.name;
    slot->route = send->traits.route;
    slot->offset = slot->fragment.first = slot->fragment.key_offset = 0;
    slot->fragment.protocol = send->protocol == PROTOCOL_PEER ? PROTOCOL_PEER : PROTOCOL_NONE;
    slot->cts.needs_host_memory = false;
}

struct rndv_send *rndv_send_create_bare(size_t size, int member, struct gpu gpu)
{
    struct rndv_send *send = take(false);
    if (send) {
        send->account = report_keep_account();
        send->peer = member;
        send->traits = (struct traits){.size = size, .burst_size = size, .reach = REACH_VMM};
        describe(send->slot, send, gpu);
        send->slot->source = SOURCE_READY;
        send->slot->needs_no_cts = false;
    }
    return send;
}

enum admission rndv_send_admission(const struct buffer *buffer, int member, enum node_route route,
                                   bool is_repeated)
{
    struct traits traits =
        traits_of(buffer, buffer->region.size, member, gpu_use(buffer->context.device), route, 0);
    traits.is_familiar |= is_repeated;
    return choose_admission(&traits);
}

struct rndv_send *rndv_send_create(const struct buffer *buffer, struct range range, int member,
                                   enum node_route route, unsigned flags, struct fence *fence)
{
    struct gpu gpu = buffer->context.device ? gpu_use(buffer->context.device) : (struct gpu){0};
    if (used_count >= layer.node_messages) {
        has_news = true;
        rndv_sends_progress(PROGRESS_IN_CALL);
    }
    struct rndv_send *send = take(flags & RNDV_REQUIRED);
    if (!send) {
        bool is_allowed = (flags & RNDV_REQUIRED) || used_count < layer.node_messages;
        report_count(is_allowed ? ROUTE_NO_SHARED : ROUTE_NO_SLOT, range.size);
        return NULL;
    }
    send->account = report_keep_account();
    send->peer = member;
    send->traits = traits_of(buffer, range.size, member, gpu, route, flags);
    bool is_lone = send->traits.is_alone || count_in_burst(&send->traits);
    send->is_blocking = flags & RNDV_BLOCKING;
    send->source = buffer->region;
    send->source_offset = range.offset;
    send->context = buffer->context;
    send->protocol = choose(send, buffer, range, flags & RNDV_REQUIRED);
    if (send->protocol == PROTOCOL_NONE) {
        recycle(send);
        return NULL;
    }
    send->is_in_place = send->protocol == PROTOCOL_PEER ||
                        (send->protocol == PROTOCOL_POOL && send->traits.reach < REACH_VMM);
    send->urge = flags & RNDV_EAGER ? URGE_SPILL : URGE_WAIT;
    fence_move(&send->fence, fence);

    struct slot *slot = send->slot;
    describe(slot, send, gpu);
    slot->offset = range.offset;
    slot->total = buffer->region.size;
    atomic_store_explicit(&slot->source, SOURCE_PENDING, memory_order_relaxed);
    atomic_store_explicit(&slot->needs_no_cts, send->is_blocking && !send->is_in_place,
                          memory_order_relaxed);
    slot_set(slot, SLOT_OFFERED);

    /* A query costs several times a record. A blocking send makes it while the RTS travels, and one
     * answers for a whole burst. Should the program not get to that, the receiver wakes the
     * progress thread. */
    if (send->fence.state == FENCE_PASSED || (!send->is_blocking && is_lone && send->is_in_place)) {
        poll_fence(send);
    }
    if (!send->is_blocking) {
        atomic_store_explicit(&node_self()->is_offering, true, memory_order_relaxed);
        rndv_heartbeat();
    }
    return send;
}

static void urge(struct rndv_send *send, enum urge how)
{
    if (how > send->urge) {
        send->urge = how;
    }
    has_news = true;
}

void rndv_send_submit(struct rndv_send *send)
{
    engine_lock();
    TAILQ_INSERT_TAIL(&submitted, send, link);
    atomic_store_explicit(&has_submitted, true, memory_order_release);
    engine_unlock();
}

void rndv_send_start(struct rndv_send *send)
{
    if (!send->is_in_place) {
        send->is_hastened = true;
        urge(send, URGE_MOVE);
    }
    rndv_sends_progress(PROGRESS_IN_CALL);
}

bool rndv_send_starts_after_rts(const struct rndv_send *send)
{
    return send->is_in_place ||
           (send->is_blocking && send->protocol == PROTOCOL_POOL && send->traits.has_flags);
}

void rndv_send_urge(struct rndv_send *send)
{
    urge(send, URGE_SPILL);
}

static bool is_released(const struct rndv_send *send)
{
    return send->is_released || slot_state(send->slot) == SLOT_DONE;
}

/* A receiver that has posted its receive need not call the layer again before this send is
 * complete. One that is busy with other messages is likely to get to this one next. */
static void bear_with_receiver(struct rndv_send *send, bool is_late)
{
    if (is_late && node_member(send->peer)->is_copying &&
        rndv_wait_for(send->peer, &send->waiting_since) < choose_patience_with_busy_peer()) {
        is_late = false;
    }
    if (!is_late) {
        send->late_since = 0;
        return;
    }
    uint64_t waited = waited_ns(&send->late_since, clock_ns());
    if (waited > choose_patience_to_spill(send->traits.size)) {
        urge(send, URGE_SPILL);
    } else if (send->is_in_place && waited > choose_patience_to_move(send->traits.size)) {
        urge(send, URGE_MOVE);
    }
}

bool rndv_send_poll(struct rndv_send *send, bool is_late)
{
    if (is_released(send)) {
        end_burst(); /* since its wait runs no hook */
        return true;
    }
    /* Someone waits for it, so data that the receiver cannot reach should be moved now. */
    if (!send->is_hastened && !send->is_in_place) {
        urge(send, URGE_MOVE);
    }
    send->is_hastened = true;

    enum slot_state state = slot_state(send->slot);
    if (node_has_died(send->peer)) {
        has_news = true;
    } else if (state == SLOT_OFFERED && send->slot->source == SOURCE_READY) {
        bear_with_receiver(send, is_late);
    } else if (state == SLOT_MOVED ||
               (state == SLOT_CLAIMED && send->slot->source == SOURCE_READY)) {
        rndv_wait_for(send->peer, &send->waiting_since);
    }
    return false;
}

void rndv_send_detach(struct rndv_send *send)
{
    if (is_released(send)) {
        report_count_for(send->account, route_of_protocol(send->protocol), send->traits.size);
        exposure_release(&send->in_place);
    }
    atomic_store_explicit(&send->is_detached, true, memory_order_release);
}

static void recall(struct rndv_send *send)
{
    if (!is_released(send)) {
        failure_set(&send->failure, MPI_ERR_OTHER, node_death_reason);
    }
    slot_set(send->slot, SLOT_DONE);
}

/* A blocking send's copy waits for the fence on the device, which is quicker than asking. The
 * progress thread moves nothing unasked: it has no context of the program's to allocate in. */
static bool take_slot(struct rndv_send *send, enum progress_caller caller)
{
    struct slot *slot = send->slot;
    enum slot_state state = slot_state(slot);
    bool is_in_call = caller == PROGRESS_IN_CALL;
    bool is_due =
        state == SLOT_CTS || (state == SLOT_OFFERED && is_in_call && send->urge != URGE_WAIT);
    bool follows_fence = is_due && is_in_call && send->is_blocking && send->urge != URGE_WAIT;
    if (slot->source == SOURCE_PENDING && state != SLOT_DONE && !follows_fence) {
        poll_fence(send);
    }
    if (!is_due || slot->source == SOURCE_FAILED ||
        (slot->source == SOURCE_PENDING && !follows_fence) ||
        !slot_take(slot, state, SLOT_MOVING)) {
        return false;
    }
    send->was_asked = state == SLOT_CTS;
    send->may_spill = atomic_exchange(&send->urge, URGE_WAIT) == URGE_SPILL;
    return true;
}

/* Returns whether any copy is under way. Of a send that is over, only the bounce buffers are
 * given back at once, since a receiver may be waiting for the later sends. */
static bool advance_all(enum progress_caller caller)
{
    bool has_copies = false, is_waiting = false;
    struct rndv_send *send;
    TAILQ_FOREACH (send, &active, link) {
        if (send->move == MOVE_COPYING) {
            rndv_move_poll(send);
        } else if (send->move == MOVE_NONE && node_has_died(send->peer)) {
            recall(send);
        }
        if (send->move == MOVE_NONE && slot_state(send->slot) == SLOT_DONE) {
            exposure_release(&send->on_device);
            exposure_release(&send->on_host);
        } else if (send->move == MOVE_ATTACHING || send->move == MOVE_CROWDED ||
                   (send->move == MOVE_NONE && take_slot(send, caller))) {
            rndv_move_plan(send, caller);
        }
    }
    for (struct rndv_send *next = TAILQ_FIRST(&active); (send = next);) {
        next = TAILQ_NEXT(send, link);
        if (send->move == MOVE_READY) {
            rndv_move_launch(send);
        }
        bool is_over = send->move == MOVE_NONE && slot_state(send->slot) == SLOT_DONE;
        has_copies |= send->move != MOVE_NONE;
        is_waiting |= !is_over && send->slot->source == SOURCE_PENDING;
        if (is_over && send->is_detached) {
            TAILQ_REMOVE(&active, send, link);
            recycle(send);
        }
    }
    if (has_copies || is_waiting || caller == PROGRESS_ON_THREAD) {
        atomic_store_explicit(&has_news, true, memory_order_relaxed);
    }
    return has_copies;
}

enum progress_need rndv_sends_progress(enum progress_caller caller)
{
    if (atomic_load_explicit(&used_count, memory_order_acquire) == 0) {
        return PROGRESS_IDLE;
    }
    if (caller == PROGRESS_IN_CALL) {
        end_burst();
    }
    unsigned rings = progress_rings();
    if ((!has_news && !has_submitted && rings == rings_seen) || !pass_begin(&pass)) {
        return PROGRESS_IDLE;
    }
    has_news = false;
    atomic_store_explicit(&rings_seen, rings, memory_order_relaxed);
    if (has_submitted) {
        engine_lock();
        TAILQ_CONCAT(&active, &submitted, link);
        atomic_store_explicit(&has_submitted, false, memory_order_relaxed);
        engine_unlock();
    }
    return pass_end(&pass, caller, advance_all(caller));
}

static bool any_may_be_needed(void)
{
    if (!pass_begin(&pass)) {
        return true;
    }
    const struct rndv_send *send = TAILQ_FIRST(&active);
    while (send && send->move == MOVE_NONE &&
           (slot_state(send->slot) == SLOT_DONE ||
            node_member(send->peer)->state == MEMBER_RECEIVES_NO_MORE)) {
        send = TAILQ_NEXT(send, link);
    }
    pass_end(&pass, PROGRESS_IN_CALL, false);
    return send || has_submitted;
}

void rndv_sends_drain(void)
{
    for (struct backoff backoff = {0}; used_count > 0 && any_may_be_needed();
         backoff_sleep(&backoff)) {
        node_watch();
        has_news = true;
        rndv_sends_progress(PROGRESS_IN_CALL);
    }
}

void rndv_sends_stop(bool slots_too)
{
    for (struct rndv_send *send; (send = TAILQ_FIRST(&active));) {
        TAILQ_REMOVE(&active, send, link);
        recycle(send);
    }
    if (slots_too) {
        for (struct rndv_send *send = TAILQ_FIRST(&idle), *next; send; send = next) {
            next = TAILQ_NEXT(send, link);
            free(send);
        }
        TAILQ_INIT(&idle);
        next_slot = 0;
    }
}
