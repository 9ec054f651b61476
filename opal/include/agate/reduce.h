/* SPDX-License-Identifier: BSD-3-Clause */
/* Element-wise reductions. Include <agate/agate.h>. */
#ifndef AGATE_REDUCE_H
#define AGATE_REDUCE_H

#include <agate/base.h>

typedef enum agate_type {
    AGATE_INT8 = 0,
    AGATE_UINT8 = 1,
    AGATE_INT16 = 2,
    AGATE_UINT16 = 3,
    AGATE_INT32 = 4,
    AGATE_UINT32 = 5,
    AGATE_INT64 = 6,
    AGATE_UINT64 = 7,
    AGATE_HALF = 8,
    AGATE_BFLOAT16 = 9,
    AGATE_FLOAT = 10,
    AGATE_DOUBLE = 11,
    AGATE_COMPLEX_FLOAT = 12,
    AGATE_COMPLEX_DOUBLE = 13,

    /* Pairs of a value and its index, with no padding between or after them. */
    AGATE_INT16_INT32 = 14,
    AGATE_INT32_INT32 = 15,
    AGATE_INT64_INT32 = 16,
    AGATE_FLOAT_INT32 = 17,
    AGATE_DOUBLE_INT32 = 18,
    AGATE_FLOAT_FLOAT = 19,
    AGATE_DOUBLE_DOUBLE = 20,

    /* No device has these, so the CPU reduces them wherever they are. */
    AGATE_LONG_DOUBLE = 21,
    AGATE_COMPLEX_LONG_DOUBLE = 22,
    AGATE_LONG_DOUBLE_INT32 = 23
} agate_type_t;

typedef enum agate_op {
    AGATE_OP_SUM = 0, /* every type but the pairs; integers wrap around */
    AGATE_OP_PROD = 1,
    AGATE_OP_MIN = 2, /* not complex; gives `a` when either is NaN */
    AGATE_OP_MAX = 3,
    AGATE_OP_LAND = 4, /* integers; gives 0 or 1 */
    AGATE_OP_LOR = 5,
    AGATE_OP_LXOR = 6,
    AGATE_OP_BAND = 7, /* integers */
    AGATE_OP_BOR = 8,
    AGATE_OP_BXOR = 9,
    AGATE_OP_MINLOC = 10, /* pairs; of equal values, gives the lesser index */
    AGATE_OP_MAXLOC = 11
} agate_op_t;

/* dst[i] = a[i] op b[i] for `count` elements, in any kinds of memory and at any alignment, ordered,
 * and failing, as the copies in <agate/copy.h>. `dst` may be `a` or `b`, but may not otherwise
 * overlap them. Floating-point results are rounded to nearest even, and but for the payload of a
 * NaN are the same bits on every route. */
AGATE_API agate_status_t agate_reduce(void *dst, const void *a, const void *b, size_t count,
                                      agate_type_t type, agate_op_t op);
AGATE_API agate_status_t agate_reduce_async(void *dst, const void *a, const void *b, size_t count,
                                            agate_type_t type, agate_op_t op,
                                            agate_stream_t *stream);

enum { AGATE_REDUCE_MAX_BUFFERS = 64 };

/* The same for several sources and destinations, in one pass: every destination gets
 * (srcs[0] op srcs[1]) op srcs[2] and so on, in that order. A single source is copied as it is.
 * Sums and products of 16-bit floats are accumulated as floats, and rounded once.
 * Each list has from 1 to AGATE_REDUCE_MAX_BUFFERS entries, and is the caller's again on return.
 * A destination may be equal to any other buffer, but may not otherwise overlap it. */
AGATE_API agate_status_t agate_reduce_many(void *const *dsts, size_t dst_count,
                                           const void *const *srcs, size_t src_count, size_t count,
                                           agate_type_t type, agate_op_t op);
AGATE_API agate_status_t agate_reduce_many_async(void *const *dsts, size_t dst_count,
                                                 const void *const *srcs, size_t src_count,
                                                 size_t count, agate_type_t type, agate_op_t op,
                                                 agate_stream_t *stream);

/* The CPU's, for buffers that are all in host memory. It calls no driver and follows no stream,
 * and its lists may be of any length. */
AGATE_API agate_status_t agate_reduce_many_host(void *const *dsts, size_t dst_count,
                                                const void *const *srcs, size_t src_count,
                                                size_t count, agate_type_t type, agate_op_t op);

/* Converts host memory from AGATE_HALF or AGATE_BFLOAT16 to AGATE_FLOAT, or back, rounding to
 * nearest even. `dst` may be equal to `src`, but may not otherwise overlap it. */
AGATE_API agate_status_t agate_convert_host(void *dst, agate_type_t dst_type, const void *src,
                                            agate_type_t src_type, size_t count);

#endif
