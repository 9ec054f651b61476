/* SPDX-License-Identifier: BSD-3-Clause */
/* The copy in a handoff's kernel. Unlike the bodies in <agate/kernels.h>, it leaves something to
 * the component: waiting and signalling need the vendor's own fences. */
#ifndef AGATE_KERNEL_HANDOFF_H
#define AGATE_KERNEL_HANDOFF_H

#include <agate/kernels.h>

enum { AGATE_HANDOFF_WORDS_PER_THREAD = 4 };

/* The first `size` bytes, which are whole words and fewer than 2^31. */
AGATE_KERNEL_FUNCTION void agate_kernel_handoff_words(const agate_kernel_handoff_t *item,
                                                      uint32_t size, uint32_t thread,
                                                      uint32_t threads, uint32_t word)
{
    enum { COUNT = AGATE_HANDOFF_WORDS_PER_THREAD };
    uint32_t step = threads * word;
    for (uint32_t first = thread * word; first < size; first += COUNT * step) {
        uint32_t positions[COUNT];
        uint64_t strided[COUNT];
        agate_piece_t words[COUNT];
        AGATE_KERNEL_UNROLL
        for (uint32_t i = 0; i < COUNT; i++) {
            positions[i] = first + i * step < size ? first + i * step : first;
        }
        agate_kernel_addresses(&item->layout, positions, COUNT, strided);
        AGATE_KERNEL_UNROLL
        for (uint32_t i = 0; i < COUNT; i++) {
            words[i] =
                agate_word_load(item->unpack ? item->packed + positions[i] : strided[i], word);
        }
        AGATE_KERNEL_UNROLL
        for (uint32_t i = 0; i < COUNT; i++) {
            if (first + i * step < size) {
                agate_word_store(item->unpack ? strided[i] : item->packed + positions[i], word,
                                 words[i]);
            }
        }
    }
}

/* Any other bytes [begin, end), a word at a time. */
AGATE_KERNEL_FUNCTION void agate_kernel_handoff_range(const agate_kernel_handoff_t *item,
                                                      uint64_t begin, uint64_t end, uint64_t thread,
                                                      uint64_t threads, uint32_t word)
{
    for (uint64_t at = begin + thread * word; at < end; at += threads * word) {
        uint64_t strided = agate_kernel_locate(&item->layout, at).origin + at;
        uint64_t packed = item->packed + at;
        agate_word_store(item->unpack ? strided : packed, word,
                         agate_word_load(item->unpack ? packed : strided, word));
    }
}

/* The number of threads at which each of them goes round its loop once. */
AGATE_KERNEL_FUNCTION uint64_t agate_kernel_handoff_threads(const agate_kernel_handoff_t *item)
{
    uint64_t share = (uint64_t) item->word_size * AGATE_HANDOFF_WORDS_PER_THREAD;
    return item->size > 0 ? (item->size - 1) / share + 1 : 1;
}

/* Copies the item's first `size` bytes. `threads` is at most AGATE_KERNEL_MAX_THREADS. */
AGATE_KERNEL_FUNCTION void agate_kernel_handoff_copy(const agate_kernel_handoff_t *item,
                                                     uint64_t size, uint32_t thread,
                                                     uint32_t threads)
{
    uint64_t whole = size & ~(uint64_t) (item->word_size - 1);
    /* Constants, so that each case is compiled on its own. */
    switch (whole <= INT32_MAX ? item->word_size : 0) {
    case 16:
        agate_kernel_handoff_words(item, (uint32_t) whole, thread, threads, 16);
        break;
    case 8:
        agate_kernel_handoff_words(item, (uint32_t) whole, thread, threads, 8);
        break;
    case 4:
        agate_kernel_handoff_words(item, (uint32_t) whole, thread, threads, 4);
        break;
    default:
        agate_kernel_handoff_range(item, 0, whole, thread, threads, item->word_size);
    }
    agate_kernel_handoff_range(item, whole, size, thread, threads, 1);
}

#endif
