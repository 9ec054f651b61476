/* SPDX-License-Identifier: BSD-3-Clause */
/* The capture of a graph, and how it restricts other calls on an H200. */
#include "standin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_CAPTURES = 8 };

_Thread_local CUstreamCaptureMode capture_mode;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int capture_count;
static struct capture {
    sim_stream_t stream;
    bool is_global, is_blocking;
} captures[MAX_CAPTURES];

enum conflict { WITH_ANY, WITH_GLOBAL, WITH_BLOCKING };

/* Returns whether a capture is in the way. */
static bool find_conflict(enum conflict conflict, bool spoils)
{
    bool is_found = false;
    if (capture_count == 0) {
        return is_found;
    }
    pthread_mutex_lock(&lock);
    for (struct capture *each = captures; each < captures + capture_count; each++) {
        if (conflict == WITH_ANY ||
            (conflict == WITH_GLOBAL ? each->is_global : each->is_blocking)) {
            is_found = true;
            sim_capture_spoil(spoils ? each->stream : 0);
        }
    }
    pthread_mutex_unlock(&lock);
    return is_found;
}

static bool is_legacy(CUstream stream)
{
    return stream == NULL || stream == CU_STREAM_LEGACY;
}

/* cuda.h does not list the "potentially unsafe" calls, so this takes all that could be. */
static bool is_unsafe(const char *function)
{
    static const char *const beginnings[] = {
        "cuMemAlloc", "cuMemFree",     "cuMemHost",    "cuMemCreate",         "cuMemUnmap",
        "cuIpc",      "cuStreamQuery", "cuEventQuery", "cuStreamSynchronize", "cuEventSynchronize",
        "cuModule"};
    bool unsafe = false;
    for (size_t i = 0; i < sizeof beginnings / sizeof beginnings[0]; i++) {
        unsafe = unsafe || strncmp(function, beginnings[i], strlen(beginnings[i])) == 0;
    }
    return unsafe && strstr(function, "Async") == NULL;
}

CUresult capture_admit(const char *function)
{
    if (capture_count == 0) {
        return CUDA_SUCCESS;
    }
    bool takes_context =
        strcmp(function, "cuCtxSynchronize") == 0 || strcmp(function, "cuCtxRecordEvent") == 0;
    bool may_conflict =
        takes_context || (capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && is_unsafe(function));
    return may_conflict && find_conflict(takes_context ? WITH_ANY : WITH_GLOBAL, true)
               ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
               : CUDA_SUCCESS;
}

CUresult capture_admit_stream(CUstream stream)
{
    return is_legacy(stream) && find_conflict(WITH_BLOCKING, true)
               ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
               : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode previous = capture_mode;
    CHECK(ENTRY(ANSWER(&capture_mode, *mode)));
    return ANSWER(mode, previous);
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode)
{
    struct capture capture = {.is_global = mode == CU_STREAM_CAPTURE_MODE_GLOBAL};
    CHECK(is_legacy(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                            : engine_stream(stream, &capture.stream));
    CHECK(from_engine(sim_stream_follows(capture.stream, &capture.is_blocking)));
    pthread_mutex_lock(&lock);
    sim_result_t result =
        capture_count < MAX_CAPTURES ? sim_capture_begin(capture.stream) : SIM_NO_MEMORY;
    if (result == SIM_OK) {
        captures[capture_count++] = capture;
    }
    pthread_mutex_unlock(&lock);
    return from_engine(result);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    return ENTRY(begin_capture(hStream, mode));
}

static CUresult end_capture(CUstream stream, CUgraph *graph)
{
    sim_stream_t engine;
    CUresult result = CUDA_ERROR_ILLEGAL_STATE;
    CHECK(resolve_stream(stream, &engine));
    pthread_mutex_lock(&lock);
    for (struct capture *each = captures; each < captures + capture_count; each++) {
        if (each->stream == engine) {
            result = sim_capture_end(engine, (sim_graph_t **) graph) == SIM_OK
                         ? CUDA_SUCCESS
                         : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
            *each = captures[--capture_count];
        }
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    *phGraph = NULL;
    return FINAL_ENTRY(end_capture(hStream, phGraph));
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status,
                                 struct sim_capture *capture)
{
    sim_stream_t engine;
    CHECK(resolve_stream(stream, &engine));
    if (is_legacy(stream) && find_conflict(WITH_BLOCKING, false)) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    CHECK(from_engine(sim_capture_describe(engine, capture)));
    return ANSWER(status, capture->is_spoiled      ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                          : capture->graph != NULL ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                   : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    return ENTRY(describe_capture(hStream, captureStatus, &(struct sim_capture){0}));
}

/* The first two forms, which cuda.h no longer declares. */
#undef cuStreamGetCaptureInfo
AGATE_API CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status,
                                          cuuint64_t *id);
AGATE_API CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                             cuuint64_t *id, CUgraph *graph,
                                             const CUgraphNode **ends, size_t *end_count);

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    struct sim_capture capture = {0};
    CHECK(ENTRY(describe_capture(stream, status, &capture)));
    return ANSWER(id, capture.id);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **ends, size_t *end_count)
{
    struct sim_capture capture = {0};
    CHECK(ENTRY(describe_capture(stream, status, &capture)));
    *graph = (CUgraph) capture.graph;
    if (ends != NULL) {
        *ends = (const CUgraphNode *) capture.ends;
        *end_count = capture.end_count;
    }
    return ANSWER(id, capture.id);
}
