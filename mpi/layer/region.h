/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes that a buffer argument names, and which kind of memory they are in. */
#ifndef AGATE_MPI_REGION_H
#define AGATE_MPI_REGION_H

#include "datatype/datatype.h"

struct region {
    char *base;
    agate_layout_t *layout; /* the region's own; NULL if the bytes are one block, at `base` */
    size_t size; /* 0 for a window of the layer's own, which holds only the range that is copied */
};

/* A part of a region's packed form. */
struct range {
    size_t offset;
    size_t size;
};

static inline void range_limit(struct range *range, size_t at_most)
{
    range->size = range->size < at_most ? range->size : at_most;
}

/* In integers, because MPI_BOTTOM is a null pointer. */
static inline char *address_plus(const void *address, MPI_Count bytes)
{
    return (char *) ((uintptr_t) address + (uintptr_t) bytes);
}

static inline bool is_on_device(const agate_pointer_info_t *info)
{
    /* Memory that is located on the host may be open to a device alone. The CPU can reach managed
     * memory, but by page faults, and a network card may not. */
    return !info->host_accessible || info->kind == AGATE_MEMORY_MANAGED;
}

/* Sets `device` to the owner of the elements, or to NULL if they are all in host memory. */
agate_status_t region_locate(const void *address, MPI_Count count, const struct datatype *type,
                             agate_device_t **device);

/* `type` must have a layout. */
agate_status_t region_init(struct region *region, const void *address, MPI_Count count,
                           const struct datatype *type);
void region_release(struct region *region);

/* Copies a range of the packed form between two regions. Complete on return. */
agate_status_t region_copy(const struct region *to, const struct region *from, struct range range);

/* Queues the copy of the packed form's first `size` bytes. */
agate_status_t region_copy_async(const struct region *to, const struct region *from, size_t size,
                                 agate_stream_t *stream);

#endif
