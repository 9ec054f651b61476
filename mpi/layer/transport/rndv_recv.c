/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/rndv_recv.h"

#include "core/engine.h"
#include "transport/protocol.h"
#include "transport/rndv.h"

TAILQ_HEAD(rndv_recvs, rndv_recv);

static const char sender_failure[] = "the sender could not copy the message out of its buffer";

/* Under the engine's lock. */
static struct rndv_recvs submitted = TAILQ_HEAD_INITIALIZER(submitted);
static atomic_bool has_submitted, more_are_posted;
static atomic_int active_count;

/* The pass's. */
static struct pass pass;
static struct rndv_recvs active = TAILQ_HEAD_INITIALIZER(active);
static uint64_t gathering_since;
static int gathered;

void rndv_recv_start(struct rndv_recv *recv, int sender, struct slot *slot, bool expects_more)
{
    size_t room = recv->buffer->region.size;
    room = slot->offset < room ? room - slot->offset : 0;
    *recv = (struct rndv_recv){.buffer = recv->buffer,
                               .fence = recv->fence,
                               .is_on_cpu = recv->is_on_cpu,
                               .copier = recv->copier,
                               .failure = recv->failure,
                               .size = slot->size < room ? slot->size : room,
                               .is_truncated = slot->size > room,
                               .account = report_keep_account(),
                               .sender = sender,
                               .slot = slot,
                               .offset = slot->offset};
    if (!recv->is_on_cpu) {
        TAILQ_INSERT_TAIL(&submitted, recv, link);
        active_count++;
        atomic_store_explicit(&more_are_posted, expects_more, memory_order_relaxed);
        atomic_store_explicit(&has_submitted, true, memory_order_release);
    }
}

/* The owner may destroy it as soon as it is done, and must be able to before the sender completes.
 * `has_slot` is false if that has been given back already. */
static void finish(struct rndv_recv *recv, bool has_slot)
{
    struct slot *slot = recv->slot;
    int sender = recv->sender;
    bool is_spill = recv->protocol == PROTOCOL_SPILL;
    if (!failure_is_set(&recv->failure) && recv->size > 0) {
        report_count_for(recv->account, route_of_protocol(recv->protocol), recv->size);
    }
    attachment_close(&recv->source);
    exposure_release(&recv->target);
    if (!recv->is_on_cpu) {
        TAILQ_REMOVE(&active, recv, link);
        active_count--;
    }
    atomic_store_explicit(&recv->is_done, true, memory_order_release);
    if (has_slot) {
        slot_set(slot, SLOT_DONE);
    }
    if (is_spill) { /* it may be large, and should not be kept until the next send */
        progress_wake(sender);
    }
}

static void fail(struct rndv_recv *recv, int error_class, const char *reason)
{
    failure_set(&recv->failure, error_class, reason);
    finish(recv, true);
}

static void send_cts(struct rndv_recv *recv, bool has_target, bool needs_host_memory,
                     bool is_refusal)
{
    struct cts *cts = &recv->slot->cts;
    cts->first = recv->received;
    cts->size = recv->size - recv->received;
    cts->has_target = has_target;
    cts->needs_host_memory |= needs_host_memory;
    cts->is_refusal = is_refusal;
    recv->has_asked = true;
    recv->waiting_since = 0;
    recv->fetch = FETCH_NONE;
    slot_set(recv->slot, SLOT_CTS);
    progress_ring(recv->sender);
}

/* If the sender's buffer `is_mapped`, that has shown that mapping pays. */
static bool expose_target(struct rndv_recv *recv, bool is_mapped)
{
    if (!buffer_is_worth_mapping(recv->buffer) || recv->has_asked || recv->sender == node.self) {
        return false;
    }
    struct traits traits = {.route = recv->slot->route,
                            .size = recv->size,
                            .burst_size = recv->size,
                            .rivals = recv->rivals,
                            .reach = REACH_VMM,
                            .is_mappable = true,
                            .is_familiar = gpu_buffer_is_familiar(recv->buffer),
                            .shares_gpu = recv->shares_gpu};
    enum admission admission = choose_admission(&traits);
    if (is_mapped && traits.is_familiar && admission < ADMIT_WITHIN_LIMIT) {
        admission = ADMIT_WITHIN_LIMIT;
    } else if (admission == ADMIT_ONCE_FAMILIAR) { /* which the sender has reported */
        admission = ADMIT_IF_EXPORTED;
    }
    return expose_buffer(&recv->target, recv->buffer, (struct range){recv->offset, recv->size},
                         admission, &recv->slot->cts.target);
}

static agate_device_t *device_to_map_on(const struct rndv_recv *recv)
{
    if (recv->is_on_cpu) {
        return NULL;
    }
    agate_device_t *device =
        recv->buffer->context.device ? recv->buffer->context.device : gpu_latest();
    if (!device) {
        node_self()->is_host_only = true;
    }
    return device;
}

static void await_source(struct rndv_recv *recv)
{
    bool has_died = node_has_died(recv->sender);
    enum source_state source = atomic_load_explicit(&recv->slot->source, memory_order_acquire);
    if (source == SOURCE_READY) {
        recv->fetch = FETCH_READY;
    } else if (source == SOURCE_FAILED || has_died) {
        fail(recv, MPI_ERR_OTHER, source == SOURCE_FAILED ? sender_failure : node_death_reason);
    } else {
        rndv_wait_for(recv->sender, &recv->waiting_since);
    }
}

/* Readies the fragment for its copy, or else asks for it by another protocol, or fails. Pinning on
 * the progress thread could make a context. */
static void attach(struct rndv_recv *recv, enum progress_caller caller)
{
    const struct fragment *fragment = &recv->slot->fragment;
    bool is_on_host = fragment->protocol >= PROTOCOL_RING;
    agate_device_t *device = !is_on_host                  ? device_to_map_on(recv)
                             : caller == PROGRESS_IN_CALL ? recv->buffer->context.device
                                                          : NULL;
    struct context context = {.device = device, .id = recv->buffer->context.id};
    enum attach_result result =
        recv->copier && !is_on_host
            ? recv->copier->attach(recv->copier, recv->slot, recv->sender, &recv->source.memory)
            : attachment_open(&recv->source, &fragment->key, recv->sender, &context);
    if (result != ATTACH_FAILED) {
        recv->protocol = fragment->protocol;
        recv->fetch = result == ATTACH_DONE ? FETCH_WAITING : FETCH_ATTACHING;
        if (result == ATTACH_DONE) {
            await_source(recv);
        }
    } else if (is_on_host) {
        fail(recv, MPI_ERR_NO_MEM, "cannot map the sender's shared memory");
    } else {
        report_count_for(recv->account, ROUTE_UNMAPPED, recv->size);
        send_cts(recv, false, true, device != NULL);
    }
}

static void take_offer(struct rndv_recv *recv, enum progress_caller caller)
{
    recv->protocol = recv->slot->fragment.protocol;
    if (recv->protocol == PROTOCOL_NONE) {
        send_cts(recv, expose_target(recv, false), !recv->copier && !device_to_map_on(recv), false);
    } else if (recv->takes_turns &&
               choose_push(recv->sender, node.self,
                           clock_ns() - node_member(recv->sender)->pulled_at) &&
               expose_target(recv, true)) {
        send_cts(recv, true, false, false);
    } else {
        attach(recv, caller);
    }
}

/* A sender that was asked to push and is away need not be woken, since its buffer can be read. */
static void await_answer(struct rndv_recv *recv, enum progress_caller caller)
{
    if (recv->protocol != PROTOCOL_PEER || recv->slot->cts.needs_host_memory) {
        rndv_wait_for(recv->sender, &recv->waiting_since);
        return;
    }
    if (waited_ns(&recv->waiting_since, clock_ns()) > choose_patience_to_pull() &&
        slot_take(recv->slot, SLOT_CTS, SLOT_CLAIMED)) {
        attach(recv, caller);
    }
}

static void begin(struct rndv_recv *recv)
{
    agate_device_t *device = recv->buffer->context.device;
    struct gpu gpu = device ? gpu_use(device) : (struct gpu){0};
    recv->takes_turns = gpu_takes_turns(gpu, recv->sender, recv->slot->gpu);
    recv->shares_gpu = gpu.name == recv->slot->gpu;
    recv->rivals = gpu_rivals(gpu);
    if (node_self()->receives_on_host != !device) {
        node_self()->receives_on_host = !device;
    }
    recv->has_begun = true;
    if (!recv->is_on_cpu) {
        progress_thread_start(); /* without it, the sender may have to wait for the next call */
    }
}

/* Having all of the data is what shows that the sender's copy is over, so the message must fit. */
static void fetch_early(struct rndv_recv *recv)
{
    const struct buffer *buffer = recv->buffer;
    const struct fragment *fragment = &recv->slot->fragment;
    bool is_fit = buffer->is_uniform && !buffer->region.layout && recv->size == fragment->size &&
                  recv->rivals == 0 && !failure_is_set(&recv->failure);
    enum attach_result result =
        is_fit ? attachment_open(&recv->source, &fragment->key, recv->sender, &buffer->context)
               : ATTACH_FAILED;
    if (result == ATTACH_DONE) {
        recv->protocol = fragment->protocol;
        recv->fetch = FETCH_READY;
    }
    recv->early = result == ATTACH_DONE      ? EARLY_UNDER_WAY
                  : result == ATTACH_PENDING ? EARLY_UNTRIED
                                             : EARLY_TRIED;
}

/* The slot is left alone until the buffer may be written, so that the sender does not wait for this
 * rank's kernels. `may_attach` is false while an earlier message waits for a mapping, which is most
 * likely the one that this needs. */
static void advance(struct rndv_recv *recv, enum progress_caller caller, bool may_attach)
{
    if (!recv->has_begun) {
        begin(recv);
    }
    struct slot *slot = recv->slot;
    bool has_died = node_has_died(recv->sender);
    bool may_write = !recv->fence || fence_poll(recv->fence, &recv->failure);
    enum slot_state state = slot_state(slot);
    if (recv->copier) {
        may_write = state == SLOT_MOVED ? recv->copier->may_copy : recv->copier->may_claim;
    }
    if (state >= SLOT_MOVED) {
        recv->is_sent = true;
    }
    if (state == SLOT_FAILED || slot->source == SOURCE_FAILED) {
        fail(recv, MPI_ERR_OTHER, sender_failure);
    } else if (state == SLOT_PUSHED) {
        recv->protocol = PROTOCOL_PEER;
        finish(recv, true);
    } else if (state == SLOT_MOVED && (recv->size == 0 || failure_is_set(&recv->failure))) {
        finish(recv, true);
    } else if (state == SLOT_MOVED) {
        if (may_write && may_attach) {
            attach(recv, caller);
        }
    } else if (has_died) {
        fail(recv, MPI_ERR_OTHER, node_death_reason);
    } else if (state == SLOT_CTS) {
        await_answer(recv, caller);
    } else if ((recv->size == 0 || failure_is_set(&recv->failure)) && slot_drop(slot)) {
        finish(recv, false);
    } else if (state == SLOT_FILLING && recv->early == EARLY_UNTRIED && may_write && may_attach &&
               caller == PROGRESS_IN_CALL) {
        fetch_early(recv);
    } else if (state != SLOT_OFFERED || slot->needs_no_cts) {
        rndv_wait_for(recv->sender, &recv->waiting_since);
    } else if (may_write && may_attach && (caller == PROGRESS_IN_CALL || recv->has_asked) &&
               slot_take(slot, SLOT_OFFERED, SLOT_CLAIMED)) {
        take_offer(recv, caller);
    }
}

static struct range range_of_fragment(const struct rndv_recv *recv)
{
    struct range range = {recv->offset + recv->received, recv->slot->fragment.size};
    range_limit(&range, recv->size - recv->received);
    return range;
}

static char *fragment_memory(const struct rndv_recv *recv)
{
    return recv->source.memory + recv->slot->fragment.key_offset;
}

static void count_fragment(struct rndv_recv *recv)
{
    recv->received += range_of_fragment(recv).size;
    if (recv->received == recv->size || failure_is_set(&recv->failure)) {
        finish(recv, true);
    } else {
        attachment_close(&recv->source);
        send_cts(recv, false, false, false);
    }
}

static bool needs_device(const struct rndv_recv *recv)
{
    return recv->buffer->context.device || recv->protocol < PROTOCOL_RING;
}

static void copy_on_cpu(struct rndv_recv *recv)
{
    struct range range = range_of_fragment(recv);
    struct region source = region_at(fragment_memory(recv), range.offset);
    if (!recv->copier) {
        failure_check(&recv->failure, region_copy(&recv->buffer->region, &source, range, NULL));
    } else if (!recv->copier->copy(recv->copier, fragment_memory(recv),
                                   recv->protocol >= PROTOCOL_RING, range)) {
        return;
    }
    count_fragment(recv);
}

static void add_copy(struct launch *launch, struct rndv_recv *recv)
{
    struct range range = range_of_fragment(recv);
    const struct fragment *fragment = &recv->slot->fragment;
    char *memory = fragment_memory(recv);
    struct region source = region_at(memory, range.offset);
    recv->fetch = FETCH_COPYING;
    if (recv->early == EARLY_UNDER_WAY) {
        launch_flagged_copy(
            launch, (agate_flagged_copy_t){.dst = recv->buffer->region.base + range.offset,
                                           .src = memory,
                                           .size = range.size,
                                           .flags = (uint64_t *) (memory + fragment->flags_offset),
                                           .value = fragment->flag_value,
                                           .awaits = true});
    } else {
        launch_copy(launch, &recv->buffer->region, &source, range,
                    recv->buffer->is_uniform &&
                        choose_kernel(recv->protocol, range.size, recv->rivals, !recv->shares_gpu));
    }
}

/* Launches the first one's copy, together with those of the later ones that can join. */
static void launch_batch(struct rndv_recv *first)
{
    const struct buffer *buffer = first->buffer;
    struct context of_source = {.anchor = first->source.memory};
    struct launch launch;
    launch_begin(&launch, &first->work, buffer->context.device ? &buffer->context : &of_source,
                 NULL);
    add_copy(&launch, first);
    struct rndv_recv *last = first;
    int count = 1;
    for (struct rndv_recv *each = first;
         buffer->is_uniform && count < LAUNCH_BATCH_SIZE && (each = TAILQ_NEXT(each, link));) {
        if (each->fetch == FETCH_READY && each->buffer->is_uniform &&
            contexts_match(&each->buffer->context, &buffer->context)) {
            add_copy(&launch, each);
            last = last->next_in_batch = each;
            count++;
        }
    }
    last->next_in_batch = NULL;
    first->is_first_of_batch = true;
    launch_end(&launch);
}

static void finish_batch(struct rndv_recv *first)
{
    struct failure failure = first->work.failure;
    bool has_timed_out = first->work.has_timed_out;
    first->work.failure = (struct failure){0};
    first->is_first_of_batch = false;
    if (first->takes_turns && first->protocol < PROTOCOL_RING) {
        atomic_store_explicit(&node_self()->pulled_at, clock_ns(), memory_order_relaxed);
    }
    for (struct rndv_recv *each = first, *next; each; each = next) {
        next = each->next_in_batch;
        failure_copy(&each->failure, &failure);
        if (each->early == EARLY_UNDER_WAY && (has_timed_out || failure_is_set(&failure))) {
            each->early = EARLY_TRIED; /* the slot is still the sender's */
            each->fetch = FETCH_NONE;
        } else if (has_timed_out && !failure_is_set(&failure)) {
            each->fetch = FETCH_READY;
        } else {
            count_fragment(each);
        }
    }
    failure_clear(&failure);
}

/* A copy takes longer to start than the next message takes to come, so a batch stays open while its
 * latest sender is in the middle of a burst, or while a matched message only `awaits_source`. */
static bool is_gathering(int count, size_t bytes, int latest_sender, bool awaits_source)
{
    bool is_in_burst = more_are_posted && node_member(latest_sender)->is_offering;
    if (count >= LAUNCH_BATCH_SIZE || !(is_in_burst || awaits_source)) {
        return false;
    }
    uint64_t now = clock_ns();
    gathering_since = count > gathered ? now : gathering_since;
    gathered = count;
    return now - gathering_since < choose_patience_to_batch(bytes);
}

static void launch_ready(enum progress_caller caller)
{
    int count = 0, latest_sender = NO_MEMBER;
    size_t bytes = 0;
    bool awaits_source = false;
    for (struct rndv_recv *recv = TAILQ_FIRST(&active), *next; recv; recv = next) {
        next = TAILQ_NEXT(recv, link);
        awaits_source |= recv->fetch == FETCH_WAITING && recv->sender == latest_sender;
        if (recv->fetch == FETCH_READY && !needs_device(recv)) {
            copy_on_cpu(recv);
        } else if (recv->fetch == FETCH_READY) {
            count++;
            bytes += recv->size;
            latest_sender = recv->sender;
        }
    }
    if (count == 0 ||
        (caller == PROGRESS_IN_CALL && is_gathering(count, bytes, latest_sender, awaits_source))) {
        return;
    }
    gathered = 0;
    struct rndv_recv *recv;
    TAILQ_FOREACH (recv, &active, link) {
        if (recv->fetch == FETCH_READY && launch_is_possible()) {
            launch_batch(recv);
        }
    }
}

static void step(struct rndv_recv *recv, enum progress_caller caller, bool may_attach)
{
    if (recv->fetch == FETCH_ATTACHING) {
        attach(recv, caller);
    } else if (recv->fetch == FETCH_WAITING) {
        await_source(recv);
    } else if (recv->fetch == FETCH_NONE) {
        advance(recv, caller, may_attach);
    }
}

/* Returns whether any copy is under way, or about to be. */
static bool advance_all(enum progress_caller caller)
{
    for (struct rndv_recv *recv = TAILQ_FIRST(&active); recv;) {
        bool is_over = recv->is_first_of_batch && device_work_is_done(&recv->work);
        if (is_over) {
            finish_batch(recv);
        }
        recv = is_over ? TAILQ_FIRST(&active) : TAILQ_NEXT(recv, link);
    }

    int mapping_from = NO_MEMBER;
    for (struct rndv_recv *recv = TAILQ_FIRST(&active), *next; recv; recv = next) {
        next = TAILQ_NEXT(recv, link);
        step(recv, caller, recv->sender != mapping_from);
        /* It has left the list if it is done. */
        const struct rndv_recv *before = next ? TAILQ_PREV(next, rndv_recvs, link) : NULL;
        mapping_from = before && before->fetch == FETCH_ATTACHING ? before->sender : mapping_from;
    }
    launch_ready(caller);

    const struct rndv_recv *busy = TAILQ_FIRST(&active);
    while (busy && busy->fetch <= FETCH_WAITING) {
        busy = TAILQ_NEXT(busy, link);
    }
    if (node_self()->is_copying != (busy != NULL)) {
        atomic_store_explicit(&node_self()->is_copying, busy != NULL, memory_order_relaxed);
    }
    return busy != NULL;
}

enum progress_need rndv_recvs_progress(enum progress_caller caller)
{
    if (!rndv_recvs_any() || !pass_begin(&pass)) {
        return PROGRESS_IDLE;
    }
    if (has_submitted) {
        engine_lock();
        TAILQ_CONCAT(&active, &submitted, link);
        atomic_store_explicit(&has_submitted, false, memory_order_relaxed);
        engine_unlock();
    }
    return pass_end(&pass, caller, advance_all(caller));
}

enum request_progress rndv_recv_poll(struct rndv_recv *recv)
{
    if (recv->is_on_cpu && !recv->is_done) {
        step(recv, PROGRESS_IN_CALL, true);
        if (!recv->is_done && recv->fetch == FETCH_READY) {
            copy_on_cpu(recv);
        }
    }
    /* In this order: once it is done, the slot may be another message's. */
    bool is_sent = recv->is_sent || slot_state(recv->slot) >= SLOT_MOVED;
    return atomic_load_explicit(&recv->is_done, memory_order_acquire) ? REQUEST_COMPLETE
           : is_sent                                                  ? REQUEST_FINISHING
                                                                      : REQUEST_PENDING;
}

size_t rndv_recv_conclude(struct rndv_recv *recv, struct failure *failure)
{
    failure_move(failure, &recv->failure);
    if (recv->is_truncated) {
        failure_set(failure, MPI_ERR_TRUNCATE, "the message is longer than the receive's buffer");
    }
    return recv->size;
}

bool rndv_recvs_any(void)
{
    return atomic_load_explicit(&active_count, memory_order_acquire) > 0;
}

void rndv_recvs_stop(void)
{
    TAILQ_CONCAT(&active, &submitted, link);
    for (struct rndv_recv *recv; (recv = TAILQ_FIRST(&active));) {
        for (struct backoff backoff = {0}; !device_work_is_done(&recv->work);) {
            backoff_pause(&backoff);
        }
        failure_clear(&recv->work.failure);
        recv->size = 0;
        finish(recv, false);
    }
}
