/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams, events and the work queued on them. Their handles are the engine's own. */
#include "standin.h"

sim_stream_t engine_stream(hipStream_t stream)
{
    sim_stream_t engine = (sim_stream_t) stream;
    sim_context_t owner;
    int device;
    if (stream == hipStreamPerThread) {
        return sim_stream_per_thread(current_context(), &engine) == SIM_OK ? engine : 0;
    }
    if (stream == NULL) {
        return sim_stream_default(current_context(), &engine) == SIM_OK ? engine : 0;
    }
    bool live = sim_stream_owner(engine, &owner, &device) == SIM_OK;
    return live && device == current_device ? engine : 0;
}

sim_event_t engine_event(hipEvent_t event)
{
    sim_context_t owner;
    bool live = sim_event_owner((sim_event_t) event, &owner) == SIM_OK;
    return live && owner == current_context() ? (sim_event_t) event : 0;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
    sim_stream_t engine = 0;
    bool following = flags == hipStreamDefault;
    CHECK(ENTRY(from_engine(sim_stream_create(current_context(), following, &engine))));
    return ANSWER(stream, (hipStream_t) engine);
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    return FINAL_ENTRY(from_engine(sim_stream_destroy(engine_stream(stream))));
}

int hipGetStreamDeviceId(hipStream_t stream)
{
    sim_context_t owner;
    int device = current_device;
    bool valid =
        stream == NULL || sim_stream_owner((sim_stream_t) stream, &owner, &device) == SIM_OK;
    return valid ? device : -1;
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    return FINAL_ENTRY(from_engine(sim_stream_sync(engine_stream(stream))));
}

static hipError_t poll_with(sim_result_t (*query)(uintptr_t, bool *), uintptr_t handle)
{
    bool done = false;
    CHECK(from_engine(query(handle, &done)));
    return done ? hipSuccess : hipErrorNotReady;
}

hipError_t hipStreamQuery(hipStream_t stream)
{
    return ENTRY(poll_with(sim_stream_query, engine_stream(stream)));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned int flags)
{
    return ENTRY(
        flags == 0 ? from_engine(sim_stream_wait_event(engine_stream(stream), (sim_event_t) event))
                   : hipErrorInvalidValue);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags)
{
    sim_event_t engine = 0;
    bool shared = (flags & hipEventInterprocess) != 0;
    CHECK(ENTRY(!shared || (flags & hipEventDisableTiming) != 0
                    ? from_engine(sim_event_create(current_context(), shared, &engine))
                    : hipErrorInvalidValue));
    return ANSWER(event, (hipEvent_t) engine);
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    return FINAL_ENTRY(from_engine(sim_event_destroy(engine_event(event))));
}

/* The header leaves it undefined to record an event that is still pending. */
static hipError_t record(sim_event_t event, sim_stream_t stream)
{
    bool done = true;
    sim_event_query(event, &done);
    return done ? from_engine(sim_event_record(event, stream)) : misuse(hipErrorInvalidValue);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    return ENTRY(record(engine_event(event), engine_stream(stream)));
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return FINAL_ENTRY(from_engine(sim_event_sync(engine_event(event))));
}

hipError_t hipEventQuery(hipEvent_t event)
{
    return ENTRY(poll_with(sim_event_query, engine_event(event)));
}

/* A copy with a pageable end is over when the call returns. */
static hipError_t copy(struct sim_copy rows, hipMemcpyKind kind, hipStream_t stream)
{
    struct sim_region region;
    sim_stream_t engine = engine_stream(stream);
    CHECK(kind == hipMemcpyDefault ? from_engine(sim_copy_2d(engine, &rows))
                                   : hipErrorInvalidMemcpyDirection);
    return sim_query(rows.dst, &region) && sim_query(rows.src, &region)
               ? hipSuccess
               : from_engine(sim_stream_sync(engine));
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    struct sim_copy row = {dst, src, sizeBytes, sizeBytes, sizeBytes, 1};
    return ENTRY(copy(row, kind, stream));
}

hipError_t hipMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream)
{
    struct sim_copy rows = {dst, src, dpitch, spitch, width, height};
    return ENTRY(copy(rows, kind, stream));
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream)
{
    struct sim_region region;
    return ENTRY(sim_query(dst, &region) && region.tag == TAG_REGISTERED
                     ? misuse(hipErrorInvalidValue) /* not the device's address */
                     : from_engine(sim_fill(engine_stream(stream), without_alias(dst),
                                            (uint8_t) value, sizeBytes)));
}
