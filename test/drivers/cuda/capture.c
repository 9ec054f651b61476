/* SPDX-License-Identifier: BSD-3-Clause */
/* The capture of a graph, as far as it restricts other calls on an H200. It records nothing. */
#include "standin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_CAPTURES = 8 };

_Thread_local CUstreamCaptureMode capture_mode;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int capture_count;
static cuuint64_t last_id;
static struct capture {
    sim_stream_t stream;
    cuuint64_t id;
    bool is_global, is_blocking, is_spoiled;
} captures[MAX_CAPTURES];

enum conflict { WITH_ANY, WITH_GLOBAL, WITH_BLOCKING, WITH_STREAM };

/* Returns the id of a capture that is in the way, or 0. */
static cuuint64_t find_conflict(enum conflict conflict, sim_stream_t stream, bool spoils)
{
    cuuint64_t id = 0;
    if (capture_count == 0) {
        return id;
    }
    pthread_mutex_lock(&lock);
    for (struct capture *each = captures; each < captures + capture_count; each++) {
        if (conflict == WITH_ANY || (conflict == WITH_GLOBAL && each->is_global) ||
            (conflict == WITH_BLOCKING && each->is_blocking) || each->stream == stream) {
            id = each->id;
            each->is_spoiled |= spoils;
        }
    }
    pthread_mutex_unlock(&lock);
    return id;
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
    return may_conflict && find_conflict(takes_context ? WITH_ANY : WITH_GLOBAL, 0, true)
               ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
               : CUDA_SUCCESS;
}

CUresult capture_admit_stream(CUstream stream, sim_stream_t engine)
{
    if (is_legacy(stream)) {
        return find_conflict(WITH_BLOCKING, 0, true) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
                                                     : CUDA_SUCCESS;
    }
    return find_conflict(WITH_STREAM, engine, true) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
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
    bool fits = capture_count < MAX_CAPTURES;
    if (fits) {
        capture.id = ++last_id;
        captures[capture_count++] = capture;
    }
    pthread_mutex_unlock(&lock);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    return ENTRY(begin_capture(hStream, mode));
}

static CUresult end_capture(CUstream stream)
{
    sim_stream_t engine;
    CUresult result = CUDA_ERROR_ILLEGAL_STATE;
    CHECK(resolve_stream(stream, &engine));
    pthread_mutex_lock(&lock);
    for (struct capture *each = captures; each < captures + capture_count; each++) {
        if (each->stream == engine) {
            result = each->is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
            *each = captures[--capture_count];
        }
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    *phGraph = NULL;
    return FINAL_ENTRY(end_capture(hStream));
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    (void) hGraph;
    return ENTRY(CUDA_ERROR_INVALID_VALUE); /* no capture gives one */
}

static CUresult describe_capture(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    sim_stream_t engine;
    CHECK(resolve_stream(stream, &engine));
    if (is_legacy(stream) && find_conflict(WITH_BLOCKING, 0, false)) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *id = find_conflict(WITH_STREAM, engine, false);
    return ANSWER(status, *id ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    return ENTRY(describe_capture(hStream, captureStatus, &(cuuint64_t){0}));
}

/* The first form, which cuda.h no longer declares. */
#undef cuStreamGetCaptureInfo
AGATE_API CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status,
                                          cuuint64_t *id);

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return ENTRY(describe_capture(stream, status, id));
}
