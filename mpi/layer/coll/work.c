/* SPDX-License-Identifier: BSD-3-Clause */
#include "work.h"

#include "../node/gpu.h"

#include <string.h>

enum {
    SLICE_UNIT = 4096,
    MAX_COPIES = 256,
    FAN_OUT_SIZE = 1 << 20, /* from here on, reading a source only once is worth a launch */
};

struct work {
    const struct windows *windows;
    size_t at;
    agate_stream_t *stream; /* NULL on the ring */
    size_t copy_count;
    agate_copy_item_t copies[MAX_COPIES];
};

/* The same bytes of the windows that one block comes from and goes to. */
struct flow {
    size_t size;
    size_t source_count, target_count;
    const void *sources[MAX_SEATS];
    void *targets[MAX_SEATS];
};

static bool device_has_kernels(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    return agate_device_get_info(device, &info) == AGATE_SUCCESS &&
           (info.capabilities & AGATE_CAP_KERNELS);
}

static agate_status_t flush_copies(struct work *work)
{
    size_t count = work->copy_count;
    work->copy_count = 0;
    return agate_copy_batch_async(work->copies, count, work->stream);
}

static agate_status_t copy(struct work *work, const struct flow *flow)
{
    if (work->stream && flow->target_count > 1 && flow->size >= FAN_OUT_SIZE &&
        device_has_kernels(work->windows->plan->device)) {
        return agate_reduce_many_async(flow->targets, flow->target_count, flow->sources, 1,
                                       flow->size, AGATE_UINT8, AGATE_OP_BOR, work->stream);
    }
    for (size_t i = 0; i < flow->target_count; i++) {
        if (work->stream) {
            work->copies[work->copy_count++] =
                (agate_copy_item_t){flow->targets[i], flow->sources[0], flow->size};
        } else {
            memcpy(flow->targets[i], flow->sources[0], flow->size);
        }
    }
    return work->copy_count > MAX_COPIES - MAX_SEATS ? flush_copies(work) : AGATE_SUCCESS;
}

static agate_status_t reduce(const struct work *work, const struct flow *flow)
{
    struct arithmetic how = work->windows->plan->arithmetic;
    size_t count = flow->size / how.element_size;
    return work->stream
               ? agate_reduce_many_async(flow->targets, flow->target_count, flow->sources,
                                         flow->source_count, count, how.type, how.op, work->stream)
               : agate_reduce_many(flow->targets, flow->target_count, flow->sources,
                                   flow->source_count, count, how.type, how.op);
}

/* Moves `part` of the current piece. `from` and `to` are as in the plan, with a seat for EACH. */
static agate_status_t move(struct work *work, int from, int to, struct range part)
{
    if (part.size == 0) {
        return AGATE_SUCCESS;
    }
    const struct windows *windows = work->windows;
    struct flow flow;
    flow.size = part.size;
    flow.source_count = flow.target_count = 0;
    for (int seat = 0; seat < windows->plan->seats; seat++) {
        if (takes_part(from, to, INPUT, seat)) {
            flow.sources[flow.source_count++] =
                windows_find(windows, seat, INPUT, to, work->at) + part.offset;
        }
    }
    for (int seat = 0; seat < windows->plan->seats; seat++) {
        if (takes_part(from, to, OUTPUT, seat)) {
            char *target = windows_find(windows, seat, OUTPUT, from, work->at) + part.offset;
            flow.targets[flow.target_count] = target;
            flow.target_count += flow.source_count != 1 || target != flow.sources[0];
        }
    }
    return flow.source_count > 1 ? reduce(work, &flow) : copy(work, &flow);
}

static struct range piece_of(const struct work *work, size_t block_size)
{
    struct range piece = {0, block_size > work->at ? block_size - work->at : 0};
    range_limit(&piece, work->windows->piece);
    return piece;
}

/* A lone block is cut into a slice for each worker. */
static agate_status_t move_slice(struct work *work, int worker)
{
    const struct plan *plan = work->windows->plan;
    size_t size = piece_of(work, plan->size).size, workers = work->windows->worker_count;
    size_t length = ((size + workers - 1) / workers + SLICE_UNIT - 1) / SLICE_UNIT * SLICE_UNIT;
    struct range slice = {worker * length, size > worker * length ? size - worker * length : 0};
    range_limit(&slice, length);
    return move(work, plan->from, plan->to, slice);
}

/* Any other is the job of the worker for the rank that it belongs to. */
static agate_status_t move_block(struct work *work, int owner)
{
    const struct plan *plan = work->windows->plan;
    struct range piece = piece_of(work, plan->blocks[owner].size);
    if (plan->to != EACH) {
        return move(work, owner, plan->to, piece);
    }
    if (plan->from != EACH) {
        return move(work, plan->from, owner, piece);
    }
    agate_status_t status = AGATE_SUCCESS;
    for (int i = 0; i < plan->seats && status == AGATE_SUCCESS; i++) {
        status = move(work, (owner + i) % plan->seats, owner, piece); /* not all from one at once */
    }
    return status;
}

static agate_status_t move_share(struct work *work)
{
    const struct windows *windows = work->windows;
    const struct plan *plan = windows->plan;
    int worker = windows->workers[windows->team->seat];
    if (plan->from != EACH && plan->to != EACH) {
        return move_slice(work, worker);
    }
    agate_status_t status = AGATE_SUCCESS;
    for (int seat = 0; seat < plan->seats && status == AGATE_SUCCESS; seat++) {
        status = windows->workers[seat] == worker ? move_block(work, seat) : AGATE_SUCCESS;
    }
    return status;
}

/* In the context of the memory that this rank brought, or else of that which it has mapped. */
static agate_status_t create_stream(const struct windows *windows, agate_stream_t **stream)
{
    const char *memory = NULL;
    for (int i = 0; !memory && i < windows->plan->seats; i++) {
        const struct window *both = windows->all[(windows->team->seat + i) % windows->plan->seats];
        memory = both[both[INPUT].memory ? INPUT : OUTPUT].memory;
    }
    return gpu_stream_beside(memory, stream);
}

agate_status_t work_on_piece(const struct windows *windows, size_t at)
{
    struct work work; /* too large to clear for each call */
    work.windows = windows;
    work.at = at;
    work.stream = NULL;
    work.copy_count = 0;
    if (windows->is_ring) {
        return move_share(&work);
    }
    agate_status_t status = create_stream(windows, &work.stream);
    status = status == AGATE_SUCCESS ? move_share(&work) : status;
    status = status == AGATE_SUCCESS ? flush_copies(&work) : status;
    agate_status_t finished = agate_stream_destroy(work.stream);
    return status == AGATE_SUCCESS ? finished : status;
}
