/* SPDX-License-Identifier: BSD-3-Clause */
/* How the pool gets and frees each kind of memory. */
#ifndef AGATE_MPI_MEM_SLAB_MEMORY_H
#define AGATE_MPI_MEM_SLAB_MEMORY_H

#include "mem/segment.h"

#include <agate/agate.h>

struct slab_memory {
    char *base;
    size_t size;
    enum { SLAB_PAGEABLE, SLAB_PINNED, SLAB_DEVICE, SLAB_VIEW, SLAB_EXTENT } source;
    agate_device_t *device; /* NULL if it serves any */
    bool is_durable;
    uint64_t allocation_id;
    struct extent extent;
};

bool slab_memory_pageable(struct slab_memory *memory, size_t size);
bool slab_memory_pinned(struct slab_memory *memory, agate_device_t *device, size_t size);

/* Memory that other processes can map. */
bool slab_memory_device(struct slab_memory *memory, agate_device_t *device, size_t size,
                        bool prefers_durable);

/* Zeroes a part of device memory. */
bool slab_memory_clear(const struct slab_memory *memory, size_t offset, size_t size);

/* In the node's segment. Peers keep what `is_lasting` mapped, so that is never freed. */
bool slab_memory_shared(struct slab_memory *memory, size_t size, bool is_lasting,
                        enum segment_need need);

/* False once a reset of the device has taken or unpinned it. */
bool slab_memory_is_valid(const struct slab_memory *memory);

/* Returns false, and frees nothing, if it would have to wait for the device and may not. */
bool slab_memory_free(struct slab_memory *memory, bool may_wait);

#endif
