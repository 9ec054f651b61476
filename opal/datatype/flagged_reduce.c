/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "accelerator/stream.h"
#include "datatype/batch.h"
#include "datatype/reduce.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/flagged_reduce.h>
#include <agate/kernel_access.h>

#include <assert.h>

static_assert((int) AGATE_FLAGGED_MAX_PARTIES == AGATE_KERNEL_MAX_PARTIES,
              "the kernel takes what the call does");

enum { LINE_SIZE = 2 * AGATE_PIECE_SIZE };

static agate_status_t check(const agate_flagged_reduce_t *given, size_t *size)
{
    TRY(reduce_check_operation(given->type, given->op, given->count, size));
    if (given->parties > AGATE_FLAGGED_MAX_PARTIES || given->own >= given->parties ||
        given->operands > given->parties) {
        return REFUSE("party %u and %zu operands among %zu parties, of which there may be %d",
                      given->own, given->operands, given->parties, AGATE_FLAGGED_MAX_PARTIES);
    }
    if (*size == 0 || given->slot_size % LINE_SIZE != 0 || given->slot_size / 2 < *size ||
        given->slot_size > AGATE_FLAGGED_MAX_SLOT_SIZE) {
        return REFUSE("a slot of %zu bytes does not suit an operand of %zu", given->slot_size,
                      *size);
    }
    if (given->inboxes == NULL || (given->operands > 0 && given->dst == NULL)) {
        return REFUSE("the inboxes or the destination are NULL");
    }
    for (size_t i = 0; i < given->parties; i++) {
        if (given->inboxes[i] == NULL || (uintptr_t) given->inboxes[i] % LINE_SIZE != 0) {
            return REFUSE("inbox %zu is NULL, or not aligned", i);
        }
    }
    return AGATE_SUCCESS;
}

static agate_status_t is_reachable(const agate_flagged_reduce_t *given, size_t size,
                                   const struct context *context, bool *suits)
{
    struct pointer known = PAGEABLE_POINTER;
    *suits = true;
    if (given->src != NULL) {
        TRY(batch_is_reachable(given->src, size, context, &known, suits));
    }
    if (*suits && given->operands > 0) {
        TRY(batch_is_reachable(given->dst, size, context, &known, suits));
    }
    for (size_t i = 0; *suits && i < given->parties; i++) {
        TRY(batch_is_reachable(given->inboxes[i], given->parties * given->slot_size, context,
                               &known, suits));
    }
    return AGATE_SUCCESS;
}

static agate_status_t queue(const agate_flagged_reduce_t *given, size_t size,
                            agate_stream_t *stream, bool *is_queued)
{
    bool suits;
    TRY(is_reachable(given, size, stream->context, &suits));
    if (!suits) {
        return AGATE_SUCCESS;
    }
    agate_flagged_reduce_args_t args = {.outcome = (uintptr_t) stream->outcome.word,
                                        .ticket = outcome_next_ticket(&stream->outcome),
                                        .slot = stream->outcome.slot,
                                        .dst = (uintptr_t) given->dst,
                                        .src = (uintptr_t) given->src,
                                        .inbox = (uintptr_t) given->inboxes[given->own],
                                        .size = (uint32_t) size,
                                        .slot_size = (uint32_t) given->slot_size,
                                        .flag = given->flag,
                                        .parties = (uint32_t) given->parties,
                                        .operands = (uint32_t) given->operands,
                                        .type = given->type,
                                        .op = given->op};
    for (size_t i = 0; i < given->parties; i++) {
        args.outgoing[i] = (uintptr_t) given->inboxes[i] + given->own * given->slot_size;
    }
    route_count(ROUTE_FLAGGED_REDUCE, size);
    TRY(IN_CONTEXT(stream->context, launch_flagged_reduce, &args, stream->vendor));
    outcome_expect(&stream->outcome, size);
    *is_queued = true;
    return AGATE_SUCCESS;
}

agate_status_t agate_flagged_reduce_async(const agate_flagged_reduce_t *reduction,
                                          agate_stream_t *stream, bool *is_queued)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(is_queued);
    *is_queued = false;
    REQUIRE_OPTIONS(reduction, agate_flagged_reduce_t, flag);
    size_t size;
    TRY(check(reduction, &size));
    if (stream->outcome.word == NULL || stream->context->ops->launch_flagged_reduce == NULL ||
        reduction->type > AGATE_COMPLEX_DOUBLE) {
        return AGATE_SUCCESS;
    }
    pinned_begin_use();
    agate_status_t status = queue(reduction, size, stream, is_queued);
    pinned_end_use();
    return status;
}
