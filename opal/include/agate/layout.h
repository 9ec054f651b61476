/* SPDX-License-Identifier: BSD-3-Clause */
/* Strided data. Include <agate/agate.h>.
 *
 * A layout is an ordered sequence of bytes, each at an offset (perhaps negative) from a base
 * address. Its packed form is those bytes back to back. Layouts are immutable; one that is built
 * from others does not need them to stay. */
#ifndef AGATE_LAYOUT_H
#define AGATE_LAYOUT_H

#include <agate/base.h>
#include <agate/memory.h>

typedef struct agate_layout agate_layout_t;

typedef struct agate_block {
    ptrdiff_t offset;
    size_t size;
} agate_block_t;

typedef struct agate_layout_part {
    ptrdiff_t offset;
    const agate_layout_t *layout;
} agate_layout_part_t;

typedef struct agate_layout_info {
    size_t struct_size;
    size_t size;     /* of the packed form */
    ptrdiff_t lower; /* every byte lies in [base + lower, base + upper) */
    ptrdiff_t upper;
    bool contiguous; /* the packed form is that range as it stands */

    /* 0, unless it is rows of `width` bytes that begin a greater `pitch` apart, from `lower` on. */
    size_t width, pitch;
} agate_layout_info_t;

/* The constructors, agate_layout_get_info() and agate_layout_destroy() need no agate_init(), and
 * work in a forked child. Each constructor pairs with one agate_layout_destroy(). They refuse sizes
 * and offsets that overflow, and a layout whose irregular part has more than
 * AGATE_LAYOUT_MAX_BLOCKS blocks. An empty block or part may have any offset. */
#define AGATE_LAYOUT_MAX_BLOCKS ((size_t) 1 << 28)

AGATE_API agate_status_t agate_layout_contiguous(size_t size, agate_layout_t **layout);

/* The blocks, in the order given. */
AGATE_API agate_status_t agate_layout_blocks(const agate_block_t *blocks, size_t count,
                                             agate_layout_t **layout);

/* `count` copies of `inner`, `stride` bytes apart. Takes constant time up to six levels deep. */
AGATE_API agate_status_t agate_layout_repeat(const agate_layout_t *inner, size_t count,
                                             ptrdiff_t stride, agate_layout_t **layout);

/* The parts, each moved by its offset, in the order given. Takes constant time for one part. */
AGATE_API agate_status_t agate_layout_concat(const agate_layout_part_t *parts, size_t count,
                                             agate_layout_t **layout);

AGATE_API agate_status_t agate_layout_get_info(const agate_layout_t *layout,
                                               agate_layout_info_t *info);

/* Lists the blocks that hold `*size` bytes of the packed form from `offset` on, but no more than
 * `*count` of them, and sets both to what it has listed. With no `blocks` it only counts. Blocks
 * that touch may be listed as one. It needs no agate_init(). */
AGATE_API agate_status_t agate_layout_get_blocks(const agate_layout_t *layout, size_t offset,
                                                 size_t *size, agate_block_t *blocks,
                                                 size_t *count);

/* Work already queued with the layout still completes. The devices' copies of irregular blocks are
 * freed in bulk, which waits for their contexts, whenever 4096 or 64 MiB of them have collected.
 * NULL is ignored. */
AGATE_API agate_status_t agate_layout_destroy(agate_layout_t *layout);

/* These move bytes [offset, offset + size) of the packed form, and are ordered, and fail, as the
 * copies in <agate/copy.h>. `packed` points at byte `offset`, not at byte 0. Gaps are never
 * written. The bytes written must overlap neither each other nor the bytes read. The blocks may lie
 * in different device allocations, even ones that touch. With absolute addresses as offsets the
 * base is NULL, and they may lie in memory of different kinds too.
 *
 * Without kernels, an innermost loop with a positive stride takes a 2D copy for each block that it
 * repeats, in each round of the outer loops. Anything else takes a copy for each block. */
AGATE_API agate_status_t agate_pack(void *packed, const void *base, const agate_layout_t *layout,
                                    size_t offset, size_t size);
AGATE_API agate_status_t agate_pack_async(void *packed, const void *base,
                                          const agate_layout_t *layout, size_t offset, size_t size,
                                          agate_stream_t *stream);

AGATE_API agate_status_t agate_unpack(void *base, const agate_layout_t *layout, const void *packed,
                                      size_t offset, size_t size);
AGATE_API agate_status_t agate_unpack_async(void *base, const agate_layout_t *layout,
                                            const void *packed, size_t offset, size_t size,
                                            agate_stream_t *stream);

AGATE_API agate_status_t agate_layout_copy(void *dst, const agate_layout_t *dst_layout,
                                           const void *src, const agate_layout_t *src_layout,
                                           size_t offset, size_t size);
AGATE_API agate_status_t agate_layout_copy_async(void *dst, const agate_layout_t *dst_layout,
                                                 const void *src, const agate_layout_t *src_layout,
                                                 size_t offset, size_t size,
                                                 agate_stream_t *stream);

/* The CPU's copy between two ranges of host memory. It calls no driver and follows no stream. An
 * end without a layout is the packed bytes, and points at byte `offset`. */
AGATE_API agate_status_t agate_layout_copy_host(void *dst, const agate_layout_t *dst_layout,
                                                const void *src, const agate_layout_t *src_layout,
                                                size_t offset, size_t size);

/* Does now what the layout's first use in the stream's context would: loads the kernels, and
 * uploads its irregular blocks. Work on memory that the context reaches is then only queued, if the
 * device has kernels. Layouts built from it by agate_layout_repeat() up to six deep are prepared
 * too. */
AGATE_API agate_status_t agate_layout_prepare(const agate_layout_t *layout, agate_stream_t *stream);

/* agate_pointer_query() for strided data: describes an allocation of device or managed memory that
 * holds some of it. Without one it is pinned if one pinned range holds it all, else pageable. */
AGATE_API agate_status_t agate_layout_query(const void *base, const agate_layout_t *layout,
                                            agate_pointer_info_t *info);

#endif
