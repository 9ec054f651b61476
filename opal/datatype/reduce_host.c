/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/reduce_host.h"

#include <agate/kernels.h>

#include <string.h>

enum { TILE_PIECES = 64, TILE_SIZE = TILE_PIECES * AGATE_PIECE_SIZE };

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

static inline void combine_as(agate_piece_t *tile, const char *src, size_t pieces, uint32_t type,
                              uint32_t op)
{
    for (size_t i = 0; i < pieces; i++) {
        agate_piece_t operand;
        memcpy(&operand, src + i * AGATE_PIECE_SIZE, AGATE_PIECE_SIZE);
        tile[i] = agate_piece_reduce(tile[i], operand, type, op);
    }
}

/* The commonest cases are constants, so that each is compiled to a vector loop of its own. */
__attribute__((flatten)) static void combine(agate_piece_t *tile, const char *src, size_t pieces,
                                             uint32_t type, uint32_t op)
{
    if (op == AGATE_OP_SUM && type == AGATE_DOUBLE) {
        combine_as(tile, src, pieces, AGATE_DOUBLE, AGATE_OP_SUM);
    } else if (op == AGATE_OP_SUM && type == AGATE_FLOAT) {
        combine_as(tile, src, pieces, AGATE_FLOAT, AGATE_OP_SUM);
    } else {
        combine_as(tile, src, pieces, type, op);
    }
}

static void reduce_tile(const agate_reduce_args_t *args, uint64_t at, size_t size)
{
    agate_piece_t tile[TILE_PIECES];
    memcpy(tile, (const void *) (args->srcs[0] + at), size);
    for (uint32_t i = 1; i < args->src_count; i++) {
        combine(tile, (const char *) (args->srcs[i] + at), size / AGATE_PIECE_SIZE, args->type,
                args->op);
    }
    for (uint32_t i = 0; i < args->dst_count; i++) {
        memcpy((void *) (args->dsts[i] + at), tile, size);
    }
}

void reduce_on_host(const agate_reduce_args_t *args)
{
    uint64_t callers_mode = exchange_float_mode(DEFAULT_FLOAT_MODE);
    uint32_t rest = args->size % AGATE_PIECE_SIZE;
    uint64_t whole = args->size - rest;
    for (uint64_t at = 0; at < whole; at += TILE_SIZE) {
        reduce_tile(args, at, agate_kernel_min(TILE_SIZE, whole - at));
    }
    if (rest > 0) {
        agate_kernel_reduce_piece(args, whole, rest);
    }
    exchange_float_mode(callers_mode);
}
