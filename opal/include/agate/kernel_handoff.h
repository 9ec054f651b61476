/* SPDX-License-Identifier: BSD-3-Clause */
/* The copy in a handoff's kernel. Unlike the bodies in <agate/kernels.h>, it leaves something to
 * the component: waiting and signalling need the vendor's own fences. */
#ifndef AGATE_KERNEL_HANDOFF_H
#define AGATE_KERNEL_HANDOFF_H

#include <agate/kernel_pack.h>

/* The number of threads at which each of them goes round its loop once. */
AGATE_KERNEL_FUNCTION uint64_t agate_kernel_handoff_threads(const agate_kernel_handoff_t *item)
{
    uint64_t share = (uint64_t) item->word_size * AGATE_PACK_WORDS_PER_THREAD;
    return item->size > 0 ? (item->size - 1) / share + 1 : 1;
}

/* Copies the item's first `size` bytes. `threads` is at most AGATE_KERNEL_MAX_THREADS. */
AGATE_KERNEL_FUNCTION void agate_kernel_handoff_copy(const agate_kernel_handoff_t *item,
                                                     uint64_t size, uint32_t thread,
                                                     uint32_t threads)
{
    agate_kernel_pack_t pack = {item->packed, 0, size, item->word_size, item->unpack};
    agate_kernel_pack(&item->layout, pack, thread, threads);
}

#endif
