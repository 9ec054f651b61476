/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/reduce_host.h"

#include "util/base.h"

#include <agate/kernels.h>

#include <float.h>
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

static const char *source_at(const struct host_reduction *reduction, size_t index, size_t at)
{
    return (const char *) reduction->srcs[index] + at;
}

static agate_piece_t load(const char *src, size_t size)
{
    return agate_piece_load((uintptr_t) src, (uint32_t) min_size(size, AGATE_PIECE_SIZE));
}

/* Each of these folds the other sources into a tile, which holds `size` bytes of the first. */

static void fold_pieces(const struct host_reduction *reduction, agate_piece_t *tile, size_t at,
                        size_t size)
{
    size_t whole = size / AGATE_PIECE_SIZE, rest = size % AGATE_PIECE_SIZE;
    for (size_t i = 1; i < reduction->src_count; i++) {
        const char *src = source_at(reduction, i, at);
        combine(tile, src, whole, reduction->type, reduction->op);
        if (rest > 0) {
            tile[whole] = agate_piece_reduce(tile[whole], load(src + size - rest, rest),
                                             reduction->type, reduction->op);
        }
    }
}

static void fold_widened(const struct host_reduction *reduction, agate_piece_t *tile, size_t at,
                         size_t size)
{
    for (size_t done = 0; done < size; done += AGATE_PIECE_SIZE, tile++) {
        agate_wide_piece_t wide = agate_piece_widen(*tile, reduction->type);
        for (size_t i = 1; i < reduction->src_count; i++) {
            wide = agate_wide_reduce(wide, load(source_at(reduction, i, at + done), size - done),
                                     reduction->type, reduction->op);
        }
        *tile = agate_wide_round(wide, reduction->type);
    }
}

static void reduce_pair(char *a, const char *b, const struct host_reduction *reduction)
{
    size_t size = reduction->element_size;
    agate_piece_store(
        (uintptr_t) a, (uint32_t) size,
        agate_pair_reduce(load(a, size), load(b, size), reduction->type, reduction->op));
}

/* Stores only the bytes that count, so that the padding of an x87 number is the first source's. */
static void store_long_double(char *dst, long double value)
{
    enum { X87_DIGITS = 64, X87_BYTES = 10 };
    memcpy(dst, &value, LDBL_MANT_DIG == X87_DIGITS ? X87_BYTES : sizeof value);
}

static void reduce_long_double(char *a_bytes, const char *b_bytes,
                               const struct host_reduction *reduction)
{
    union {
        long double parts[2];
        struct {
            long double value;
            int32_t index;
        };
    } a, b;
    memcpy(&a, a_bytes, reduction->element_size);
    memcpy(&b, b_bytes, reduction->element_size);
    agate_op_t op = reduction->op;
    bool is_sum = op == AGATE_OP_SUM, wants_least = op == AGATE_OP_MIN || op == AGATE_OP_MINLOC;
    if (reduction->type == AGATE_COMPLEX_LONG_DOUBLE) {
        const long double *x = a.parts, *y = b.parts;
        store_long_double(a_bytes, is_sum ? x[0] + y[0] : x[0] * y[0] - x[1] * y[1]);
        store_long_double(a_bytes + sizeof *x, is_sum ? x[1] + y[1] : x[0] * y[1] + x[1] * y[0]);
    } else if (op <= AGATE_OP_PROD) {
        store_long_double(a_bytes, is_sum ? a.value + b.value : a.value * b.value);
    } else if (a.value == b.value ? op >= AGATE_OP_MINLOC && b.index < a.index
               : wants_least      ? b.value < a.value
                                  : b.value > a.value) {
        memcpy(a_bytes, b_bytes, reduction->element_size);
    }
}

static void fold_elements(const struct host_reduction *reduction, agate_piece_t *tile, size_t at,
                          size_t size)
{
    for (size_t i = 1; i < reduction->src_count; i++) {
        for (size_t done = 0; done < size; done += reduction->element_size) {
            (reduction->type >= AGATE_LONG_DOUBLE ? reduce_long_double : reduce_pair)(
                (char *) tile + done, source_at(reduction, i, at + done), reduction);
        }
    }
}

void reduce_on_host(const struct host_reduction *reduction)
{
    uint64_t callers_mode = exchange_float_mode(DEFAULT_FLOAT_MODE);
    size_t step = TILE_SIZE / reduction->element_size * reduction->element_size;
    for (size_t at = 0; at < reduction->size; at += step) {
        agate_piece_t tile[TILE_PIECES];
        size_t size = min_size(step, reduction->size - at);
        tile[(size - 1) / AGATE_PIECE_SIZE] = (agate_piece_t){0, 0};
        memcpy(tile, source_at(reduction, 0, at), size);
        if (reduction->type > AGATE_COMPLEX_DOUBLE) {
            fold_elements(reduction, tile, at, size);
        } else if (reduction->src_count > 1 &&
                   agate_reduction_widens(reduction->type, reduction->op)) {
            fold_widened(reduction, tile, at, size);
        } else {
            fold_pieces(reduction, tile, at, size);
        }
        for (size_t i = 0; i < reduction->dst_count; i++) {
            memcpy((char *) reduction->dsts[i] + at, tile, size);
        }
    }
    exchange_float_mode(callers_mode);
}

/* From the end, so that a float overwrites only what has been read. */
void widen_on_host(void *floats, const void *src, agate_type_t narrow, size_t count)
{
    uint64_t callers_mode = exchange_float_mode(DEFAULT_FLOAT_MODE);
    for (size_t i = count; i-- > 0;) {
        uint16_t bits;
        memcpy(&bits, (const char *) src + i * sizeof bits, sizeof bits);
        float value = narrow == AGATE_HALF ? agate_half_widen(bits) : agate_bfloat16_widen(bits);
        memcpy((char *) floats + i * sizeof value, &value, sizeof value);
    }
    exchange_float_mode(callers_mode);
}

void round_on_host(void *dst, const void *floats, agate_type_t narrow, size_t count)
{
    uint64_t callers_mode = exchange_float_mode(DEFAULT_FLOAT_MODE);
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, (const char *) floats + i * sizeof value, sizeof value);
        uint16_t bits =
            narrow == AGATE_HALF ? agate_half_round(value) : agate_bfloat16_round(value);
        memcpy((char *) dst + i * sizeof bits, &bits, sizeof bits);
    }
    exchange_float_mode(callers_mode);
}
