/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernels that wait for other processes and for the host. Each goes as far as it can, and holds
 * its stream back until it is through. Its groups of threads take turns, the last first. */
#include "kernel.h"

#include <agate/kernel_endpoint.h>
#include <agate/kernel_group.h>

enum { MOST_LANES = 256, MOST_FLAGGED_GROUPS = 16 };

struct group_launch {
    agate_group_args_t args;
    uint32_t threads;
    struct {
        uint32_t steps; /* that it has taken */
        uint32_t shown; /* a bit for each party */
    } lanes[MOST_LANES];
};

/* Returns whether the lane has got further. */
static bool take_step(struct group_launch *launch, uint32_t lane)
{
    const agate_group_args_t *args = &launch->args;
    uint32_t step = args->first_step + launch->lanes[lane].steps,
             *shown = &launch->lanes[lane].shown;
    agate_group_peer_t peers[AGATE_KERNEL_MAX_PARTIES];
    agate_group_work_t work = {0};
    bool is_ready = true, gives_up = false;
    for (uint32_t party = 0; party < args->parties; party++) {
        agate_group_peer_t *peer = &peers[party];
        *peer = agate_group_begin(args, lane, party);
        peer->is_shown = *shown >> party & 1;
        agate_group_plan(args, step, peer, &work);
        if (!agate_group_is_ready(args, peer)) {
            is_ready = false;
            gives_up |= agate_group_look(args, peer);
        } else if (peer->is_shown || is_ready) {
            agate_group_end_wait(args, peer);
        }
        *shown = (*shown & ~(1U << party)) | peer->is_shown << party;
    }
    for (uint32_t thread = launch->threads; is_ready && thread-- > 0;) {
        agate_group_work(args, step, &work, thread, launch->threads);
    }
    for (uint32_t party = 0; is_ready && party < args->parties; party++) {
        agate_group_signal(args, &peers[party]);
    }
    launch->lanes[lane].steps += gives_up ? args->end_step - step : is_ready;
    return is_ready || gives_up;
}

static bool run_group(void *argument)
{
    struct group_launch *launch = argument;
    const agate_group_args_t *args = &launch->args;
    for (;;) {
        bool is_over = true, has_advanced = false;
        for (uint32_t lane = args->groups; lane-- > 0;) {
            if (args->first_step + launch->lanes[lane].steps < args->end_step) {
                is_over = false;
                has_advanced |= take_step(launch, lane);
            }
        }
        if (!has_advanced) {
            return is_over;
        }
    }
}

static bool group_step(void *args)
{
    return kernel_run(run_group, args);
}

sim_result_t sim_launch_group(sim_stream_t stream, const agate_group_args_t *args, uint64_t threads)
{
    ENGINE_LOCKED;
    struct group_launch launch = {.args = *args, .threads = (uint32_t) threads};
    return args->groups <= MOST_LANES
               ? submit(object_expect(stream, OBJECT_STREAM), group_step, &launch,
                        offsetof(struct group_launch, lanes) + args->groups * sizeof *launch.lanes)
               : SIM_INVALID;
}

struct flagged_launch {
    agate_group_flagged_args_t args;
    struct flagged_group {
        agate_kernel_turn_t turn;
        uint32_t received; /* of its pieces */
        uint32_t is_shown;
        bool has_sent, is_over;
    } groups[MOST_FLAGGED_GROUPS];
};

static bool run_flagged_group(const agate_group_flagged_args_t *args, uint32_t number,
                              struct flagged_group *group)
{
    uint32_t first = number * AGATE_KERNEL_FLAGGED_PIECES * AGATE_PIECE_SIZE;
    uint32_t end = agate_kernel_min(first + AGATE_KERNEL_FLAGGED_PIECES * AGATE_PIECE_SIZE,
                                    args->reduction.size);
    if (!group->has_sent) {
        group->turn = agate_group_flagged_begin(args, number);
        for (uint32_t at = first; at < end; at += AGATE_PIECE_SIZE) {
            agate_kernel_send_piece(&args->reduction, group->turn, at);
        }
        group->has_sent = true;
    }
    for (uint32_t at; (at = first + group->received * AGATE_PIECE_SIZE) < end; group->received++) {
        if (!agate_kernel_receive_piece(&args->reduction, group->turn, at) &&
            !agate_group_flagged_look(args, group->turn, at, &group->is_shown)) {
            return false;
        }
    }
    for (uint32_t thread = 4 * AGATE_KERNEL_MAX_PARTIES; thread-- > 0;) {
        agate_group_flagged_end(args, group->turn, number, thread, thread == 0 && group->is_shown);
    }
    return true;
}

static bool run_flagged(void *argument)
{
    struct flagged_launch *launch = argument;
    uint32_t pieces = (launch->args.reduction.size - 1) / AGATE_PIECE_SIZE + 1;
    bool is_over = true;
    for (uint32_t i = (pieces - 1) / AGATE_KERNEL_FLAGGED_PIECES + 1; i-- > 0;) {
        struct flagged_group *group = &launch->groups[i];
        group->is_over = group->is_over || run_flagged_group(&launch->args, i, group);
        is_over &= group->is_over;
    }
    return is_over;
}

static bool flagged_step(void *args)
{
    return kernel_run(run_flagged, args);
}

sim_result_t sim_launch_group_flagged(sim_stream_t stream, const agate_group_flagged_args_t *args)
{
    ENGINE_LOCKED;
    struct flagged_launch launch = {.args = *args};
    return submit(object_expect(stream, OBJECT_STREAM), flagged_step, &launch, sizeof launch);
}

struct endpoint_launch {
    uint32_t count, threads;
    struct endpoint_run {
        agate_kernel_endpoint_t item;
        uint32_t shown;
        bool is_over;
    } runs[AGATE_KERNEL_MAX_ENDPOINTS];
};

/* A fetch that only binds gives no task, so one that fails is tried again. */
static bool run_endpoint(struct endpoint_run *run, uint32_t threads)
{
    agate_endpoint_task_t task = {0};
    for (int failures = 0; !run->is_over && failures < 2;) {
        if (agate_endpoint_await_message(&run->item, 1, &task)) {
            agate_endpoint_show(&run->item, &run->shown, AGATE_ENDPOINT_IDLE);
        } else if (!agate_endpoint_fetch(&run->item, &run->shown, true, &task)) {
            failures++;
            continue;
        }
        for (uint32_t thread = threads; thread-- > 0;) {
            agate_endpoint_copy(&run->item, &task, thread, threads);
        }
        agate_endpoint_finish(&run->item, &task);
        run->is_over = task.is_last;
    }
    return run->is_over;
}

static bool run_endpoints(void *argument)
{
    struct endpoint_launch *launch = argument;
    bool is_over = true;
    for (uint32_t i = launch->count; i-- > 0;) {
        is_over &= run_endpoint(&launch->runs[i], launch->threads);
    }
    return is_over;
}

static bool endpoints_step(void *args)
{
    return kernel_run(run_endpoints, args);
}

sim_result_t sim_launch_endpoints(sim_stream_t stream, const agate_endpoint_args_t *args,
                                  uint64_t threads)
{
    ENGINE_LOCKED;
    struct endpoint_launch launch = {.count = args->count, .threads = (uint32_t) threads};
    for (uint32_t i = 0; i < args->count; i++) {
        launch.runs[i].item = args->items[i];
        launch.runs[i].shown = args->has_parked ? AGATE_ENDPOINT_BUSY : AGATE_ENDPOINT_IDLE;
    }
    return submit(object_expect(stream, OBJECT_STREAM), endpoints_step, &launch,
                  offsetof(struct endpoint_launch, runs) + args->count * sizeof *launch.runs);
}
