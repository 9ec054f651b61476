/* SPDX-License-Identifier: BSD-3-Clause */
/* The bodies of the kernels in <agate/kernel_args.h>, in C that a GPU compiler also takes. A
 * component's kernel is one line that passes its thread's number. The threads share nothing, so
 * any number of them may run in any order. Compile without fused multiply-add. */
#ifndef AGATE_KERNELS_H
#define AGATE_KERNELS_H

#include <agate/kernel_access.h>
#include <agate/kernel_args.h>
#include <agate/kernel_ops.h>

/* Bytes [begin, end) of a packed form are contiguous in memory, and byte 0 would be at `origin`. */
typedef struct agate_kernel_run {
    uint64_t begin, end, origin;
} agate_kernel_run_t;

/* Divides `*value`, and returns the remainder. GPUs do 64-bit division in software. */
AGATE_KERNEL_FUNCTION uint64_t agate_kernel_divide(uint64_t *value, uint64_t divisor)
{
    uint64_t dividend = *value;
    if (dividend < divisor) {
        *value = 0;
    } else if (dividend >> 32 == 0) {
        *value = (uint32_t) dividend / (uint32_t) divisor;
    } else {
        *value = dividend / divisor;
    }
    return dividend - *value * divisor;
}

AGATE_KERNEL_FUNCTION agate_kernel_run_t
agate_kernel_find_block(const agate_kernel_layout_t *layout, uint64_t position)
{
    const uint32_t *guide = (const uint32_t *) AGATE_KERNEL_ADDRESS(
        layout->guide + (position >> layout->guide_shift) * sizeof(uint32_t), 2 * sizeof(uint32_t));
    uint32_t low = guide[0], high = guide[1];
    const agate_kernel_block_t *blocks = (const agate_kernel_block_t *) AGATE_KERNEL_ADDRESS(
        layout->blocks, (high + UINT64_C(2)) * sizeof(agate_kernel_block_t));
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (blocks[middle].position <= position) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    agate_kernel_run_t run = {blocks[low].position, blocks[low + 1].position,
                              (uint64_t) blocks[low].offset - blocks[low].position};
    return run;
}

/* The run that holds byte `position` of the packed form. */
AGATE_KERNEL_FUNCTION agate_kernel_run_t agate_kernel_locate(const agate_kernel_layout_t *layout,
                                                             uint64_t position)
{
    uint64_t element = position;
    uint64_t within = agate_kernel_divide(&element, layout->element_size);
    agate_kernel_run_t run = {0, layout->element_size, 0};
    if (layout->blocks != 0) {
        run = agate_kernel_find_block(layout, within);
    }
    run.begin += position - within;
    run.end += position - within;
    run.origin += layout->base - (position - within);
    AGATE_KERNEL_UNROLL
    for (uint32_t loop = 0; loop < AGATE_KERNEL_MAX_RANK; loop++) {
        if (loop >= layout->rank) {
            break;
        }
        run.origin +=
            agate_kernel_divide(&element, layout->count[loop]) * (uint64_t) layout->stride[loop];
    }
    return run;
}

/* How many threads can be kept busy on `size` bytes. */
AGATE_KERNEL_FUNCTION uint64_t agate_kernel_piece_count(uint64_t size)
{
    return (size + AGATE_PIECE_SIZE - 1) / AGATE_PIECE_SIZE;
}

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

AGATE_KERNEL_FUNCTION void agate_kernel_layout_copy(const agate_layout_copy_args_t *args,
                                                    uint64_t thread, uint64_t threads)
{
    /* Pieces are aligned in the packed form, as blocks are most likely to be. */
    uint64_t first = args->begin - args->begin % AGATE_PIECE_SIZE;
    for (uint64_t piece = first + thread * AGATE_PIECE_SIZE; piece < args->end;
         piece += threads * AGATE_PIECE_SIZE) {
        uint64_t at = piece < args->begin ? args->begin : piece;
        uint64_t end = agate_kernel_min(piece + AGATE_PIECE_SIZE, args->end);
        while (at < end) {
            agate_kernel_run_t dst = agate_kernel_locate(&args->dst, at);
            agate_kernel_run_t src = agate_kernel_locate(&args->src, at);
            uint32_t size =
                (uint32_t) (agate_kernel_min(agate_kernel_min(dst.end, src.end), end) - at);
            agate_piece_store(dst.origin + at, size, agate_piece_load(src.origin + at, size));
            at += size;
        }
    }
}

/* One of the `threads` that work on item `index`. */
AGATE_KERNEL_FUNCTION void agate_kernel_batch_copy(const agate_batch_copy_args_t *args,
                                                   uint64_t index, uint64_t thread,
                                                   uint64_t threads)
{
    agate_kernel_copy_t item = *(const agate_kernel_copy_t *) AGATE_KERNEL_ADDRESS(
        args->items + index * sizeof(agate_kernel_copy_t), sizeof(agate_kernel_copy_t));
    for (uint64_t at = thread * AGATE_PIECE_SIZE; at < item.size;
         at += threads * AGATE_PIECE_SIZE) {
        uint32_t size = (uint32_t) agate_kernel_min(AGATE_PIECE_SIZE, item.size - at);
        agate_piece_store(item.dst + at, size, agate_piece_load(item.src + at, size));
    }
}

AGATE_KERNEL_FUNCTION void agate_kernel_reduce(const agate_reduce_args_t *args, uint64_t thread,
                                               uint64_t threads)
{
    for (uint64_t at = thread * AGATE_PIECE_SIZE; at < args->size;
         at += threads * AGATE_PIECE_SIZE) {
        uint32_t size = (uint32_t) agate_kernel_min(AGATE_PIECE_SIZE, args->size - at);
        agate_piece_t a = agate_piece_load(args->a + at, size);
        agate_piece_t b = agate_piece_load(args->b + at, size);
        agate_piece_store(args->dst + at, size, agate_piece_reduce(a, b, args->type, args->op));
    }
}

#endif
