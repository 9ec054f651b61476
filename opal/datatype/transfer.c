/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/transfer.h"

#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/route.h"
#include "datatype/table_cache.h"
#include "util/base.h"

#include <agate/copy.h>
#include <agate/kernels.h>

#include <stdlib.h>

enum { HOST_RELAY_SIZE = 4 << 20 };

static agate_status_t run_blocking(const struct transfer *transfer);

static agate_status_t bind_tables(const struct transfer *transfer, struct context *context,
                                  agate_layout_copy_args_t *args)
{
    *args = (agate_layout_copy_args_t){.dst = transfer->dst.shape, .src = transfer->src.shape};
    TRY(table_cache_bind(transfer->dst.list, context, &args->dst));
    return table_cache_bind(transfer->src.list, context, &args->src);
}

/* In the widest word that the data allows. Ends that are not on a word go bytewise. */
static agate_status_t launch(const struct transfer *transfer, agate_layout_copy_args_t *args,
                             agate_stream_t *stream)
{
    uint64_t bits =
        side_low_bits(&transfer->dst) | side_low_bits(&transfer->src) | AGATE_PIECE_SIZE;
    uint64_t word = bits & -bits;
    uint64_t first = min_size(round_up(transfer->begin, word), transfer->end);
    uint64_t cuts[] = {transfer->begin, first, max_size(transfer->end / word * word, first),
                       transfer->end};
    route_count(ROUTE_LAYOUT_KERNEL, transfer->end - transfer->begin);
    for (size_t part = 0; part + 1 < COUNT_OF(cuts); part++) {
        args->begin = cuts[part];
        args->end = cuts[part + 1];
        args->word_size = part == 1 ? (uint32_t) word : 1;
        if (args->begin < args->end) {
            TRY(IN_CONTEXT(stream->context, launch_layout_copy, args, stream->vendor));
        }
    }
    return AGATE_SUCCESS;
}

/* A buffer that the data passes through, a part at a time. */
struct relay {
    void *buffer;
    size_t size;
    struct pointer pointer;
    agate_status_t (*step)(const struct transfer *transfer, agate_stream_t *stream);
};

static agate_status_t pass_through(const struct transfer *transfer, const struct relay *relay,
                                   agate_stream_t *stream)
{
    for (uint64_t at = transfer->begin; at < transfer->end; at += relay->size) {
        uint64_t end = min_size(at + relay->size, transfer->end);
        struct side middle = side_of_buffer(relay->buffer, at, &relay->pointer);
        TRY(relay->step(&(struct transfer){middle, transfer->src, at, end}, stream));
        TRY(relay->step(&(struct transfer){transfer->dst, middle, at, end}, stream));
    }
    return AGATE_SUCCESS;
}

static agate_status_t pass_through_scratch(const struct transfer *transfer, enum scratch_kind kind,
                                           agate_status_t (*step)(const struct transfer *,
                                                                  agate_stream_t *),
                                           agate_stream_t *stream)
{
    struct chunk *chunk;
    agate_status_t status = scratch_take(stream, kind, 1, &chunk);
    if (status != AGATE_SUCCESS) {
        return status == AGATE_ERR_NO_MEMORY ? walk_by_copies(transfer, stream) : status;
    }
    struct relay relay = {chunk->block.ptr, chunk->block.size, .step = step};
    status = pointer_classify(relay.buffer, &relay.pointer);
    if (status == AGATE_SUCCESS) {
        status = pass_through(transfer, &relay, stream);
    }
    return scratch_give(stream, chunk, status);
}

bool transfer_is_one_run(const struct transfer *transfer)
{
    return agate_kernel_locate(&transfer->dst.shape, transfer->begin).end >= transfer->end &&
           agate_kernel_locate(&transfer->src.shape, transfer->begin).end >= transfer->end;
}

static bool is_one_copy(const struct transfer *transfer)
{
    return !transfer->dst.mixed && !transfer->src.mixed && transfer_is_one_run(transfer);
}

agate_status_t transfer_copy_one_run(const struct transfer *transfer, agate_stream_t *stream)
{
    uint64_t at = transfer->begin;
    void *dst = (void *) (agate_kernel_locate(&transfer->dst.shape, at).origin + at);
    void *src = (void *) (agate_kernel_locate(&transfer->src.shape, at).origin + at);
    size_t size = transfer->end - at;
    return stream != NULL ? agate_copy_async(dst, src, size, stream) : agate_copy(dst, src, size);
}

/* Both sides are reachable from the stream. */
static agate_status_t run_on_device(const struct transfer *transfer, agate_stream_t *stream)
{
    if (transfer_is_one_run(transfer)) {
        return walk_by_copies(transfer, stream);
    }
    if (stream_has_kernels(stream)) {
        agate_layout_copy_args_t args;
        agate_status_t status = bind_tables(transfer, stream->context, &args);
        if (status != AGATE_ERR_NO_MEMORY) { /* copies need no table */
            return status == AGATE_SUCCESS ? launch(transfer, &args, stream) : status;
        }
    }
    if (side_is_contiguous(&transfer->dst) || side_is_contiguous(&transfer->src)) {
        return walk_by_2d_copies(transfer, stream);
    }
    return pass_through_scratch(transfer, SCRATCH_DEVICE, walk_by_2d_copies, stream);
}

static bool is_on_host(const struct transfer *transfer)
{
    return pointer_on_host(&transfer->dst.pointer) && pointer_on_host(&transfer->src.pointer);
}

/* One side is a pinned chunk, and the other is on the host or reachable. */
static agate_status_t step_with_pinned(const struct transfer *transfer, agate_stream_t *stream)
{
    if (!is_on_host(transfer)) {
        return run_on_device(transfer, stream);
    }
    TRY(stream_catch_up(stream));
    walk_on_host(transfer);
    return AGATE_SUCCESS;
}

static agate_status_t step_blocking(const struct transfer *transfer, agate_stream_t *stream)
{
    (void) stream;
    return run_blocking(transfer);
}

/* For sides that no one context reaches: each is served by its own. */
static agate_status_t pass_through_host(const struct transfer *transfer)
{
    struct relay relay = {.size = min_size(HOST_RELAY_SIZE, transfer->end - transfer->begin),
                          .pointer = PAGEABLE_POINTER,
                          .step = step_blocking};
    relay.buffer = malloc(relay.size);
    if (relay.buffer == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = pass_through(transfer, &relay, NULL);
    free(relay.buffer);
    return status;
}

static agate_status_t run_on_stream(const struct transfer *transfer, agate_stream_t *stream)
{
    const struct side *dst = &transfer->dst, *src = &transfer->src;
    bool dst_reached, src_reached;
    TRY(side_reachable(dst, transfer->begin, transfer->end, stream->context, &dst_reached));
    TRY(side_reachable(src, transfer->begin, transfer->end, stream->context, &src_reached));
    if (dst_reached && src_reached) {
        return run_on_device(transfer, stream);
    }
    if (is_on_host(transfer)) {
        return step_with_pinned(transfer, stream);
    }
    if ((dst_reached || pointer_on_host(&dst->pointer)) &&
        (src_reached || pointer_on_host(&src->pointer))) {
        return pass_through_scratch(transfer, SCRATCH_PINNED, step_with_pinned, stream);
    }
    TRY(stream_catch_up(stream));
    if ((dst->mixed && !dst_reached) || (src->mixed && !src_reached)) {
        return walk_by_copies(transfer, NULL);
    }
    return pass_through_host(transfer);
}

static agate_status_t run_blocking(const struct transfer *transfer)
{
    if (is_one_copy(transfer)) {
        return transfer_copy_one_run(transfer, NULL);
    }
    struct pointer operands[] = {transfer->dst.pointer, transfer->src.pointer};
    agate_stream_t *stream;
    TRY(blocking_begin(operands, COUNT_OF(operands), &stream));
    if (stream == NULL) {
        walk_on_host(transfer);
        return AGATE_SUCCESS;
    }
    return stream_finish(stream, run_on_stream(transfer, stream));
}

agate_status_t transfer_run(const struct transfer *transfer, agate_stream_t *stream)
{
    if (stream == NULL) {
        return run_blocking(transfer);
    }
    return is_one_copy(transfer) ? transfer_copy_one_run(transfer, stream)
                                 : run_on_stream(transfer, stream);
}
