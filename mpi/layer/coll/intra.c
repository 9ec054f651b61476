/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/intra.h"

static struct node_comm *node_comm_in(const struct intra *intra)
{
    return intra->windows.node_comm;
}

static void add_barrier_then(struct intra *intra, sched_function *next)
{
    node_comm_add_barrier(node_comm_in(intra));
    sched_add_call(node_comm_in(intra)->sched, next, intra);
}

static bool close_windows(void *argument)
{
    windows_close(&((struct intra *) argument)->windows);
    return true;
}

static sched_function work_on_chunk;

static bool copy_out_and_in(void *argument)
{
    struct intra *intra = argument;
    struct windows *windows = &intra->windows;
    if (node_comm_in(intra)->heard & FLAG_FAILURE) {
        return close_windows(intra);
    }
    windows_add_copies(windows, OUTPUT, intra->at);
    if (intra->length - intra->at <= windows->chunk) {
        sched_add_call(node_comm_in(intra)->sched, close_windows, intra);
        return true;
    }
    intra->at += windows->chunk;
    windows_add_copies(windows, INPUT, intra->at);
    add_barrier_then(intra, work_on_chunk);
    return true;
}

static void report_routes(struct intra *intra)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct window *window = own_window(&intra->windows, direction);
        const struct buffer *buffer = &intra->part.sides[direction]->buffer;
        if (!window->memory || !buffer->context.device) {
            continue;
        }
        size_t size =
            has_blocks(&intra->part, direction)
                ? buffer->region.size
                : node_pattern_block(&intra->part, node_comm_in(intra)->local_rank, direction, 0)
                      .size;
        report_add(intra->windows.is_ring ? ROUTE_COLL_RING
                   : window->is_copy      ? ROUTE_COLL_POOL
                                          : ROUTE_COLL_PEER,
                   size);
        if (intra->flags & (FLAG_POOL_FULL | FLAG_UNMAPPED)) {
            report_add(intra->flags & FLAG_POOL_FULL ? ROUTE_COLL_POOL_FULL : ROUTE_COLL_UNMAPPED,
                       size);
        }
    }
}

static bool work_on_chunk(void *argument)
{
    struct intra *intra = argument;
    if (node_comm_in(intra)->heard & FLAG_FAILURE) {
        return close_windows(intra);
    }
    if (intra->at == 0 && intra->windows.is_ring) {
        windows_find_ring(&intra->windows);
    }
    if (intra->at == 0 && layer.report) {
        report_routes(intra);
    }
    if (intra->windows.is_worker) {
        work_add(&intra->work, &intra->windows, intra->at);
    }
    add_barrier_then(intra, copy_out_and_in);
    return true;
}

static void start_on_ring(struct intra *intra)
{
    windows_open_ring(&intra->windows);
    windows_add_copies(&intra->windows, INPUT, 0);
}

/* Unless all could have what they wanted, all take the ring. */
static bool settle(void *argument)
{
    struct intra *intra = argument;
    unsigned heard = node_comm_in(intra)->heard;
    intra->flags |= heard;
    if (heard == 0 || heard == FLAG_WANTS_RING || (heard & FLAG_FAILURE)) {
        return work_on_chunk(intra);
    }
    if (!intra->windows.is_ring) {
        windows_close(&intra->windows);
        start_on_ring(intra);
    }
    add_barrier_then(intra, work_on_chunk);
    return true;
}

static bool open_windows(void *argument)
{
    struct intra *intra = argument;
    if (node_comm_in(intra)->heard != FLAG_WANTS_DEVICE) {
        return settle(intra);
    }
    enum attach_result result = windows_open(&intra->windows);
    if (result == ATTACH_PENDING) {
        return false;
    }
    if (result == ATTACH_DONE) {
        windows_add_copies(&intra->windows, INPUT, 0);
    }
    node_comm_in(intra)->flags = result == ATTACH_DONE ? 0 : FLAG_UNMAPPED;
    add_barrier_then(intra, settle);
    return true;
}

void intra_add_early_load(struct intra *intra)
{
    intra->placement = choose_placement(&intra->part, node_comm_in(intra));
    intra->is_placed = true;
    if (intra->placement.is_ring) {
        start_on_ring(intra);
    }
}

static bool offer_windows(void *argument)
{
    struct intra *intra = argument;
    struct node_comm *node_comm = node_comm_in(intra);
    const struct placement *placement = &intra->placement;
    if (!intra->is_placed) {
        intra_add_early_load(intra);
    }
    intra->flags = placement->is_out_of_reach ? FLAG_UNMAPPED : 0;
    node_comm->flags = placement->is_ring ? FLAG_WANTS_RING : FLAG_WANTS_DEVICE;
    if (!placement->is_ring && !failure_is_set(&node_comm->sched->failure) &&
        !windows_offer(&intra->windows, placement)) {
        node_comm->flags |= FLAG_POOL_FULL;
    }
    add_barrier_then(intra, open_windows);
    return true;
}

void intra_init(struct intra *intra, struct node_comm *node_comm, const struct pattern *pattern,
                int from, int to)
{
    node_pattern_init(&intra->part, pattern, node_comm->comm, from, to);
    windows_init(&intra->windows, node_comm, &intra->part);
    intra->length = node_pattern_longest_block(&intra->part);
    intra->at = 0;
    intra->is_placed = false;
}

void intra_add(struct intra *intra)
{
    if (intra->length > 0) { /* every block of a reduce-scatter may be for another node */
        sched_add_call(node_comm_in(intra)->sched, offer_windows, intra);
    }
}
