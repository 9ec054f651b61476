/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/local.h"

#include "base/report.h"
#include "sched/host.h"
#include "sched/operators.h"
#include "transport/reduction.h"

#include <sys/param.h>

static struct side_block block_of(const struct side *side, int index)
{
    struct side_block block =
        side->blocks ? side->blocks[index] : (struct side_block){NULL, {0, side->size}};
    block.buffer = side_block_buffer(side, block);
    return block;
}

/* Only a block of a contiguous buffer can have an offset. */
static struct region region_of(struct side_block block)
{
    struct region region = block.buffer->region;
    return block.range.offset == 0 ? region : region_at(region.base + block.range.offset, 0);
}

/* The index of the input block for an output block, or NO_RANK. */
static int source_of(const struct pattern *pattern, int index)
{
    const struct neighbors *neighbors = pattern->neighbors;
    if (!neighbors || pattern_edge(pattern, OUTPUT, index).rank == MPI_PROC_NULL) {
        return neighbors ? NO_RANK : 0;
    }
    for (int i = 0; i < neighbors->sides[INPUT].count; i++) {
        if (pattern_edge(pattern, INPUT, i).tag == pattern_edge(pattern, OUTPUT, index).tag) {
            return i;
        }
    }
    return NO_RANK;
}

/* Adds as many as there is room for. */
static bool add_copies(void *argument)
{
    struct local *local = argument;
    const struct side *sides = local->pattern->sides;
    int count = sides[OUTPUT].blocks ? sides[OUTPUT].partners.count : 1;
    for (; local->next_block < count && sched_room(local->sched) > 0; local->next_block++) {
        int source = source_of(local->pattern, local->next_block);
        if (source == NO_RANK) {
            continue;
        }
        struct side_block from = block_of(&sides[INPUT], source);
        struct side_block to = block_of(&sides[OUTPUT], local->next_block);
        local->is_truncated |= from.range.size > to.range.size;
        sched_add_copy(local->sched, &(to.buffer->context.device ? to : from).buffer->context,
                       region_of(to), region_of(from),
                       (struct range){0, MIN(from.range.size, to.range.size)});
    }
    return local->next_block == count;
}

void local_add(struct local *local, struct sched *sched, const struct pattern *pattern)
{
    const struct side *sides = pattern->sides;
    *local = (struct local){sched, pattern, 0, false};
    if (!pattern->is_in_place && sides[INPUT].size > 0 && sides[OUTPUT].size > 0) {
        report_count(ROUTE_COLL_LOCAL, sides[OUTPUT].size);
        sched_add_call(sched, add_copies, local);
    }
}

/* A reduction takes packed operands, so strided ones go through `scratch`, a chunk at a time. */
static void reduce_in_chunks(struct sched *sched, const struct buffer buffers[DIRECTIONS],
                             struct arithmetic arithmetic, char *scratch, size_t chunk)
{
    const struct context *context = &buffers[buffers[OUTPUT].context.device != NULL].context;
    const struct region *result = &buffers[OUTPUT].region;
    for (size_t at = 0; at < result->size; at += chunk) {
        struct range range = {at, MIN(chunk, result->size - at)};
        void *operands[DIRECTIONS];
        for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
            const struct region *region = &buffers[direction].region;
            operands[direction] = region->layout ? scratch + direction * chunk : region->base + at;
            if (region->layout) {
                sched_add_copy(sched, context, region_at(operands[direction], at), *region, range);
            }
        }
        sched_add_reduce(sched, context,
                         (struct reduce_step){&operands[OUTPUT], operands, 1, DIRECTIONS,
                                              range.size, arithmetic});
        if (result->layout) {
            sched_add_copy(sched, context, *result, region_at(operands[OUTPUT], at), range);
        }
        sched_wait(sched);
    }
}

static void reduce(struct call *call, const struct buffer buffers[DIRECTIONS],
                   struct arithmetic arithmetic)
{
    enum { STEPS = 4, LARGEST_CHUNK = 16 << 20 };
    agate_device_t *device = buffers[buffers[OUTPUT].context.device != NULL].context.device;
    bool is_strided = buffers[INPUT].region.layout || buffers[OUTPUT].region.layout;
    size_t size = buffers[OUTPUT].region.size, unit = arithmetic_unit(&arithmetic, SMALLEST_PAGE);
    size_t chunk = is_strided ? roundup(MIN(size, LARGEST_CHUNK), unit) : size;
    struct block scratch = {0};
    if (is_strided &&
        !(device && pool_take(&scratch, POOL_DEVICE, device, DIRECTIONS * chunk, true)) &&
        !pool_take_host(&scratch, device, DIRECTIONS * chunk)) {
        call_out_of_memory(call);
        return;
    }
    struct step steps[STEPS];
    struct fence fence = {0};
    struct sched sched;
    sched_init(&sched, steps, STEPS, &fence);
    sched.is_blocking = true;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct context *context = &buffers[direction].context;
        if (direction == INPUT || !contexts_match(context, &buffers[INPUT].context)) {
            fence_record(&fence, context, &sched.failure);
        }
        report_count(context->device ? ROUTE_COLL_LOCAL : ROUTE_HOST, size);
    }
    reduce_in_chunks(&sched, buffers, arithmetic, scratch.memory, chunk);
    call_take_failure(call, &sched.failure);
    fence_reset(&fence);
    pool_return(&scratch);
}

static bool is_address(const struct buffer *buffer)
{
    return buffer->address != MPI_IN_PLACE && (buffer->address || buffer->type->true_lower != 0);
}

bool local_try_reduce(struct call *call, const struct operand *in, const struct operand *inout,
                      MPI_Op op)
{
    struct buffer buffers[DIRECTIONS];
    struct arithmetic arithmetic;
    if (!layer.inspects_buffers && datatype_is_known_plain(*in->type)) {
        return false;
    }
    call_locate_quietly(call, in, &buffers[INPUT]);
    call_locate_quietly(call, inout, &buffers[OUTPUT]);
    if (!(buffers[INPUT].context.device || buffers[OUTPUT].context.device ||
          conversion_for(call, *in->type, op, true).type) ||
        !call_find_type(call, in, &buffers[INPUT]) ||
        !call_find_type(call, inout, &buffers[OUTPUT]) ||
        !arithmetic_of(buffers[INPUT].type, op, &arithmetic) || *in->address == *inout->address ||
        !is_address(&buffers[INPUT]) || !is_address(&buffers[OUTPUT])) {
        return call->error != MPI_SUCCESS;
    }
    if (call_describe(call, &buffers[INPUT]) && call_describe(call, &buffers[OUTPUT])) {
        reduce(call, buffers, arithmetic);
    }
    region_release(&buffers[INPUT].region);
    region_release(&buffers[OUTPUT].region);
    return true;
}
