/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding to the graph that an application's stream is being captured into. */
#include "capture.h"

struct capture {
    cuuint64_t id; /* 0 if there is none */
    CUgraph graph;
    const CUgraphNode *ends; /* which the stream's next work would follow */
    size_t end_count;
};

/* The ends are asked for only where needed, since that fails if their edges have data. */
static agate_status_t describe(int ordinal, agate_vendor_stream_t stream, bool with_ends,
                               struct capture *capture)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    *capture = (struct capture){0};
    TRY(driver_outcome("cuStreamGetCaptureInfo", ordinal,
                       driver.capture_info(stream_of(stream), &status, &capture->id,
                                           &capture->graph, with_ends ? &capture->ends : NULL,
                                           with_ends ? &capture->end_count : NULL)));
    capture->id = status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? capture->id : 0;
    return status == CU_STREAM_CAPTURE_STATUS_INVALIDATED
               ? FAIL(AGATE_ERR_DRIVER, "an earlier call has invalidated the stream's capture")
               : AGATE_SUCCESS;
}

agate_status_t cuda_capture_query(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                  uint64_t *id)
{
    struct capture capture;
    TRY(describe(context->ordinal, stream, false, &capture));
    *id = capture.id;
    return AGATE_SUCCESS;
}

agate_status_t cuda_capture_retain(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                   void (*release)(void *), void *argument)
{
    struct capture capture;
    CUuserObject object = NULL;
    agate_status_t status = describe(context->ordinal, stream, false, &capture);
    if (status == AGATE_SUCCESS) {
        status = CU(context->ordinal, cuUserObjectCreate, &object, argument, release, 1,
                    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    }
    if (status != AGATE_SUCCESS) {
        release(argument);
        return status;
    }
    status = CU(context->ordinal, cuGraphRetainUserObject, capture.graph, object, 1,
                CU_GRAPH_USER_OBJECT_MOVE);
    if (status != AGATE_SUCCESS) {
        CU_RELEASE(cuUserObjectRelease, object, 1);
    }
    return status;
}

agate_status_t cuda_capture_wait_event(agate_vendor_context_t *context,
                                       agate_vendor_stream_t stream, agate_vendor_event_t event)
{
    return CU(context->ordinal, cuStreamWaitEvent, stream_of(stream), event_of(event),
              CU_EVENT_WAIT_EXTERNAL);
}

/* No node may be removed during a capture, but its edges may, unless the graph allocates memory.
 * Returns whether they are gone. Those that stay are redundant, and cost only time. */
static bool detach(CUgraph graph, CUgraphNode node)
{
    for (;;) {
        CUgraphNode before = NULL;
        size_t count = 1;
        if (driver.node_dependencies(node, &before, &count) != CUDA_SUCCESS) {
            return false;
        }
        if (count == 0 || before == NULL) {
            return true;
        }
        if (driver.remove_dependencies(graph, &before, &node, 1) != CUDA_SUCCESS) {
            return false;
        }
    }
}

/* One node serves the whole graph, so that its collectives follow each other with nothing between.
 */
agate_status_t cuda_capture_record_event(agate_vendor_context_t *context,
                                         agate_vendor_stream_t stream, agate_vendor_event_t event,
                                         uintptr_t *record)
{
    int ordinal = context->ordinal;
    CUgraphNode node = (CUgraphNode) *record;
    struct capture capture;
    TRY(describe(ordinal, stream, true, &capture));
    bool has_edges = node != NULL && !detach(capture.graph, node);
    if (node == NULL) {
        TRY(CU(ordinal, cuGraphAddEventRecordNode, &node, capture.graph, NULL, 0, event_of(event)));
    }
    *record = (uintptr_t) node;
    for (size_t i = 0; i < capture.end_count; i++) {
        CUresult result = driver.add_dependencies(capture.graph, &capture.ends[i], &node, 1);
        bool is_there = has_edges && result == CUDA_ERROR_INVALID_VALUE;
        TRY(driver_outcome("cuGraphAddDependencies", ordinal, is_there ? CUDA_SUCCESS : result));
    }
    return AGATE_SUCCESS;
}
