/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies and fills. */
#include "green.h"

static agate_status_t copy_range(const agate_vendor_context_t *context, void *dst, const void *src,
                                 size_t size, agate_vendor_stream_t stream)
{
    return CU(context->ordinal, cuMemcpyAsync, device_pointer(dst), device_pointer(src), size,
              stream_of(stream));
}

/* The last first, so that rows that run past their allocation fail before anything is written. */
static agate_status_t copy_row_by_row(const agate_vendor_context_t *context,
                                      const agate_copy_2d_t *copy, agate_vendor_stream_t stream)
{
    for (size_t row = copy->height; row-- > 0;) {
        TRY(copy_range(context, (char *) copy->dst + row * copy->dst_pitch,
                       (const char *) copy->src + row * copy->src_pitch, copy->width, stream));
    }
    return AGATE_SUCCESS;
}

/* The driver refuses a pitch over its limit, and within a device it may refuse any that
 * cuMemAllocPitch() did not choose. */
static agate_status_t copy_rows(const agate_vendor_context_t *context, const agate_copy_2d_t *copy,
                                agate_vendor_stream_t stream)
{
    CUDA_MEMCPY2D rows = {
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = device_pointer(copy->dst),
        .dstPitch = copy->dst_pitch,
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = device_pointer(copy->src),
        .srcPitch = copy->src_pitch,
        .WidthInBytes = copy->width,
        .Height = copy->height,
    };
    CUresult result = driver.cuMemcpy2DAsync(&rows, stream_of(stream));
    return result == CUDA_ERROR_INVALID_VALUE
               ? copy_row_by_row(context, copy, stream)
               : driver_outcome("cuMemcpy2DAsync", context->ordinal, result);
}

agate_status_t cuda_copy_2d(agate_vendor_context_t *context, const agate_copy_2d_t *copy,
                            agate_vendor_stream_t stream)
{
    TRY(green_follow_default(context, stream));
    return copy_rows(context, copy, stream);
}

/* When processes share a GPU by time slices, a small plain upload waits some 140 us for its turn,
 * and a 2D one does not. That is observed, not documented, so only speed depends on it.
 * Where there are no turns, the 2D copy is 2 us slower. */
static agate_status_t upload_as_two_rows(agate_vendor_context_t *context, char *dst,
                                         const char *src, size_t size, agate_vendor_stream_t stream)
{
    size_t half = size / 2;
    TRY(copy_rows(context, &(agate_copy_2d_t){dst, src, half, half, half, 2}, stream));
    return size % 2 == 0 ? AGATE_SUCCESS
                         : upload_as_two_rows(context, dst + size - 2, src + size - 2, 2, stream);
}

agate_status_t cuda_copy(agate_vendor_context_t *context, void *dst, const void *src, size_t size,
                         agate_copy_hint_t hint, agate_vendor_stream_t stream)
{
    TRY(green_follow_default(context, stream));
    if (hint == AGATE_COPY_PINNED_TO_SHARED_DEVICE && size >= 2 && size < two_row_limit) {
        return upload_as_two_rows(context, dst, src, size, stream);
    }
    return copy_range(context, dst, src, size, stream);
}

agate_status_t cuda_fill(agate_vendor_context_t *context, void *dst, uint8_t value, size_t size,
                         agate_vendor_stream_t stream)
{
    TRY(green_follow_default(context, stream));
    return CU(context->ordinal, cuMemsetD8Async, device_pointer(dst), value, size,
              stream_of(stream));
}
