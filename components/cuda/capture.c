/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"

agate_status_t stream_is_captured(int ordinal, CUstream stream, bool *is_captured)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &capture);
    /* The legacy stream answers so while any blocking stream is being captured. */
    bool is_implicit = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *is_captured = is_implicit || capture != CU_STREAM_CAPTURE_STATUS_NONE;
    return is_implicit ? AGATE_SUCCESS : driver_outcome("cuStreamIsCapturing", ordinal, result);
}

agate_status_t refuse_capture(const agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    bool is_captured;
    TRY(stream_is_captured(context->ordinal, stream_of(stream), &is_captured));
    return is_captured
               ? FAIL(AGATE_ERR_UNSUPPORTED, "the stream is being captured, and a graph would "
                                             "repeat the values of its flags")
               : AGATE_SUCCESS;
}

/* A failure leaves the mode as it was, and answers "relaxed", so nothing is restored. */
CUstreamCaptureMode capture_mode_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CU_RELEASE(cuThreadExchangeStreamCaptureMode, &mode);
    return mode;
}

void capture_mode_restore(const CUstreamCaptureMode *previous)
{
    CUstreamCaptureMode mode = *previous;
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
        CU_RELEASE(cuThreadExchangeStreamCaptureMode, &mode);
    }
}
