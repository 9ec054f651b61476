/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a context has unfinished work.
 *
 * cuCtxRecordEvent() tells, but it spoils every capture of a graph in the context, and no call says
 * whether there is one. The driver was observed to number captures from 1. So an empty capture of
 * our own shows whether the application has ever begun one, and from then on there is no answer. */
#include "capture.h"
#include "green.h"
#include "ops.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cuuint64_t own_captures;
static bool others_have_captured;

static agate_status_t count_captures(int ordinal, CUstream stream)
{
    CUstreamCaptureStatus capture;
    CUgraph graph = NULL;
    cuuint64_t id = 0;
    TRY(CU(ordinal, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    own_captures++;
    CUresult result = driver.stream_capture_id(stream, &capture, &id);
    CU_RELEASE(cuStreamEndCapture, stream, &graph);
    if (graph != NULL) {
        CU_DESTROY(cuGraphDestroy, graph);
    }
    others_have_captured = result == CUDA_SUCCESS && id != own_captures;
    return driver_outcome("cuStreamGetCaptureInfo", ordinal, result);
}

/* With the lock held, which keeps another thread's count from being a capture in the way. */
static agate_status_t record_all_work(agate_vendor_context_t *context, CUevent event)
{
    if (!others_have_captured) {
        CUstream stream;
        TRY(CU(context->ordinal, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
        agate_status_t status = count_captures(context->ordinal, stream);
        if (status == AGATE_SUCCESS && !others_have_captured) {
            status = CU(context->ordinal, cuCtxRecordEvent, context->handle, event);
        }
        CU_DESTROY(cuStreamDestroy, stream);
        TRY(status);
    }
    return others_have_captured ? FAIL(AGATE_ERR_UNSUPPORTED, "a graph may be under capture")
                                : AGATE_SUCCESS;
}

agate_status_t cuda_context_busy(agate_vendor_context_t *context, bool *busy)
{
    if (driver.cuCtxRecordEvent == NULL || driver.stream_capture_id == NULL) {
        return FAIL(AGATE_ERR_UNSUPPORTED, "the driver is older than CUDA 12.5");
    }
    OUTSIDE_GREEN(context);
    agate_vendor_event_t event;
    bool done = true;
    TRY(cuda_event_create(context, &event));
    pthread_mutex_lock(&lock);
    agate_status_t status = record_all_work(context, event_of(event));
    pthread_mutex_unlock(&lock);
    if (status == AGATE_SUCCESS) {
        status = cuda_event_query(context, event, &done);
    }
    cuda_event_destroy(context, event);
    *busy = !done;
    return status;
}
