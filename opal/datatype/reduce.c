/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/kernels.h>

#include <stdlib.h>

enum { DST, A, B, OPERANDS };
enum { HOST_STEP = 1 << 20 };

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
    char *at[OPERANDS];
    struct pointer pointers[OPERANDS];
    size_t size;
    agate_type_t type;
    agate_op_t op;
};

/* How operands that cannot be used where they are get to the one who computes. */
struct staging {
    bool direct[OPERANDS];
    void *buffers[2]; /* for a and the result, and for b */
    size_t step;
    agate_stream_t *stream; /* NULL on the host */
};

/* The caller may round another way, flush subnormals or trap on overflow, and no device does. */
#if defined(__x86_64__)
enum { DEFAULT_FLOAT_MODE = 0x1f80 };

static uint64_t exchange_float_mode(uint64_t mode)
{
    uint32_t before, after = (uint32_t) mode;
    __asm__ volatile("stmxcsr %0" : "=m"(before));
    __asm__ volatile("ldmxcsr %0" : : "m"(after) : "memory");
    return before;
}
#elif defined(__aarch64__)
enum { DEFAULT_FLOAT_MODE = 0 };

static uint64_t exchange_float_mode(uint64_t mode)
{
    uint64_t before;
    __asm__ volatile("mrs %0, fpcr; msr fpcr, %1" : "=&r"(before) : "r"(mode) : "memory");
    return before;
}
#else
enum { DEFAULT_FLOAT_MODE = 0 };

static uint64_t exchange_float_mode(uint64_t mode)
{
    return mode;
}
#endif

static agate_status_t compute(const agate_reduce_args_t *args, agate_stream_t *stream)
{
    route_count(stream != NULL ? ROUTE_REDUCE_KERNEL : ROUTE_REDUCE_HOST, args->size);
    if (stream != NULL) {
        return IN_CONTEXT(stream->context, launch_reduce, args, stream->vendor);
    }
    uint64_t callers_mode = exchange_float_mode(DEFAULT_FLOAT_MODE);
    agate_kernel_reduce(args, 0, 1);
    exchange_float_mode(callers_mode);
    return AGATE_SUCCESS;
}

static agate_status_t run_in_steps(const struct reduction *reduction, const struct staging *staging)
{
    for (size_t done = 0; done < reduction->size; done += staging->step) {
        size_t size = min_size(staging->step, reduction->size - done);
        void *at[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) {
            at[i] = staging->direct[i] ? reduction->at[i] + done : staging->buffers[i == B];
            if (!staging->direct[i] && i != DST) {
                TRY(copy_any(at[i], reduction->at[i] + done, size, staging->stream));
            }
        }
        agate_reduce_args_t args = {(uintptr_t) at[DST], (uintptr_t) at[A], (uintptr_t) at[B], size,
                                    reduction->type,     reduction->op};
        TRY(compute(&args, staging->stream));
        if (!staging->direct[DST]) {
            TRY(copy_any(reduction->at[DST] + done, at[DST], size, staging->stream));
        }
    }
    return AGATE_SUCCESS;
}

static agate_status_t run_on_host(const struct reduction *reduction)
{
    struct staging staging = {.step = reduction->size};
    bool all_direct = true;
    for (int i = 0; i < OPERANDS; i++) {
        staging.direct[i] = pointer_on_host(&reduction->pointers[i]);
        all_direct = all_direct && staging.direct[i];
    }
    if (!all_direct) {
        staging.step = min_size(HOST_STEP, reduction->size);
        staging.buffers[0] = malloc(2 * staging.step);
        if (staging.buffers[0] == NULL) {
            return FAIL_NO_MEMORY();
        }
        staging.buffers[1] = address_at(staging.buffers[0], staging.step);
    }
    agate_status_t status = run_in_steps(reduction, &staging);
    free(staging.buffers[0]);
    return status;
}

static agate_status_t run_on_stream(const struct reduction *reduction, agate_stream_t *stream)
{
    struct staging staging = {.step = reduction->size, .stream = stream};
    bool all_direct = true, any_on_device = false;
    for (int i = 0; i < OPERANDS; i++) {
        staging.direct[i] = pointer_reachable(&reduction->pointers[i], stream->context);
        all_direct = all_direct && staging.direct[i];
        any_on_device = any_on_device || !pointer_on_host(&reduction->pointers[i]);
    }
    if ((!all_direct && !any_on_device) || !context_has_kernels(stream->context)) {
        TRY(stream_catch_up(stream));
        return run_on_host(reduction);
    }
    if (all_direct) {
        return run_in_steps(reduction, &staging);
    }
    struct chunk *chunk;
    TRY(scratch_take(stream, SCRATCH_DEVICE, 1, &chunk));
    staging.step = chunk->block.size / 2;
    staging.buffers[0] = chunk->block.ptr;
    staging.buffers[1] = address_at(chunk->block.ptr, staging.step);
    return scratch_give(stream, 1, &chunk, run_in_steps(reduction, &staging));
}

static agate_status_t classify_and_run(struct reduction *reduction, agate_stream_t *stream)
{
    for (int i = 0; i < OPERANDS; i++) {
        size_t uniform = reduction->size;
        TRY(pointer_classify_range(reduction->at[i], &uniform, &reduction->pointers[i]));
        if (uniform < reduction->size) {
            reduction->pointers[i] = PAGEABLE_POINTER; /* only a part of it is pinned */
        }
    }
    if (stream != NULL) {
        return run_on_stream(reduction, stream);
    }
    TRY(blocking_begin(reduction->pointers, OPERANDS, &stream));
    return stream != NULL ? stream_finish(stream, run_on_stream(reduction, stream))
                          : run_on_host(reduction);
}

/* Without a stream, blocking. */
static agate_status_t reduce(void *dst, const void *a, const void *b, size_t count,
                             agate_type_t type, agate_op_t op, agate_stream_t *stream)
{
    size_t size;
    if ((size_t) type >= COUNT_OF(types) || (size_t) op >= COUNT_OF(op_names)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: unknown type %d or operation %d",
                    (int) type, (int) op);
    }
    if ((types[type].ops >> op & 1) == 0) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: %s is not defined for %s", op_names[op],
                    types[type].name);
    }
    if (__builtin_mul_overflow(count, types[type].size, &size)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "reduce: %zu elements are too many", count);
    }
    if (size == 0) {
        return AGATE_SUCCESS;
    }
    REQUIRE_RANGE(dst, size);
    REQUIRE_RANGE(a, size);
    REQUIRE_RANGE(b, size);
    if ((dst != a && ranges_overlap(dst, a, size)) || (dst != b && ranges_overlap(dst, b, size))) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "reduce: `dst` overlaps an operand without being equal to it");
    }
    struct reduction reduction = {
        {dst, (char *) a, (char *) b}, .size = size, .type = type, .op = op};
    pinned_begin_use();
    agate_status_t status = classify_and_run(&reduction, stream);
    pinned_end_use();
    return status;
}

agate_status_t agate_reduce(void *dst, const void *a, const void *b, size_t count,
                            agate_type_t type, agate_op_t op)
{
    REQUIRE_INIT();
    return reduce(dst, a, b, count, type, op, NULL);
}

agate_status_t agate_reduce_async(void *dst, const void *a, const void *b, size_t count,
                                  agate_type_t type, agate_op_t op, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    return reduce(dst, a, b, count, type, op, stream);
}
