/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy between a layout and its packed form, for the kernels that also wait and signal. It is far
 * shorter than agate_kernel_layout_copy(), and needs fewer registers. */
#ifndef AGATE_KERNEL_PACK_H
#define AGATE_KERNEL_PACK_H

#include <agate/kernels.h>

enum { AGATE_PACK_WORDS_PER_THREAD = 4 };

/* Bytes [begin, end) of the packed form, whose byte 0 would be at `packed`. */
typedef struct agate_kernel_pack {
    uint64_t packed, begin, end;
    uint32_t word_size; /* divides `packed`, `begin`, and the address and size of every block */
    uint32_t unpack;
} agate_kernel_pack_t;

/* For whole words that end below 2^31. */
AGATE_KERNEL_FUNCTION void agate_kernel_pack_words(const agate_kernel_layout_t *layout,
                                                   agate_kernel_pack_t pack, uint32_t thread,
                                                   uint32_t threads, uint32_t word)
{
    enum { COUNT = AGATE_PACK_WORDS_PER_THREAD };
    uint32_t step = threads * word, end = (uint32_t) pack.end;
    for (uint32_t first = (uint32_t) pack.begin + thread * word; first < end;
         first += COUNT * step) {
        uint32_t positions[COUNT];
        uint64_t strided[COUNT];
        agate_piece_t words[COUNT];
        AGATE_FOR_EACH (i, COUNT) {
            positions[i] = first + i * step < end ? first + i * step : first;
        }
        agate_kernel_addresses(layout, positions, COUNT, strided);
        AGATE_FOR_EACH (i, COUNT) {
            words[i] = agate_word_load(pack.unpack ? pack.packed + positions[i] : strided[i], word);
        }
        AGATE_FOR_EACH (i, COUNT) {
            if (first + i * step < end) {
                agate_word_store(pack.unpack ? strided[i] : pack.packed + positions[i], word,
                                 words[i]);
            }
        }
    }
}

/* For any whole words, one at a time. */
AGATE_KERNEL_FUNCTION void agate_kernel_pack_range(const agate_kernel_layout_t *layout,
                                                   agate_kernel_pack_t pack, uint64_t thread,
                                                   uint64_t threads)
{
    uint32_t word = pack.word_size;
    for (uint64_t at = pack.begin + thread * word; at < pack.end; at += threads * word) {
        uint64_t strided = agate_kernel_locate(layout, at).origin + at, packed = pack.packed + at;
        agate_word_store(pack.unpack ? strided : packed, word,
                         agate_word_load(pack.unpack ? packed : strided, word));
    }
}

/* As agate_kernel_copy_chunks(). */
AGATE_KERNEL_FUNCTION void agate_kernel_pack_chunks(const agate_kernel_layout_t *layout,
                                                    agate_kernel_pack_t pack, uint64_t thread,
                                                    uint32_t threads)
{
    for (uint64_t first;
         (first = pack.begin + thread / AGATE_KERNEL_LANES * AGATE_KERNEL_CHUNK) < pack.end;
         thread += threads) {
        uint64_t end = agate_kernel_min(first + AGATE_KERNEL_CHUNK, pack.end);
        for (uint64_t at = first, size; at < end; at += size) {
            agate_kernel_run_t run = agate_kernel_locate(layout, at);
            uint64_t strided = run.origin + at, packed = pack.packed + at;
            size = agate_kernel_min(run.end, end) - at;
            agate_kernel_copy_run(pack.unpack ? strided : packed, pack.unpack ? packed : strided,
                                  (uint32_t) size, (uint32_t) thread % AGATE_KERNEL_LANES);
        }
    }
}

/* `threads` is at most AGATE_KERNEL_MAX_THREADS. */
AGATE_KERNEL_FUNCTION void agate_kernel_pack(const agate_kernel_layout_t *layout,
                                             agate_kernel_pack_t pack, uint32_t thread,
                                             uint32_t threads)
{
    if (pack.word_size < 4 && agate_kernel_has_long_blocks(layout)) {
        agate_kernel_pack_chunks(layout, pack, thread, threads);
        return;
    }
    agate_kernel_pack_t rest = pack;
    rest.begin = pack.end &= ~(uint64_t) (pack.word_size - 1);
    rest.word_size = 1;

    /* Constants, so that each case is compiled on its own. */
    switch (pack.end <= INT32_MAX ? pack.word_size : 0) {
    case 16:
        agate_kernel_pack_words(layout, pack, thread, threads, 16);
        break;
    case 8:
        agate_kernel_pack_words(layout, pack, thread, threads, 8);
        break;
    case 4:
        agate_kernel_pack_words(layout, pack, thread, threads, 4);
        break;
    case 2:
        agate_kernel_pack_words(layout, pack, thread, threads, 2);
        break;
    case 1:
        agate_kernel_pack_words(layout, pack, thread, threads, 1);
        break;
    default:
        agate_kernel_pack_range(layout, pack, thread, threads);
    }
    agate_kernel_pack_range(layout, rest, thread, threads);
}

#endif
