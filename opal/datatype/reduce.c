/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "datatype/reduce_host.h"
#include "util/base.h"
#include "util/state.h"

#include <stdlib.h>

enum { MAX_BUFFERS = 2 * AGATE_REDUCE_MAX_BUFFERS };
enum { HOST_ROOM = 2 << 20, SLOT_ALIGNMENT = 256 };

#define OPS_UP_TO(last) ((2U << (last)) - 1)

static const struct {
    const char *name;
    size_t size;
    unsigned ops;
} types[] = {
    [AGATE_INT8] = {"int8", 1, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_UINT8] = {"uint8", 1, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_INT16] = {"int16", 2, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_UINT16] = {"uint16", 2, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_INT32] = {"int32", 4, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_UINT32] = {"uint32", 4, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_INT64] = {"int64", 8, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_UINT64] = {"uint64", 8, OPS_UP_TO(AGATE_OP_BXOR)},
    [AGATE_HALF] = {"half", 2, OPS_UP_TO(AGATE_OP_MAX)},
    [AGATE_BFLOAT16] = {"bfloat16", 2, OPS_UP_TO(AGATE_OP_MAX)},
    [AGATE_FLOAT] = {"float", 4, OPS_UP_TO(AGATE_OP_MAX)},
    [AGATE_DOUBLE] = {"double", 8, OPS_UP_TO(AGATE_OP_MAX)},
    [AGATE_COMPLEX_FLOAT] = {"complex float", 8, OPS_UP_TO(AGATE_OP_PROD)},
    [AGATE_COMPLEX_DOUBLE] = {"complex double", 16, OPS_UP_TO(AGATE_OP_PROD)},
};

static const char *const op_names[] = {
    "sum",        "product",     "min",         "max",        "logical and",
    "logical or", "logical xor", "bitwise and", "bitwise or", "bitwise xor",
};

struct reduction {
    size_t size;
    agate_type_t type;
    agate_op_t op;
    size_t src_count, count; /* the sources come first, then the destinations */
    char *at[MAX_BUFFERS];
    struct pointer pointers[MAX_BUFFERS];
};

/* How buffers that cannot be used where they are get to the one who computes. Each such source has
 * a slot, and the first slot also takes the result. */
struct staging {
    bool direct[MAX_BUFFERS];
    size_t slot_count;
    char *slots;
    size_t step;
    agate_stream_t *stream; /* NULL on the host */
    agate_stream_t *copier; /* for the copies; NULL makes them blocking ones */
};

static agate_status_t compute(const agate_reduce_args_t *args, agate_stream_t *stream)
{
    route_count(stream != NULL ? ROUTE_REDUCE_KERNEL : ROUTE_REDUCE_HOST, args->size);
    if (stream != NULL) {
        return IN_CONTEXT(stream->context, launch_reduce, args, stream->vendor);
    }
    reduce_on_host(args);
    return AGATE_SUCCESS;
}

static agate_status_t copy_slot(const struct staging *staging, void *dst, const void *src,
                                size_t size)
{
    agate_status_t status = copy_any(dst, src, size, staging->copier);
    if (staging->copier == staging->stream) {
        return status;
    }
    return stream_settle(staging->copier,
                         status == AGATE_SUCCESS ? stream_sync(staging->copier) : status);
}

static agate_status_t run_step(const struct reduction *reduction, const struct staging *staging,
                               size_t done, size_t size)
{
    agate_reduce_args_t args = {.size = size, .type = reduction->type, .op = reduction->op};
    char *slot = staging->slots;
    for (size_t i = 0; i < reduction->src_count; i++) {
        char *at = reduction->at[i] + done;
        args.srcs[args.src_count++] = (uintptr_t) (staging->direct[i] ? at : slot);
        if (!staging->direct[i]) {
            TRY(copy_slot(staging, slot, at, size));
            slot += staging->step;
        }
    }
    for (size_t i = reduction->src_count; i < reduction->count; i++) {
        if (staging->direct[i]) {
            args.dsts[args.dst_count++] = (uintptr_t) (reduction->at[i] + done);
        }
    }
    if (args.src_count + args.dst_count < reduction->count) {
        args.dsts[args.dst_count++] = (uintptr_t) staging->slots;
    }
    TRY(compute(&args, staging->stream));
    for (size_t i = reduction->src_count; i < reduction->count; i++) {
        if (!staging->direct[i]) {
            TRY(copy_slot(staging, reduction->at[i] + done, staging->slots, size));
        }
    }
    return AGATE_SUCCESS;
}

static agate_status_t run_in_steps(const struct reduction *reduction, const struct staging *staging)
{
    for (size_t done = 0; done < reduction->size; done += staging->step) {
        TRY(run_step(reduction, staging, done, min_size(staging->step, reduction->size - done)));
    }
    return AGATE_SUCCESS;
}

static struct staging plan_staging(const struct reduction *reduction, agate_stream_t *stream)
{
    struct staging staging = {.step = reduction->size, .stream = stream, .copier = stream};
    for (size_t i = 0; i < reduction->count; i++) {
        const struct pointer *pointer = &reduction->pointers[i];
        staging.direct[i] =
            stream != NULL ? pointer_reachable(pointer, stream->context) : pointer_on_host(pointer);
        if (!staging.direct[i] && (i < reduction->src_count || staging.slot_count == 0)) {
            staging.slot_count++;
        }
    }
    return staging;
}

static size_t slot_size(size_t room, size_t slot_count)
{
    return room / slot_count / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
}

static agate_status_t run_on_host(const struct reduction *reduction, agate_stream_t *copier)
{
    struct staging staging = plan_staging(reduction, NULL);
    staging.copier = copier;
    if (staging.slot_count > 0) {
        staging.step = min_size(slot_size(HOST_ROOM, staging.slot_count), reduction->size);
        staging.slots = malloc(staging.slot_count * staging.step);
        if (staging.slots == NULL) {
            return FAIL_NO_MEMORY();
        }
    }
    agate_status_t status = run_in_steps(reduction, &staging);
    free(staging.slots);
    return status;
}

static agate_status_t run_on_host_after(const struct reduction *reduction, agate_stream_t *stream)
{
    TRY(stream_catch_up(stream));
    /* A blocking copy would follow the default stream. */
    return run_on_host(reduction, stream->kind == STREAM_BESIDE ? stream : NULL);
}

static agate_status_t run_on_stream(const struct reduction *reduction, agate_stream_t *stream)
{
    struct staging staging = plan_staging(reduction, stream);
    bool any_on_device = false;
    for (size_t i = 0; i < reduction->count; i++) {
        any_on_device = any_on_device || !pointer_on_host(&reduction->pointers[i]);
    }
    if ((staging.slot_count > 0 && !any_on_device) || !stream_has_kernels(stream)) {
        return run_on_host_after(reduction, stream);
    }
    if (staging.slot_count == 0) {
        return run_in_steps(reduction, &staging);
    }
    struct chunk *chunk;
    agate_status_t status = scratch_take(stream, SCRATCH_DEVICE, 1, &chunk);
    if (status != AGATE_SUCCESS) {
        return status == AGATE_ERR_NO_MEMORY ? run_on_host_after(reduction, stream) : status;
    }
    staging.step = slot_size(chunk->block.size, staging.slot_count);
    staging.slots = chunk->block.ptr;
    return scratch_give(stream, chunk, run_in_steps(reduction, &staging));
}

static agate_status_t classify_and_run(struct reduction *reduction, agate_stream_t *stream)
{
    for (size_t i = 0; i < reduction->count; i++) {
        size_t uniform = reduction->size;
        TRY(pointer_classify_range(reduction->at[i], &uniform, &reduction->pointers[i]));
        if (uniform < reduction->size) {
            reduction->pointers[i] = PAGEABLE_POINTER; /* only a part of it is pinned */
        }
    }
    if (stream != NULL) {
        return run_on_stream(reduction, stream);
    }
    TRY(blocking_begin(reduction->pointers, reduction->count, &stream));
    return stream != NULL ? stream_finish(stream, run_on_stream(reduction, stream))
                          : run_on_host(reduction, NULL);
}

static agate_status_t check_operation(agate_type_t type, agate_op_t op, size_t count, size_t *size)
{
    if ((size_t) type >= COUNT_OF(types) || (size_t) op >= COUNT_OF(op_names)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: unknown type %d or operation %d",
                    (int) type, (int) op);
    }
    if ((types[type].ops >> op & 1) == 0) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: %s is not defined for %s", op_names[op],
                    types[type].name);
    }
    if (__builtin_mul_overflow(count, types[type].size, size)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: %zu elements are too many", count);
    }
    return AGATE_SUCCESS;
}

static agate_status_t add_source(struct reduction *reduction, const void *src)
{
    REQUIRE_RANGE(src, reduction->size);
    reduction->at[reduction->count++] = (char *) src;
    return AGATE_SUCCESS;
}

static agate_status_t add_destination(struct reduction *reduction, void *dst)
{
    REQUIRE_RANGE(dst, reduction->size);
    for (size_t i = 0; i < reduction->count; i++) {
        if (dst != reduction->at[i] && ranges_overlap(dst, reduction->at[i], reduction->size)) {
            return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                        "reduce: a destination overlaps another buffer without being equal to it");
        }
    }
    reduction->at[reduction->count++] = dst;
    return AGATE_SUCCESS;
}

static agate_status_t describe(struct reduction *reduction, void *const *dsts, size_t dst_count,
                               const void *const *srcs, size_t src_count, size_t count,
                               agate_type_t type, agate_op_t op)
{
    TRY(check_operation(type, op, count, &reduction->size));
    if (min_size(dst_count, src_count) == 0 ||
        max_size(dst_count, src_count) > AGATE_REDUCE_MAX_BUFFERS) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "reduce: %zu destinations and %zu sources, but each must be from 1 to %d",
                    dst_count, src_count, AGATE_REDUCE_MAX_BUFFERS);
    }
    if (reduction->size == 0) {
        return AGATE_SUCCESS;
    }
    REQUIRE(dsts);
    REQUIRE(srcs);
    reduction->type = type;
    reduction->op = op;
    reduction->src_count = src_count;
    reduction->count = 0;
    for (size_t i = 0; i < src_count; i++) {
        TRY(add_source(reduction, srcs[i]));
    }
    for (size_t i = 0; i < dst_count; i++) {
        TRY(add_destination(reduction, dsts[i]));
    }
    return AGATE_SUCCESS;
}

/* Without a stream, blocking. */
static agate_status_t reduce(void *const *dsts, size_t dst_count, const void *const *srcs,
                             size_t src_count, size_t count, agate_type_t type, agate_op_t op,
                             agate_stream_t *stream)
{
    struct reduction reduction; /* too large to clear for each call */
    TRY(describe(&reduction, dsts, dst_count, srcs, src_count, count, type, op));
    if (reduction.size == 0) {
        return AGATE_SUCCESS;
    }
    pinned_begin_use();
    agate_status_t status = classify_and_run(&reduction, stream);
    pinned_end_use();
    return status;
}

agate_status_t agate_reduce(void *dst, const void *a, const void *b, size_t count,
                            agate_type_t type, agate_op_t op)
{
    REQUIRE_INIT();
    return reduce(&dst, 1, (const void *[]){a, b}, 2, count, type, op, NULL);
}

agate_status_t agate_reduce_async(void *dst, const void *a, const void *b, size_t count,
                                  agate_type_t type, agate_op_t op, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    return reduce(&dst, 1, (const void *[]){a, b}, 2, count, type, op, stream);
}

agate_status_t agate_reduce_many(void *const *dsts, size_t dst_count, const void *const *srcs,
                                 size_t src_count, size_t count, agate_type_t type, agate_op_t op)
{
    REQUIRE_INIT();
    return reduce(dsts, dst_count, srcs, src_count, count, type, op, NULL);
}

agate_status_t agate_reduce_many_async(void *const *dsts, size_t dst_count, const void *const *srcs,
                                       size_t src_count, size_t count, agate_type_t type,
                                       agate_op_t op, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    return reduce(dsts, dst_count, srcs, src_count, count, type, op, stream);
}

agate_status_t agate_reduce_many_host(void *const *dsts, size_t dst_count, const void *const *srcs,
                                      size_t src_count, size_t count, agate_type_t type,
                                      agate_op_t op)
{
    REQUIRE_INIT();
    struct reduction reduction;
    TRY(describe(&reduction, dsts, dst_count, srcs, src_count, count, type, op));
    if (reduction.size == 0) {
        return AGATE_SUCCESS;
    }
    for (size_t i = 0; i < reduction.count; i++) {
        reduction.pointers[i] = PAGEABLE_POINTER;
    }
    return run_on_host(&reduction, NULL);
}
