/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping out of the way of an application that captures a CUDA graph. */
#ifndef CUDA_CAPTURE_H
#define CUDA_CAPTURE_H

#include "ops.h"

/* For a handoff, whose values a graph would repeat. */
agate_status_t refuse_capture(const agate_vendor_context_t *context, agate_vendor_stream_t stream);

agate_status_t stream_is_captured(int ordinal, CUstream stream, bool *is_captured);

CUstreamCaptureMode capture_mode_relax(void);
void capture_mode_restore(const CUstreamCaptureMode *previous);

/* While any thread captures, the driver refuses calls that allocate, release or wait, and spoils
 * that graph, unless the caller's mode is relaxed. Ours are no part of a graph, and some are made
 * by threads that the application knows nothing of. This relaxes it to the end of the block. */
#define BESIDE_ANY_CAPTURE                                                                         \
    __attribute__((cleanup(capture_mode_restore), unused)) const CUstreamCaptureMode mode_ =       \
        capture_mode_relax()

#endif
