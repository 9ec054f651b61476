/* SPDX-License-Identifier: BSD-3-Clause */
/* Contexts. A destroyed one's handle is the next to be given out, as malloc would have it. */
#include "standin.h"

#include <pthread.h>

enum { MAX_CONTEXTS = SIM_MAX_DEVICES + 64, MAX_DEPTH = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[MAX_CONTEXTS]; /* the primary ones first */
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

static CUcontext current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

/* On a real driver, only a primary or a current context's handle outlives it. */
static CUresult check_handle(CUcontext context)
{
    if (context < contexts || context >= contexts + MAX_CONTEXTS) {
        sim_note_misuse();
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (context->engine == 0 && context >= contexts + SIM_MAX_DEVICES && context != current()) {
        sim_note_misuse();
    }
    return context->engine != 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult live_current_context(CUcontext *context)
{
    *context = current();
    return *context != NULL ? check_handle(*context) : CUDA_ERROR_INVALID_CONTEXT;
}

CUcontext context_of_engine(sim_context_t engine)
{
    for (int i = 0; engine != 0 && i < MAX_CONTEXTS; i++) {
        if (contexts[i].engine == engine && contexts[i].green_default == 0) {
            return &contexts[i];
        }
    }
    return NULL;
}

static CUresult activate(CUcontext context, int device)
{
    sim_context_t engine;
    if (context->engine == 0) {
        CHECK(limits_admit_context(device));
        CUresult result = from_engine(sim_context_create(device, &engine));
        if (result != CUDA_SUCCESS) {
            limits_release_context(device);
            return result;
        }
        context->device = device;
        context->engine = engine;
    }
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context)
{
    if (context->engine != 0) {
        sim_context_destroy(context->engine);
        limits_release_context(context->device);
    }
    context->engine = 0;
}

enum primary_action { RETAIN, RELEASE, RESET };

static CUresult change_primary(CUdevice device, enum primary_action action)
{
    if (!is_device(device)) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    CUcontext primary = &contexts[device];
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    if (action == RETAIN) {
        result = activate(primary, device);
        primary->retains += result == CUDA_SUCCESS;
    } else if (action == RELEASE && primary->retains == 0) {
        result = CUDA_ERROR_INVALID_CONTEXT;
    } else if (action == RESET || --primary->retains == 0) {
        deactivate(primary);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    CHECK(ENTRY(change_primary(dev, RETAIN)));
    return ANSWER(pctx, &contexts[dev]);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return ENTRY(change_primary(dev, RELEASE));
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    return ENTRY(change_primary(dev, RESET));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active)
{
    *flags = 0;
    return ENTRY(is_device(dev) ? ANSWER(active, contexts[dev].engine != 0)
                                : CUDA_ERROR_INVALID_DEVICE);
}

static CUresult push(CUcontext context)
{
    CHECK(check_handle(context));
    if (depth == MAX_DEPTH) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *created, CUdevice device)
{
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    for (int i = SIM_MAX_DEVICES; result == CUDA_ERROR_OUT_OF_MEMORY && i < MAX_CONTEXTS; i++) {
        *created = &contexts[i];
        result = contexts[i].engine == 0 ? activate(*created, device) : result;
    }
    pthread_mutex_unlock(&lock);
    return result == CUDA_SUCCESS ? push(*created) : result;
}

CUresult context_take_green(int device, CUcontext *context)
{
    sim_stream_t stream;
    CHECK(change_primary(device, RETAIN));
    CHECK(from_engine(sim_stream_create(contexts[device].engine, false, &stream)));
    *context = NULL;
    pthread_mutex_lock(&lock);
    for (int i = SIM_MAX_DEVICES; *context == NULL && i < MAX_CONTEXTS; i++) {
        if (contexts[i].engine == 0) {
            *context = &contexts[i];
            contexts[i].device = device;
            contexts[i].green_default = stream;
            contexts[i].engine = contexts[device].engine;
        }
    }
    pthread_mutex_unlock(&lock);
    return *context != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* It stays current. */
CUresult context_free_green(CUcontext context)
{
    CHECK(check_handle(context));
    int device = context->device;
    CHECK(from_engine(sim_stream_destroy(context->green_default)));
    context->green_default = 0;
    context->engine = 0;
    return change_primary(device, RELEASE);
}

/* By its versioned name, since CUDA 13 gave the plain one another argument. */
AGATE_API CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device)
{
    return ENTRY(flags == 0 ? create(context, device) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    CHECK(ENTRY(check_handle(ctx)));
    pthread_mutex_lock(&lock);
    deactivate(ctx);
    pthread_mutex_unlock(&lock);
    depth -= current() == ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    return ENTRY(push(ctx));
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    return ENTRY(depth > 0 ? ANSWER(pctx, stack[--depth]) : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    CHECK(ENTRY(ctx != NULL ? check_handle(ctx) : CUDA_SUCCESS));
    depth -= depth > 0;
    return ctx != NULL ? push(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    return ENTRY(ANSWER(pctx, current()));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return ENTRY(current() != NULL ? ANSWER(device, current()->device)
                                   : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    CHECK(ENTRY(check_handle(ctx)));
    return ANSWER(ctxId, ctx->green_default != 0 ? ctx->green_default : ctx->engine);
}

static CUresult synchronize(void)
{
    CUcontext context;
    CHECK(live_current_context(&context));
    return from_engine(context->green_default != 0 ? sim_stream_sync(context->green_default)
                                                   : sim_context_sync(context->engine));
}

CUresult cuCtxSynchronize(void)
{
    return FINAL_ENTRY(synchronize());
}
