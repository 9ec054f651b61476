/* SPDX-License-Identifier: BSD-3-Clause */
/* A destroyed context's handle dangles, so it may not even be asked for its id. But its allocations
 * go with it, any address may be queried, and no buffer id is used twice. So an allocation is a
 * witness that its context lives. */
#ifndef CUDA_WITNESS_H
#define CUDA_WITNESS_H

#include "driver.h"

#include <sys/queue.h>

struct witness {
    CUcontext context;
    int ordinal;
    void *ptr;
    unsigned long long buffer_id;
    LIST_ENTRY(witness) link;
};

/* Allocates a pinned byte in a context that is not primary. witness_destroy() needs that context
 * current, unless it has gone. */
agate_status_t witness_create(CUcontext context, int ordinal, struct witness *witness);
void witness_destroy(struct witness *witness, bool context_lives);

/* CUDA_ERROR_CONTEXT_IS_DESTROYED if the allocation has gone. */
CUresult witness_check(const struct witness *witness);

/* Remembers the latest allocation of the application's whose context may not be primary. */
void witness_note(const agate_vendor_pointer_t *allocation);

/* A context on this device that is seen to live, or NULL. */
agate_status_t witness_find_context(int ordinal, CUcontext *context);

#endif
