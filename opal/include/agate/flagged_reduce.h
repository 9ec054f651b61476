/* SPDX-License-Identifier: BSD-3-Clause */
/* A small reduction among processes, in one launch each. Include <agate/agate.h>.
 *
 * Each party has an inbox in device memory that the others have mapped, with a slot for every
 * party. Its kernel writes its operand to its slot of every inbox, and then reads its own inbox.
 * Each four bytes of data travel in one word with a flag, so the reader polls the data itself, and
 * neither side needs a fence. */
#ifndef AGATE_FLAGGED_REDUCE_H
#define AGATE_FLAGGED_REDUCE_H

#include <agate/base.h>
#include <agate/reduce.h>

enum { AGATE_FLAGGED_MAX_PARTIES = 16, AGATE_FLAGGED_MAX_SLOT_SIZE = 128 << 10 };

typedef struct agate_flagged_reduce {
    size_t struct_size;
    const void *src; /* NULL if an earlier launch has sent it */
    void *dst;       /* may be `src`; ignored if there are no `operands` */
    size_t count;    /* of elements */
    agate_type_t type;
    agate_op_t op;

    void *const *inboxes; /* each 32-byte aligned, and zero before its first use */
    size_t parties;
    size_t operands;  /* the result is that of the first so many parties */
    size_t slot_size; /* a multiple of 32, and at least twice the operand's size */
    uint32_t own;     /* this party's place among them */
    uint32_t flag;    /* the same for all parties, and one that the inboxes do not hold */
} agate_flagged_reduce_t;

/* Queues it on a stream that agate_flagged_copy_prepare() has accepted, with the order and the
 * arithmetic of agate_reduce_many(). Queues nothing, and says so in `is_queued`, if the stream was
 * not prepared, a kernel cannot reach the memory, or the type is a pair or a long double.
 *
 * agate_flagged_copy_query() gives the outcome. The kernel waits for some tens of microseconds at
 * most. If it has timed out it has still sent the operand, so queue it again without `src` once all
 * have sent theirs. No part of `dst` is written before every party has begun to send. */
AGATE_API agate_status_t agate_flagged_reduce_async(const agate_flagged_reduce_t *reduction,
                                                    agate_stream_t *stream, bool *is_queued);

#endif
