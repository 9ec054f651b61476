/* SPDX-License-Identifier: BSD-3-Clause */
/* A green context is its device's primary context with fewer multiprocessors and a default stream
 * of its own. Memory and modules are the primary's. Its streams go with it, and nothing tells when
 * that happens, so we make nothing in one and treat it as the primary.
 *
 * Entering the primary context leaves such a green one current, so that CU_STREAM_LEGACY means what
 * it does to the caller. */
#ifndef CUDA_GREEN_H
#define CUDA_GREEN_H

#include "ops.h"

/* For a default stream, the question is about the current context. */
CUresult green_owns_stream(CUstream stream, bool *is_green);

/* Whether the current context, which is not NULL, is a live green one of this device. */
agate_status_t green_is_current(int ordinal, bool *is_green);

/* Until one has been current, no operation needs to look for one. */
extern atomic_bool green_seen;

/* These are for a context that has been entered. */

agate_status_t green_stands_in_for(const agate_vendor_context_t *context, bool *is_green);
agate_status_t green_push_primary(const agate_vendor_context_t *context, uintptr_t *pushed);
void green_pop_primary(const uintptr_t *pushed);

/* Makes the context itself current to the end of the block, for what must outlast a green one. */
#define OUTSIDE_GREEN(context)                                                                     \
    __attribute__((cleanup(green_pop_primary))) uintptr_t pushed_ = false;                         \
    TRY(green_push_primary(context, &pushed_))

agate_status_t green_order_stream(const agate_vendor_context_t *context, CUstream stream);

/* Before work is queued. A blocking stream follows only the primary context's default stream, so
 * this has it wait for that of the current green context too. */
static inline agate_status_t green_follow_default(const agate_vendor_context_t *context,
                                                  agate_vendor_stream_t stream)
{
    return green_seen ? green_order_stream(context, stream_of(stream)) : AGATE_SUCCESS;
}

#endif
