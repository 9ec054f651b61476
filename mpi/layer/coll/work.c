/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/work.h"

enum {
    SLICE_UNIT = 4096,
    FAN_OUT_SIZE = 1 << 20, /* from here on, reading a source only once is worth a launch */
};

static bool device_has_kernels(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    return agate_device_get_info(device, &info) == AGATE_SUCCESS &&
           (info.capabilities & AGATE_CAP_KERNELS);
}

/* Moves `bytes` of the current chunk. `from` and `to` are as in the pattern, with a rank for EACH.
 */
static void add_move(struct work *work, int from, int to, struct range bytes)
{
    const struct windows *windows = work->windows;
    struct sched *sched = windows->node_comm->sched;
    struct reduce_step flow = {.sources = work->operands + work->operand_count,
                               .size = bytes.size,
                               .arithmetic = windows->part->arithmetic};
    if (bytes.size == 0) {
        return;
    }
    for (int rank = 0; rank < windows->part->ranks; rank++) {
        if (takes_part(from, to, INPUT, rank)) {
            flow.sources[flow.source_count++] =
                windows_find(windows, rank, INPUT, to, work->at) + bytes.offset;
        }
    }
    flow.targets = flow.sources + flow.source_count;
    for (int rank = 0; rank < windows->part->ranks; rank++) {
        if (takes_part(from, to, OUTPUT, rank)) {
            char *target = windows_find(windows, rank, OUTPUT, from, work->at) + bytes.offset;
            flow.targets[flow.target_count] = target;
            flow.target_count += flow.source_count != 1 || target != flow.sources[0];
        }
    }

    bool fans_out = flow.source_count == 1 && !windows->is_ring && flow.target_count > 1 &&
                    flow.size >= FAN_OUT_SIZE && device_has_kernels(windows->part->device);
    if (fans_out) {
        flow.arithmetic = (struct arithmetic){AGATE_UINT8, AGATE_OP_BOR, 1};
    }
    if (fans_out || flow.source_count > 1) {
        work->operand_count += flow.source_count + flow.target_count;
        sched_add_reduce(sched, &windows->context, flow);
        return;
    }
    for (size_t i = 0; i < flow.target_count; i++) {
        sched_add_copy(sched, &windows->context, region_at(flow.targets[i], 0),
                       region_at(flow.sources[0], 0), (struct range){0, flow.size})
            ->may_batch = true;
    }
}

static struct range chunk_of(const struct work *work, size_t block_size)
{
    struct range chunk = {0, block_size > work->at ? block_size - work->at : 0};
    range_limit(&chunk, work->windows->chunk);
    return chunk;
}

/* A lone block is cut into a slice for each worker. */
static void add_slice(struct work *work, int worker)
{
    const struct node_pattern *part = work->windows->part;
    size_t size = chunk_of(work, part->size).size, workers = work->windows->worker_count;
    size_t length = ((size + workers - 1) / workers + SLICE_UNIT - 1) / SLICE_UNIT * SLICE_UNIT;
    struct range slice = {worker * length, size > worker * length ? size - worker * length : 0};
    range_limit(&slice, length);
    add_move(work, part->from, part->to, slice);
}

/* Any other is the job of the worker for the rank that it belongs to. */
static void add_block(struct work *work, int owner)
{
    const struct node_pattern *part = work->windows->part;
    struct range chunk = chunk_of(work, part->blocks[owner].size);
    if (part->to != EACH) {
        add_move(work, owner, part->to, chunk);
    } else if (part->from != EACH) {
        add_move(work, part->from, owner, chunk);
    } else {
        for (int i = 0; i < part->ranks; i++) {
            add_move(work, (owner + i) % part->ranks, owner, chunk); /* not all from one at once */
        }
    }
}

/* Adds as many blocks as there is room for, and is called again for the rest. */
static bool add_share(void *argument)
{
    struct work *work = argument;
    const struct windows *windows = work->windows;
    const struct node_pattern *part = windows->part;
    int worker = windows->workers[windows->node_comm->local_rank];
    work->operand_count = 0;
    if (part->from != EACH && part->to != EACH) {
        add_slice(work, worker);
        return true;
    }
    for (; work->next_owner < part->ranks; work->next_owner++) {
        if (sched_room(windows->node_comm->sched) < part->ranks ||
            work->operand_count + 2 * (size_t) part->ranks >
                sizeof work->operands / sizeof(void *)) {
            return false;
        }
        if (windows->workers[work->next_owner] == worker) {
            add_block(work, work->next_owner);
        }
    }
    return true;
}

void work_add(struct work *work, const struct windows *windows, size_t at)
{
    work->windows = windows;
    work->at = at;
    work->next_owner = 0;
    sched_add_call(windows->node_comm->sched, add_share, work);
}
