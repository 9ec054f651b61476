/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that move strided data: checking their two ends, and finding what memory they are. */
#include "accelerator/pin_lock.h"
#include "datatype/table_cache.h"
#include "datatype/transfer.h"
#include "util/base.h"
#include "util/state.h"

/* An address as the caller gave it: the base of a layout, or without one the packed bytes. */
struct end {
    const void *ptr;
    const agate_layout_t *layout;
};

static agate_status_t check_end(struct end end, size_t offset, size_t size)
{
    const agate_layout_t *layout = end.layout;
    if (layout == NULL) {
        const void *packed = end.ptr;
        if (size > 0) {
            REQUIRE_RANGE(packed, size);
        }
    } else if (offset > layout->size || size > layout->size - offset) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "%zu bytes from offset %zu pass the end of a layout of %zu bytes", size, offset,
                    layout->size);
    } else if (size > 0 && (uintptr_t) end.ptr + (uintptr_t) layout->lower + 4096 < 8192) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "at the base %p the layout's lowest byte, at offset %lld, has no valid address",
                    end.ptr, (long long) layout->lower);
    }
    return AGATE_SUCCESS;
}

static agate_status_t classify_end(struct end end, const struct transfer *transfer,
                                   struct side *side)
{
    return end.layout != NULL
               ? side_of_layout(end.ptr, end.layout, transfer->begin, transfer->end, side)
               : side_of_packed(end.ptr, transfer->begin, transfer->end, side);
}

static struct side unclassified(struct end end, size_t offset)
{
    struct side side = side_of_buffer(end.ptr, offset, &PAGEABLE_POINTER);
    if (end.layout != NULL) {
        side.shape = end.layout->shape;
        side.shape.base += (uintptr_t) end.ptr;
    }
    return side;
}

static agate_status_t classify_and_run(struct end dst, struct end src, struct transfer *transfer,
                                       agate_stream_t *stream)
{
    TRY(classify_end(dst, transfer, &transfer->dst));
    TRY(classify_end(src, transfer, &transfer->src));
    return transfer_run(transfer, stream);
}

/* Without a stream, blocking. */
static agate_status_t run(struct end dst, struct end src, size_t offset, size_t size,
                          agate_stream_t *stream)
{
    TRY(check_end(dst, offset, size));
    TRY(check_end(src, offset, size));
    if (size == 0) {
        return AGATE_SUCCESS;
    }
    struct transfer transfer = {unclassified(dst, offset), unclassified(src, offset), offset,
                                offset + size};
    /* Even one run may be several allocations that touch. A copy refuses to leave a device's, but
     * with absolute addresses it might begin in pageable memory, whose end it does not know. */
    if (dst.ptr != NULL && src.ptr != NULL && transfer_is_one_run(&transfer)) {
        agate_status_t status = transfer_copy_one_run(&transfer, stream);
        if (status != AGATE_ERR_INVALID_ARGUMENT) {
            return status;
        }
    }
    pinned_begin_use();
    agate_status_t status = classify_and_run(dst, src, &transfer, stream);
    pinned_end_use();
    return status;
}

agate_status_t agate_pack(void *packed, const void *base, const agate_layout_t *layout,
                          size_t offset, size_t size)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    return run((struct end){packed, NULL}, (struct end){base, layout}, offset, size, NULL);
}

agate_status_t agate_pack_async(void *packed, const void *base, const agate_layout_t *layout,
                                size_t offset, size_t size, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    REQUIRE_STREAM(stream);
    return run((struct end){packed, NULL}, (struct end){base, layout}, offset, size, stream);
}

agate_status_t agate_unpack(void *base, const agate_layout_t *layout, const void *packed,
                            size_t offset, size_t size)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    return run((struct end){base, layout}, (struct end){packed, NULL}, offset, size, NULL);
}

agate_status_t agate_unpack_async(void *base, const agate_layout_t *layout, const void *packed,
                                  size_t offset, size_t size, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    REQUIRE_STREAM(stream);
    return run((struct end){base, layout}, (struct end){packed, NULL}, offset, size, stream);
}

agate_status_t agate_layout_copy(void *dst, const agate_layout_t *dst_layout, const void *src,
                                 const agate_layout_t *src_layout, size_t offset, size_t size)
{
    REQUIRE_INIT();
    REQUIRE(dst_layout);
    REQUIRE(src_layout);
    return run((struct end){dst, dst_layout}, (struct end){src, src_layout}, offset, size, NULL);
}

agate_status_t agate_layout_copy_async(void *dst, const agate_layout_t *dst_layout, const void *src,
                                       const agate_layout_t *src_layout, size_t offset, size_t size,
                                       agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE(dst_layout);
    REQUIRE(src_layout);
    REQUIRE_STREAM(stream);
    return run((struct end){dst, dst_layout}, (struct end){src, src_layout}, offset, size, stream);
}

agate_status_t agate_layout_copy_host(void *dst, const agate_layout_t *dst_layout, const void *src,
                                      const agate_layout_t *src_layout, size_t offset, size_t size)
{
    REQUIRE_INIT();
    const struct end to = {dst, dst_layout}, from = {src, src_layout};
    TRY(check_end(to, offset, size));
    TRY(check_end(from, offset, size));
    if (size > 0) {
        walk_on_host(&(struct transfer){unclassified(to, offset), unclassified(from, offset),
                                        offset, offset + size});
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_layout_prepare(const agate_layout_t *layout, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    REQUIRE_STREAM(stream);
    agate_kernel_layout_t shape;
    return context_has_kernels(stream->context, LOAD_NOW)
               ? table_cache_bind(layout->list, stream->context, &shape)
               : AGATE_SUCCESS;
}
