/* SPDX-License-Identifier: BSD-3-Clause */
/* A buffer argument: which bytes it names, and which memory they are in. */
#ifndef AGATE_MPI_MEM_BUFFER_H
#define AGATE_MPI_MEM_BUFFER_H

#include "mem/datatype.h"
#include "mem/region.h"

/* Where work on some memory runs. */
struct context {
    agate_device_t *device; /* NULL for host memory */
    const void *anchor;     /* a byte of the device memory, by which libagate finds the context */
    uint64_t id;
    uint64_t allocation_id; /* of that memory, or 0 */
};

static inline bool contexts_match(const struct context *a, const struct context *b)
{
    return a->device == b->device && a->id == b->id;
}

struct buffer {
    /* As the program gave it. `type` is NULL if there is no data, or no valid description of it,
     * and lasts only for the call. */
    const void *address;
    MPI_Count count;
    struct datatype *type;

    /* From buffer_locate(): the first device allocation that it touches. */
    struct context context;
    const char *allocation_end;

    agate_memory_origin_t origin;
    bool is_managed;

    /* From buffer_describe(). */
    bool is_uniform; /* it is all device memory of `context` */
    struct region region;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->type ? (size_t) buffer->count * (size_t) buffer->type->size : 0;
}

/* A copy engine does not take strided or managed memory alone. */
static inline bool buffer_needs_kernel(const struct buffer *buffer)
{
    return buffer->region.layout || buffer->is_managed;
}

/* Whether another process can map it once and keep the mapping. Memory from a stream-ordered pool
 * would be mapped anew each time. */
static inline bool buffer_is_worth_mapping(const struct buffer *buffer)
{
    return buffer->is_uniform && !buffer->region.layout && !buffer->is_managed &&
           buffer->origin != AGATE_ORIGIN_POOL;
}

/* Finds out where the elements are. `type` must be set, and `context` zero. */
agate_status_t buffer_locate(struct buffer *buffer);

/* Makes the region, which the caller releases. The type must have a layout. */
agate_status_t buffer_describe(struct buffer *buffer);

/* The region of `count` elements at any address. */
agate_status_t region_init(struct region *region, const void *address, MPI_Count count,
                           const struct datatype *type);

/* Whether a region that was on a device still is: the program may have freed it. */
bool region_is_on_device(const struct region *region);

#endif
