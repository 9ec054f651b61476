/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/reduce.h"

#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "datatype/reduce_host.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/kernels.h>

#include <stdlib.h>

enum { MAX_BUFFERS = 2 * AGATE_REDUCE_MAX_BUFFERS };
enum { HOST_ROOM = 2 << 20 };

/* A multiple of 256 and of every element's size. */
enum { SLOT_UNIT = 256 * 3 * 5 };

#define OPS_UP_TO(last) ((2U << (last)) - 1)
#define PAIR_OPS (1U << AGATE_OP_MINLOC | 1U << AGATE_OP_MAXLOC)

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
    [AGATE_INT16_INT32] = {"int16 and index", 6, PAIR_OPS},
    [AGATE_INT32_INT32] = {"int32 and index", 8, PAIR_OPS},
    [AGATE_INT64_INT32] = {"int64 and index", 12, PAIR_OPS},
    [AGATE_FLOAT_INT32] = {"float and index", 8, PAIR_OPS},
    [AGATE_DOUBLE_INT32] = {"double and index", 12, PAIR_OPS},
    [AGATE_FLOAT_FLOAT] = {"two floats", 8, PAIR_OPS},
    [AGATE_DOUBLE_DOUBLE] = {"two doubles", 16, PAIR_OPS},
    [AGATE_LONG_DOUBLE] = {"long double", sizeof(long double), OPS_UP_TO(AGATE_OP_MAX)},
    [AGATE_COMPLEX_LONG_DOUBLE] = {"complex long double", 2 * sizeof(long double),
                                   OPS_UP_TO(AGATE_OP_PROD)},
    [AGATE_LONG_DOUBLE_INT32] = {"long double and index", sizeof(long double) + 4, PAIR_OPS},
};

static const char *const op_names[] = {
    "sum",         "product",     "min",        "max",         "logical and", "logical or",
    "logical xor", "bitwise and", "bitwise or", "bitwise xor", "minloc",      "maxloc",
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
        return agate_pair_size(args->type) > 0
                   ? IN_CONTEXT(stream->context, launch_reduce_pairs, args, stream->vendor)
                   : IN_CONTEXT(stream->context, launch_reduce, args, stream->vendor);
    }
    void *dsts[AGATE_REDUCE_MAX_BUFFERS];
    const void *srcs[AGATE_REDUCE_MAX_BUFFERS];
    for (uint32_t i = 0; i < args->dst_count; i++) {
        dsts[i] = (void *) (uintptr_t) args->dsts[i];
    }
    for (uint32_t i = 0; i < args->src_count; i++) {
        srcs[i] = (const void *) (uintptr_t) args->srcs[i];
    }
    reduce_on_host(&(struct host_reduction){dsts, srcs, args->dst_count, args->src_count,
                                            args->size, types[args->type].size, args->type,
                                            args->op});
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
    return room / slot_count / SLOT_UNIT * SLOT_UNIT;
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

static bool has_kernel_for(agate_type_t type, agate_stream_t *stream)
{
    return type < AGATE_LONG_DOUBLE &&
           (agate_pair_size(type) == 0 || stream->context->ops->launch_reduce_pairs != NULL) &&
           stream_has_kernels(stream);
}

static agate_status_t run_on_stream(const struct reduction *reduction, agate_stream_t *stream)
{
    struct staging staging = plan_staging(reduction, stream);
    bool any_on_device = false;
    for (size_t i = 0; i < reduction->count; i++) {
        any_on_device = any_on_device || !pointer_on_host(&reduction->pointers[i]);
    }
    if ((staging.slot_count > 0 && !any_on_device) || !has_kernel_for(reduction->type, stream)) {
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

agate_status_t reduce_check_operation(agate_type_t type, agate_op_t op, size_t count, size_t *size)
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

static agate_status_t check_destination(const void *dst, const void *const *others, size_t count,
                                        size_t size)
{
    REQUIRE_RANGE(dst, size);
    for (size_t i = 0; i < count; i++) {
        if (dst != others[i] && ranges_overlap(dst, others[i], size)) {
            return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                        "reduce: a destination overlaps another buffer without being equal to it");
        }
    }
    return AGATE_SUCCESS;
}

/* Fills in the sizes. */
static agate_status_t check(struct host_reduction *given, size_t count, size_t most_buffers)
{
    TRY(reduce_check_operation(given->type, given->op, count, &given->size));
    given->element_size = types[given->type].size;
    if (min_size(given->dst_count, given->src_count) == 0 ||
        max_size(given->dst_count, given->src_count) > most_buffers) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "reduce: %zu destinations and %zu sources, but each must be from 1 to %zu",
                    given->dst_count, given->src_count, most_buffers);
    }
    if (given->size == 0) {
        return AGATE_SUCCESS;
    }
    const void *const *dsts = (const void *const *) given->dsts, *const *srcs = given->srcs;
    REQUIRE(dsts);
    REQUIRE(srcs);
    for (size_t i = 0; i < given->src_count; i++) {
        const void *src = srcs[i];
        REQUIRE_RANGE(src, given->size);
    }
    for (size_t i = 0; i < given->dst_count; i++) {
        TRY(check_destination(dsts[i], srcs, given->src_count, given->size));
        TRY(check_destination(dsts[i], dsts, i, given->size));
    }
    return AGATE_SUCCESS;
}

/* Without a stream, blocking. */
static agate_status_t reduce(void *const *dsts, size_t dst_count, const void *const *srcs,
                             size_t src_count, size_t count, agate_type_t type, agate_op_t op,
                             agate_stream_t *stream)
{
    struct host_reduction given = {dsts, srcs, dst_count, src_count, .type = type, .op = op};
    TRY(check(&given, count, AGATE_REDUCE_MAX_BUFFERS));
    if (given.size == 0) {
        return AGATE_SUCCESS;
    }
    struct reduction reduction; /* too large to clear for each call */
    reduction.size = given.size;
    reduction.type = type;
    reduction.op = op;
    reduction.src_count = src_count;
    reduction.count = src_count + dst_count;
    for (size_t i = 0; i < reduction.count; i++) {
        reduction.at[i] = i < src_count ? (char *) srcs[i] : dsts[i - src_count];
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
    struct host_reduction given = {dsts, srcs, dst_count, src_count, .type = type, .op = op};
    TRY(check(&given, count, SIZE_MAX));
    if (given.size > 0) {
        route_count(ROUTE_REDUCE_HOST, given.size);
        reduce_on_host(&given);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_convert_host(void *dst, agate_type_t dst_type, const void *src,
                                  agate_type_t src_type, size_t count)
{
    REQUIRE_INIT();
    bool widens = dst_type == AGATE_FLOAT;
    agate_type_t narrow = widens ? src_type : dst_type;
    if ((narrow != AGATE_HALF && narrow != AGATE_BFLOAT16) ||
        (!widens && src_type != AGATE_FLOAT)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "convert: one type must be float, and the other half or bfloat16");
    }
    if (count > 0) {
        REQUIRE(dst);
        REQUIRE(src);
        (widens ? widen_on_host : round_on_host)(dst, src, narrow, count);
    }
    return AGATE_SUCCESS;
}
