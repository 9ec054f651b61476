/* SPDX-License-Identifier: BSD-3-Clause */
/* The loops and barriers of every kernel, for all vendors. A vendor's file defines what is listed
 * here, includes this, and wraps each run_NAME() of AGATE_KERNELS in a kernel.
 *
 *     local_id(), local_size()     the thread in its group, and how many that has
 *     group_id(), group_count()
 *     group_barrier()              which also orders the group's accesses to all memory
 *     fetch_add(), compare_swap()  on a 64-bit word of device memory; both give its old value
 *     arrive(counter, count)       counts on a 32-bit word; true for the last, who clears it
 *     cycles(polls)                a clock, or else an estimate from the polls that were made
 *     DEVICE_VARIABLE              begins the definition of a variable in device memory
 *     VENDOR_ANY                   optional: a barrier that says whether any thread passed true */
#ifndef COMPONENTS_KERNELS_ENTRIES_H
#define COMPONENTS_KERNELS_ENTRIES_H

#include <agate/kernel_group.h>
#include <agate/kernel_launch.h>

typedef struct share {
    agate_endpoint_task_t task;
    uint32_t number;
} share_t;

/* What the threads of a group share. */
typedef struct shared {
    union {
        uint64_t size;
        agate_group_work_t work;
    };
    share_t share;
    uint32_t vote;
} shared_t;

AGATE_KERNEL_FUNCTION uint32_t thread_number(void)
{
    return group_id() * local_size() + local_id();
}

AGATE_KERNEL_FUNCTION uint32_t thread_count(void)
{
    return group_count() * local_size();
}

AGATE_KERNEL_FUNCTION bool barrier_any(bool is_true, shared_t *shared)
{
#ifdef VENDOR_ANY
    return VENDOR_ANY(is_true);
#else
    group_barrier(); /* all have read the last vote */
    if (local_id() == 0) {
        shared->vote = 0;
    }
    group_barrier();
    if (is_true) {
        shared->vote = 1;
    }
    group_barrier();
    return shared->vote != 0;
#endif
}

AGATE_KERNEL_FUNCTION void run_layout_copy(const agate_layout_copy_args_t *args, shared_t *shared)
{
    agate_kernel_layout_copy(args, thread_number(), thread_count());
}

AGATE_KERNEL_FUNCTION void run_batch_copy(const agate_batch_copy_args_t *args, shared_t *shared)
{
    agate_kernel_batch_copy(args, group_id(), local_id(), local_size());
}

AGATE_KERNEL_FUNCTION void run_reduce(const agate_reduce_args_t *args, shared_t *shared)
{
    agate_kernel_reduce(args, thread_number(), thread_count());
}

AGATE_KERNEL_FUNCTION void run_reduce_pairs(const agate_reduce_args_t *args, shared_t *shared)
{
    agate_kernel_reduce_pairs(args, thread_number(), thread_count());
}

/* Returns how many bytes to copy. A look at the host is slow, so it is seldom taken. */
AGATE_KERNEL_FUNCTION uint64_t await_handoff(const agate_kernel_handoff_t *item)
{
    enum { POLLS_PER_LOOK = 2048 };
    if (item->wait != 0) {
        for (uint32_t polls = 1;
             (int32_t) (AGATE_KERNEL_LOAD(uint32_t, item->wait) - item->wait_value) < 0; polls++) {
            if (polls % POLLS_PER_LOOK == 0 && item->cancel &&
                AGATE_KERNEL_LOAD(uint32_t, item->cancel)) {
                return 0;
            }
        }
        agate_kernel_fence_within(item->size > 0); /* a wait with no data may be a stream value */
    }
    return item->limit != 0 ? agate_kernel_min(AGATE_KERNEL_LOAD(uint64_t, item->limit), item->size)
                            : item->size;
}

/* A flag in device memory, which has a counter, is for a stream of the same device. */
AGATE_KERNEL_FUNCTION void signal_handoff(const agate_kernel_handoff_t *item, uint32_t groups)
{
    if (groups > 1) {
        agate_kernel_device_fence();
        if (!arrive(item->counter, groups)) {
            return;
        }
    }
    agate_kernel_fence_within(item->counter != 0);
    AGATE_KERNEL_STORE(uint32_t, item->signal, item->signal_value);
}

/* The items take the groups in turn. The first thread of each group waits and signals for it. */
AGATE_KERNEL_FUNCTION void run_handoff(const agate_handoff_args_t *args, shared_t *shared)
{
    const agate_kernel_handoff_t *item = &args->items[group_id() % args->count];
    uint32_t group = group_id() / args->count;
    uint32_t groups = item->signal != 0 && item->counter == 0 ? 1 : group_count() / args->count;
    if (group >= groups) {
        return;
    }
    if (local_id() == 0) {
        shared->size = await_handoff(item);
    }
    group_barrier();
    agate_kernel_handoff_copy(item, shared->size, group * local_size() + local_id(),
                              groups * local_size());
    group_barrier();
    if (local_id() == 0 && item->signal != 0) {
        signal_handoff(item, groups);
    }
}

enum { PATIENCE_CYCLES = 100000 };

AGATE_KERNEL_FUNCTION bool await_tile(const agate_kernel_tile_t *tile)
{
    int64_t start = cycles(0);
    for (uint32_t polls = 1; agate_kernel_acquire(tile->flag) != tile->value; polls++) {
        if (cycles(polls) - start > PATIENCE_CYCLES) {
            return false;
        }
    }
    return true;
}

/* For each slot: how many groups have ended, and above that how many of them were late. */
DEVICE_VARIABLE uint64_t agate_ended[AGATE_KERNEL_SLOTS];

/* Writes to one line of host memory take turns, so the groups count on the device. */
AGATE_KERNEL_FUNCTION void report(uint64_t outcome, uint32_t ticket, uint32_t slot, bool is_late)
{
    if (group_count() > 1) {
        agate_kernel_device_fence();
        uint64_t before = fetch_add((uint64_t) &agate_ended[slot], (uint64_t) is_late << 32 | 1);
        if ((uint32_t) before != group_count() - 1) {
            return;
        }
        is_late |= before >> 32 != 0;
        agate_ended[slot] = 0;
    }
    agate_kernel_fence();
    AGATE_KERNEL_STORE(uint32_t, outcome, ticket | is_late);
}

/* The first thread of each group waits and signals for it. `args` may have more items than its
 * type. */
AGATE_KERNEL_FUNCTION void copy_flagged(const agate_flagged_few_args_t *args,
                                        const agate_kernel_flagged_t *items, shared_t *shared)
{
    bool is_late = false;
    for (uint32_t number = group_id(); number < args->tiles && !is_late; number += group_count()) {
        agate_kernel_tile_t tile = agate_kernel_flagged_tile(items, args->count, number);
        is_late = tile.flag != 0 && tile.awaits &&
                  barrier_any(local_id() == 0 && !await_tile(&tile), shared);
        if (!is_late) {
            agate_kernel_copy_tile(&tile, local_id(), local_size());
        }
        if (tile.flag != 0 && !tile.awaits) {
            group_barrier();
            if (local_id() == 0) {
                agate_kernel_fence();
                AGATE_KERNEL_STORE(uint64_t, tile.flag, tile.value);
            }
        }
    }
    group_barrier();
    if (local_id() == 0) {
        report(args->outcome, args->ticket, args->slot, is_late);
    }
}

AGATE_KERNEL_FUNCTION void run_flagged_copy(const agate_flagged_copy_args_t *args, shared_t *shared)
{
    copy_flagged((const agate_flagged_few_args_t *) args, args->items, shared);
}

AGATE_KERNEL_FUNCTION void run_flagged_few(const agate_flagged_few_args_t *args, shared_t *shared)
{
    copy_flagged(args, args->items, shared);
}

/* Each thread has one piece. */
AGATE_KERNEL_FUNCTION void run_flagged_reduce(const agate_flagged_reduce_args_t *args,
                                              shared_t *shared)
{
    uint32_t at = thread_number() * AGATE_PIECE_SIZE;
    agate_kernel_turn_t turn = {args->flag, 0};
    bool is_late = false;
    if (at < args->size) {
        if (args->src != 0) {
            agate_kernel_send_piece(args, turn, at);
        }
        int64_t start = cycles(0);
        for (uint32_t polls = 1; !is_late && !agate_kernel_receive_piece(args, turn, at); polls++) {
            is_late = cycles(polls) - start > PATIENCE_CYCLES;
        }
    }
    is_late = barrier_any(is_late, shared);
    if (local_id() == 0) {
        report(args->outcome, args->ticket, args->slot, is_late);
    }
}

/* A poll of device memory takes some hundred nanoseconds, and a look at the host far longer. */
enum { POLLS_PER_HOST_LOOK = 1024 };

/* Returns false if the wait was given up. */
AGATE_KERNEL_FUNCTION bool await_party(const agate_group_args_t *args, agate_group_peer_t *peer)
{
    for (uint32_t polls = 1; !agate_group_is_ready(args, peer); polls++) {
        if (polls % POLLS_PER_HOST_LOOK == 0 && agate_group_look(args, peer)) {
            return false;
        }
    }
    agate_group_end_wait(args, peer);
    return true;
}

/* Each group is a lane. Its first threads each wait for, and signal to, one party. */
AGATE_KERNEL_FUNCTION void run_group(const agate_group_args_t *args, shared_t *shared)
{
    bool has_party = local_id() < args->parties;
    agate_group_peer_t peer = agate_group_begin(args, group_id(), has_party ? local_id() : 0);
    for (uint32_t step = args->first_step; step < args->end_step; step++) {
        if (has_party) {
            agate_group_plan(args, step, &peer, &shared->work);
        }
        if (barrier_any(has_party && !await_party(args, &peer), shared)) {
            return;
        }
        agate_group_work(args, step, &shared->work, local_id(), local_size());
        group_barrier();
        if (has_party) {
            agate_group_signal(args, &peer);
        }
    }
}

AGATE_KERNEL_FUNCTION void run_group_flagged(const agate_group_flagged_args_t *args,
                                             shared_t *shared)
{
    uint32_t at = (group_id() * AGATE_KERNEL_FLAGGED_PIECES + local_id()) * AGATE_PIECE_SIZE;
    agate_kernel_turn_t turn = agate_group_flagged_begin(args, group_id());
    uint32_t is_shown = 0;
    if (at < args->reduction.size) {
        agate_kernel_send_piece(&args->reduction, turn, at);
        for (uint32_t polls = 1; !agate_kernel_receive_piece(&args->reduction, turn, at); polls++) {
            if (polls % POLLS_PER_HOST_LOOK == 0 &&
                agate_group_flagged_look(args, turn, at, &is_shown)) {
                break;
            }
        }
    }
    group_barrier();
    agate_group_flagged_end(args, turn, group_id(), local_id(), is_shown);
}

/* Each of an endpoint's groups finds a channel's message by itself. The first fetches any other
 * task, and cuts it into a share for each group. Each group takes its own share of the last. The
 * shares of an earlier task go to any group that is running, since the device may not hold them all
 * at once. `unclaimed` is the number of those that are left, or else LAST_TASK. */
enum { LAST_TASK = -1 };

AGATE_KERNEL_FUNCTION share_t fetch_task(const agate_kernel_endpoint_t *item, uint32_t groups,
                                         uint32_t *shown)
{
    agate_endpoint_state_t *state = agate_endpoint_state(item);
    share_t first = {{0}, 0};
    for (uint32_t polls = 1;
         !agate_endpoint_fetch(item, shown, polls % POLLS_PER_HOST_LOOK == 0, &first.task);
         polls++) {
    }
    if (groups > 1 && first.task.channel == 0) {
        state->task = first.task;
        state->is_finished = 0;
        agate_kernel_device_fence();
        AGATE_KERNEL_STORE(int64_t, AGATE_ENDPOINT_STATE(item, unclaimed),
                           first.task.is_last ? LAST_TASK : (int64_t) groups - 1);
    }
    return first;
}

/* Returns false, and only to the first group, if it is time to fetch the next task. */
AGATE_KERNEL_FUNCTION bool await_share(const agate_kernel_endpoint_t *item, uint32_t group,
                                       share_t *share)
{
    for (;;) {
        if (group != 0 && agate_endpoint_find_message(item, &share->task)) {
            share->number = group;
            return true;
        }
        int64_t unclaimed =
            (int64_t) agate_kernel_device_acquire(AGATE_ENDPOINT_STATE(item, unclaimed));
        bool is_claimed =
            unclaimed > 0 && compare_swap(AGATE_ENDPOINT_STATE(item, unclaimed), unclaimed,
                                          unclaimed - 1) == (uint64_t) unclaimed;
        if (is_claimed) {
            agate_kernel_device_fence();
        }
        if (is_claimed || unclaimed == LAST_TASK) {
            share->task = agate_endpoint_state(item)->task;
            share->number = is_claimed ? (uint32_t) unclaimed : group;
            return true;
        }
        if (group == 0 && agate_kernel_device_acquire(AGATE_ENDPOINT_STATE(item, is_finished))) {
            return false;
        }
    }
}

/* The last group to have copied its share finishes the task. */
AGATE_KERNEL_FUNCTION void count_share(const agate_kernel_endpoint_t *item,
                                       const agate_endpoint_task_t *task, uint32_t groups)
{
    if (groups > 1) {
        agate_kernel_device_fence();
        if (!arrive(AGATE_ENDPOINT_STATE(item, copied), groups)) {
            return;
        }
        if (task->channel == 0) { /* finish() fences before it counts a message */
            agate_kernel_device_fence();
        }
        AGATE_KERNEL_STORE(uint64_t, AGATE_ENDPOINT_STATE(item, unclaimed), 0);
    }
    agate_endpoint_finish(item, task);
    if (groups > 1 && !task->is_last) {
        agate_kernel_device_fence();
        AGATE_KERNEL_STORE(uint64_t, AGATE_ENDPOINT_STATE(item, is_finished), 1);
    }
}

/* The first thread of each group waits and signals for it. `args` is the head that the arguments of
 * both kernels share. */
AGATE_KERNEL_FUNCTION void serve_endpoints(const agate_few_endpoints_args_t *args,
                                           const agate_kernel_endpoint_t *items,
                                           bool may_be_strided, shared_t *shared)
{
    share_t *share = &shared->share;
    uint32_t index = 0, first = 0;
    while (group_id() >= args->end_groups[index]) {
        first = args->end_groups[index++];
    }
    const agate_kernel_endpoint_t *item = &items[index];
    uint32_t group = group_id() - first, groups = args->end_groups[index] - first;
    uint32_t shown = args->has_parked ? AGATE_ENDPOINT_BUSY : AGATE_ENDPOINT_IDLE;
    for (bool fetches = group == 0, is_last = false; !is_last; fetches = groups == 1) {
        if (local_id() == 0) {
            if (agate_endpoint_await_message(item, POLLS_PER_HOST_LOOK, &share->task)) {
                share->number = group;
                if (group == 0) {
                    agate_endpoint_show(item, &shown, AGATE_ENDPOINT_IDLE);
                }
            } else if (fetches || !await_share(item, group, share)) {
                *share = fetch_task(item, groups, &shown);
            }
        }
        group_barrier();
        uint32_t thread = share->number * local_size() + local_id(),
                 threads = groups * local_size();
        if (may_be_strided) {
            agate_endpoint_copy(item, &share->task, thread, threads);
        } else {
            agate_endpoint_copy_block(item, &share->task, thread, threads);
        }
        is_last = share->task.is_last;
        group_barrier();
        if (local_id() == 0) {
            count_share(item, &share->task, groups);
        }
    }
}

AGATE_KERNEL_FUNCTION void run_endpoints(const agate_endpoint_args_t *args, shared_t *shared)
{
    serve_endpoints((const agate_few_endpoints_args_t *) args, args->items, true, shared);
}

AGATE_KERNEL_FUNCTION void run_few_endpoints(const agate_few_endpoints_args_t *args,
                                             shared_t *shared)
{
    serve_endpoints(args, args->items, false, shared);
}

#endif
