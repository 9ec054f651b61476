/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/walk.h"

#include "accelerator/copy.h"
#include "accelerator/route.h"
#include "util/base.h"

#include <agate/kernels.h>

/* Where both sides are contiguous. */
struct stretch {
    void *dst;
    const void *src;
    size_t size;
};

static struct stretch stretch_at(const struct transfer *transfer, uint64_t at)
{
    agate_kernel_run_t dst = agate_kernel_locate(&transfer->dst.shape, at);
    agate_kernel_run_t src = agate_kernel_locate(&transfer->src.shape, at);
    return (struct stretch){(void *) (dst.origin + at), (const void *) (src.origin + at),
                            min_size(min_size(dst.end, src.end), transfer->end) - at};
}

static agate_status_t one_copy_at(const struct transfer *transfer, uint64_t at,
                                  struct stretch *stretch)
{
    *stretch = stretch_at(transfer, at);
    TRY(side_fit_copy(&transfer->dst, stretch->dst, &stretch->size));
    TRY(side_fit_copy(&transfer->src, stretch->src, &stretch->size));
    route_count(ROUTE_LAYOUT_BLOCKS, stretch->size);
    return AGATE_SUCCESS;
}

void walk_on_host(const struct transfer *transfer)
{
    route_count(ROUTE_LAYOUT_HOST, transfer->end - transfer->begin);
    for (uint64_t at = transfer->begin; at < transfer->end;) {
        struct stretch stretch = stretch_at(transfer, at);
        memcpy(stretch.dst, stretch.src, stretch.size);
        at += stretch.size;
    }
}

agate_status_t walk_by_copies(const struct transfer *transfer, agate_stream_t *stream)
{
    for (uint64_t at = transfer->begin; at < transfer->end;) {
        struct stretch stretch;
        TRY(one_copy_at(transfer, at, &stretch));
        TRY(copy_any(stretch.dst, stretch.src, stretch.size, stream));
        at += stretch.size;
    }
    return AGATE_SUCCESS;
}

/* How many whole elements from `at` on lie at one stride that a 2D copy accepts. */
static uint64_t rows_at(const struct side *strided, uint64_t at, uint64_t end)
{
    const agate_kernel_layout_t *shape = &strided->shape;
    if (strided->mixed || shape->rank == 0 || at % shape->element_size != 0 ||
        shape->stride[0] < (int64_t) shape->element_size || shape->stride[0] > INT32_MAX) {
        return 0;
    }
    return min_size(shape->count[0] - at / shape->element_size % shape->count[0],
                    (end - at) / shape->element_size);
}

/* One 2D copy for each block of the element. */
static agate_status_t copy_rows(const struct transfer *transfer, const struct side *strided,
                                uint64_t first, uint64_t rows, agate_stream_t *stream)
{
    size_t packed_pitch = strided->shape.element_size;
    size_t strided_pitch = (size_t) strided->shape.stride[0];
    bool packs = strided == &transfer->src;
    for (uint64_t at = first; at < first + packed_pitch;) {
        struct stretch stretch = stretch_at(transfer, at);
        agate_copy_2d_t copy = {.dst = stretch.dst,
                                .src = stretch.src,
                                .dst_pitch = packs ? packed_pitch : strided_pitch,
                                .src_pitch = packs ? strided_pitch : packed_pitch,
                                .width = stretch.size,
                                .height = rows};
        route_count(ROUTE_LAYOUT_2D, copy.width * copy.height);
        TRY(IN_CONTEXT(stream->context, copy_2d, &copy, stream->vendor));
        at += stretch.size;
    }
    return AGATE_SUCCESS;
}

agate_status_t walk_by_2d_copies(const struct transfer *transfer, agate_stream_t *stream)
{
    const struct side *strided =
        side_is_contiguous(&transfer->dst) ? &transfer->src : &transfer->dst;
    bool has_2d = device_has(stream->context->device, AGATE_CAP_COPY_2D);
    for (uint64_t at = transfer->begin; at < transfer->end;) {
        uint64_t rows = has_2d ? rows_at(strided, at, transfer->end) : 0;
        if (rows >= 2) {
            TRY(copy_rows(transfer, strided, at, rows, stream));
            at += rows * strided->shape.element_size;
        } else {
            struct stretch stretch;
            TRY(one_copy_at(transfer, at, &stretch));
            TRY(copy_by_driver(stretch.dst, stretch.src, stretch.size, AGATE_COPY_ANY, stream));
            at += stretch.size;
        }
    }
    return AGATE_SUCCESS;
}
