/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams and events. Their handles are the engine's own. */
#include "standin.h"

static CUresult expect_current(sim_context_t owner)
{
    CUcontext context;
    if (live_current_context(&context) != CUDA_SUCCESS || context->engine != owner) {
        sim_note_misuse();
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    return CUDA_SUCCESS;
}

static bool is_default(CUstream stream)
{
    return stream == NULL || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult resolve_stream(CUstream stream, sim_stream_t *engine)
{
    CUcontext context;
    sim_context_t owner;
    int device;
    if (is_default(stream)) {
        CHECK(live_current_context(&context));
        if (context->green_default != 0 && stream == CU_STREAM_PER_THREAD) {
            return CUDA_ERROR_INVALID_HANDLE; /* as on an H200 */
        }
        has_per_thread_stream |= stream == CU_STREAM_PER_THREAD;
        return context->green_default != 0 ? ANSWER(engine, context->green_default)
               : stream == CU_STREAM_PER_THREAD
                   ? from_engine(sim_stream_per_thread(context->engine, engine))
                   : from_engine(sim_stream_default(context->engine, engine));
    }
    CHECK(green_check((uintptr_t) stream, &context));
    *engine = (sim_stream_t) stream;
    CHECK(from_engine(sim_stream_owner(*engine, &owner, &device)));
    return expect_current(owner);
}

CUresult engine_stream(CUstream stream, sim_stream_t *engine)
{
    CHECK(resolve_stream(stream, engine));
    return capture_admit_stream(stream);
}

static CUresult check_event(CUevent event)
{
    sim_context_t owner;
    CUcontext green;
    CHECK(green_check((uintptr_t) event, &green));
    CHECK(from_engine(sim_event_owner((sim_event_t) event, &owner)));
    return expect_current(owner);
}

/* An expression that makes the engine's `call` with `engine` bound to the stream. */
#define ON_STREAM(stream, call)                                                                    \
    __extension__({                                                                                \
        sim_stream_t engine = 0;                                                                   \
        CUresult found_ = engine_stream(stream, &engine);                                          \
        found_ != CUDA_SUCCESS ? found_ : from_engine(call);                                       \
    })

#define ON_EVENT(event, call)                                                                      \
    __extension__({                                                                                \
        CUresult found_ = check_event(event);                                                      \
        found_ != CUDA_SUCCESS ? found_ : from_engine(call);                                       \
    })

static CUresult create_stream(CUstream *stream, unsigned flags)
{
    CUcontext context;
    sim_stream_t engine;
    CHECK(context_with_room(NEEDS_MEMORY, &context));
    bool following = flags == CU_STREAM_DEFAULT && context->green_default == 0;
    CHECK(from_engine(sim_stream_create(context->engine, following, &engine)));
    CHECK(green_adopt(context, engine));
    return ANSWER(stream, (CUstream) engine);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    return ENTRY(create_stream(phStream, Flags));
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned int flags, int priority)
{
    (void) priority; /* which is only a hint */
    return ENTRY(create_stream(phStream, flags));
}

CUresult cuStreamDestroy(CUstream hStream)
{
    CUresult result = FINAL_ENTRY(ON_STREAM(hStream, sim_stream_destroy(engine)));
    green_forget((uintptr_t) hStream);
    return result;
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned int *flags)
{
    bool following = false;
    sim_stream_t engine = 0;
    CHECK(ENTRY(resolve_stream(hStream, &engine)));
    CHECK(from_engine(sim_stream_follows(engine, &following)));
    return ANSWER(flags, following || is_default(hStream) ? 0 : CU_STREAM_NON_BLOCKING);
}

CUresult context_of_stream(CUstream stream, CUcontext *context)
{
    sim_context_t owner;
    int device;
    if (is_default(stream)) {
        return live_current_context(context);
    }
    CHECK(green_check((uintptr_t) stream, context));
    CHECK(from_engine(sim_stream_owner((sim_stream_t) stream, &owner, &device)));
    return ANSWER(context, *context != NULL ? *context : context_of_engine(owner));
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    return ENTRY(context_of_stream(hStream, pctx));
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return FINAL_ENTRY(ON_STREAM(hStream, sim_stream_sync(engine)));
}

CUresult cuStreamQuery(CUstream hStream)
{
    bool done = false;
    CHECK(ENTRY(ON_STREAM(hStream, sim_stream_query(engine, &done))));
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    return ENTRY(ON_STREAM(hStream, Flags == CU_EVENT_WAIT_DEFAULT
                                        ? sim_stream_wait_event(engine, (sim_event_t) hEvent)
                                    : Flags == CU_EVENT_WAIT_EXTERNAL
                                        ? sim_capture_wait_event(engine, (sim_event_t) hEvent)
                                        : SIM_INVALID));
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                              unsigned int flags)
{
    uint32_t *flag = (uint32_t *) (uintptr_t) addr;
    return ENTRY(flags == CU_STREAM_WRITE_VALUE_DEFAULT
                     ? ON_STREAM(stream, sim_write_value(engine, flag, value))
                     : CUDA_ERROR_NOT_SUPPORTED);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                             unsigned int flags)
{
    const uint32_t *flag = (const uint32_t *) (uintptr_t) addr;
    return ENTRY(flags == CU_STREAM_WAIT_VALUE_GEQ
                     ? ON_STREAM(stream, sim_wait_value(engine, flag, value))
                     : CUDA_ERROR_NOT_SUPPORTED);
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    CUcontext context;
    sim_event_t engine;
    bool shared = (flags & CU_EVENT_INTERPROCESS) != 0;
    if (shared && (flags & CU_EVENT_DISABLE_TIMING) == 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK(context_with_room(MAY_NEED_MEMORY, &context));
    CHECK(from_engine(sim_event_create(context->engine, shared, &engine)));
    CHECK(green_adopt(context, engine));
    return ANSWER(event, (CUevent) engine);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    return ENTRY(create_event(phEvent, Flags));
}

CUresult cuEventDestroy(CUevent hEvent)
{
    CUresult result = FINAL_ENTRY(ON_EVENT(hEvent, sim_event_destroy((sim_event_t) hEvent)));
    green_forget((uintptr_t) hEvent);
    return result;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    return ENTRY(ON_STREAM(hStream, sim_event_record((sim_event_t) hEvent, engine)));
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    return ENTRY(ON_EVENT(hEvent, sim_event_sync((sim_event_t) hEvent)));
}

CUresult cuEventQuery(CUevent hEvent)
{
    bool done = false;
    CHECK(ENTRY(ON_EVENT(hEvent, sim_event_query((sim_event_t) hEvent, &done))));
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

#if CUDA_VERSION >= 12050
static CUresult record_context(CUcontext context, CUevent event)
{
    CHECK(check_event(event));
    return from_engine(sim_event_record_context((sim_event_t) event, context->engine));
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    return ENTRY(record_context(hCtx, hEvent));
}
#endif
