/* SPDX-License-Identifier: BSD-3-Clause */
/* The bodies of the kernels in <agate/kernel_args.h>, in C that a GPU compiler also takes. A
 * component's kernel is one line that passes its thread's number. The threads share nothing, so
 * any number of them may run in any order. Compile without fused multiply-add. */
#ifndef AGATE_KERNELS_H
#define AGATE_KERNELS_H

#include <agate/kernel_access.h>
#include <agate/kernel_args.h>
#include <agate/kernel_ops.h>

enum { AGATE_KERNEL_MAX_WORDS = 4 };

/* Bytes [begin, end) of a packed form are contiguous in memory, and byte 0 would be at `origin`. */
typedef struct agate_kernel_run {
    uint64_t begin, end, origin;
} agate_kernel_run_t;

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Divides `*value`, and returns the remainder. `narrow` promises a value below 2^32 - 1, which a
 * GPU divides several times faster. */
AGATE_KERNEL_FUNCTION uint64_t agate_kernel_divide(uint64_t *value, uint64_t divisor, bool narrow)
{
    if (narrow) {
        uint32_t dividend = (uint32_t) *value,
                 by = (uint32_t) agate_kernel_min(divisor, UINT32_MAX);
        *value = dividend / by;
        return dividend % by;
    }
    uint64_t remainder = *value % divisor;
    *value /= divisor;
    return remainder;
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

#define AGATE_FOR_EACH(i, count)                                                                   \
    AGATE_KERNEL_UNROLL                                                                            \
    for (uint32_t i = 0; (i) < (count); (i)++)

/* The runs that hold these bytes of the packed form. The bytes take each step together, so that a
 * GPU branches and prepares a division once for all of them. */
AGATE_KERNEL_FUNCTION void agate_kernel_locate_all(const agate_kernel_layout_t *layout,
                                                   const uint64_t *positions, uint32_t count,
                                                   bool narrow, agate_kernel_run_t *runs)
{
    uint64_t elements[AGATE_KERNEL_MAX_WORDS];
    AGATE_FOR_EACH (i, count) {
        agate_kernel_run_t whole = {0, layout->element_size, layout->base};
        runs[i] = whole;
        elements[i] = positions[i];
    }
    if (layout->rank > 0) {
        AGATE_FOR_EACH (i, count) {
            runs[i].begin =
                positions[i] - agate_kernel_divide(&elements[i], layout->element_size, narrow);
            runs[i].end += runs[i].begin;
            runs[i].origin -= runs[i].begin;
        }
    }
    AGATE_FOR_EACH (loop, AGATE_KERNEL_MAX_RANK) {
        if (loop + 1 >= layout->rank) {
            AGATE_FOR_EACH (i, count) {
                runs[i].origin += loop < layout->rank ? elements[i] * layout->stride[loop] : 0;
            }
            break;
        }
        AGATE_FOR_EACH (i, count) {
            runs[i].origin += agate_kernel_divide(&elements[i], layout->count[loop], narrow) *
                              layout->stride[loop];
        }
    }
    if (layout->blocks != 0) {
        AGATE_FOR_EACH (i, count) {
            agate_kernel_run_t block =
                agate_kernel_find_block(layout, positions[i] - runs[i].begin);
            runs[i].end = runs[i].begin + block.end;
            runs[i].begin += block.begin;
            runs[i].origin += block.origin;
        }
    }
}

AGATE_KERNEL_FUNCTION agate_kernel_run_t agate_kernel_locate(const agate_kernel_layout_t *layout,
                                                             uint64_t position)
{
    agate_kernel_run_t run;
    agate_kernel_locate_all(layout, &position, 1, position < UINT32_MAX, &run);
    return run;
}

/* Each thread loads `count` words before it stores any, to keep enough of them in flight. */
AGATE_KERNEL_FUNCTION void agate_kernel_copy_words(const agate_layout_copy_args_t *args,
                                                   uint64_t thread, uint64_t threads, uint32_t size,
                                                   uint32_t count, bool narrow)
{
    uint64_t step = threads * size;
    for (uint64_t first = args->begin + thread * size; first < args->end; first += count * step) {
        uint64_t positions[AGATE_KERNEL_MAX_WORDS];
        agate_kernel_run_t runs[AGATE_KERNEL_MAX_WORDS];
        agate_piece_t words[AGATE_KERNEL_MAX_WORDS];
        AGATE_FOR_EACH (i, count) {
            uint64_t position = agate_kernel_min(first + i * step, args->end - size);
            positions[i] = narrow ? (uint32_t) position : position;
        }
        agate_kernel_locate_all(&args->src, positions, count, narrow, runs);
        AGATE_FOR_EACH (i, count) {
            words[i] = agate_word_load(runs[i].origin + positions[i], size);
        }
        agate_kernel_locate_all(&args->dst, positions, count, narrow, runs);
        AGATE_FOR_EACH (i, count) {
            if (first + i * step < args->end) {
                agate_word_store(runs[i].origin + positions[i], size, words[i]);
            }
        }
    }
}

#undef AGATE_FOR_EACH

AGATE_KERNEL_FUNCTION void agate_kernel_layout_copy(const agate_layout_copy_args_t *args,
                                                    uint64_t thread, uint64_t threads)
{
    /* Constants, so that each case is compiled on its own. */
    switch (args->end < UINT32_MAX ? args->word_size : 0) {
    case 16:
        agate_kernel_copy_words(args, thread, threads, 16, 2, true);
        break;
    case 8:
        agate_kernel_copy_words(args, thread, threads, 8, AGATE_KERNEL_MAX_WORDS, true);
        break;
    case 4:
        agate_kernel_copy_words(args, thread, threads, 4, AGATE_KERNEL_MAX_WORDS, true);
        break;
    case 2:
        agate_kernel_copy_words(args, thread, threads, 2, AGATE_KERNEL_MAX_WORDS, true);
        break;
    case 1:
        agate_kernel_copy_words(args, thread, threads, 1, AGATE_KERNEL_MAX_WORDS, true);
        break;
    default:
        agate_kernel_copy_words(args, thread, threads, args->word_size, 1, false);
    }
}

/* The number of threads at which each of them goes round its loop once. */
AGATE_KERNEL_FUNCTION uint64_t
agate_kernel_layout_copy_threads(const agate_layout_copy_args_t *args)
{
    uint64_t words = (args->end - args->begin) / args->word_size;
    return (words - 1) / (args->word_size == 16 ? 2 : AGATE_KERNEL_MAX_WORDS) + 1;
}

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_reduce_threads(const agate_reduce_args_t *args)
{
    return (args->size - 1) / AGATE_PIECE_SIZE + 1;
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
