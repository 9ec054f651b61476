/* SPDX-License-Identifier: BSD-3-Clause */
/* Green contexts, as an H200 has them: one shares its primary context's memory and modules, and has
 * a default stream that is ordered against no other. Its handle is that of the CUcontext. */
#include "standin.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_OBJECTS = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int object_count;
static struct object {
    uintptr_t handle;
    CUcontext green;
    sim_stream_t generation; /* the default stream that `green` had */
} objects[MAX_OBJECTS];

CUresult green_adopt(CUcontext context, uintptr_t handle)
{
    if (context->green_default == 0) {
        return CUDA_SUCCESS;
    }
    pthread_mutex_lock(&lock);
    bool fits = object_count < MAX_OBJECTS;
    if (fits) {
        objects[object_count++] = (struct object){handle, context, context->green_default};
    }
    pthread_mutex_unlock(&lock);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static struct object find(uintptr_t handle, bool forget)
{
    struct object found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < object_count && found.green == NULL; i++) {
        if (objects[i].handle == handle) {
            found = objects[i];
            objects[i] = forget ? objects[--object_count] : found;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

CUresult green_check(uintptr_t handle, CUcontext *green)
{
    struct object object = object_count > 0 ? find(handle, false) : (struct object){0};
    *green = object.green;
    if (object.green != NULL && object.green->green_default != object.generation) {
        sim_note_misuse();
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    }
    return CUDA_SUCCESS;
}

void green_forget(uintptr_t handle)
{
    if (object_count > 0) {
        find(handle, true);
    }
}

#if CUDA_VERSION >= 12040
enum { MULTIPROCESSORS = 128 };

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    *resource = (CUdevResource){.type = type, .sm = {.smCount = MULTIPROCESSORS}};
    return ENTRY(is_device(device) && type == CU_DEV_RESOURCE_TYPE_SM ? CUDA_SUCCESS
                                                                      : CUDA_ERROR_INVALID_VALUE);
}

/* Every context has all the multiprocessors, so a description need not say anything. */
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources,
                                   unsigned int nbResources)
{
    return ENTRY(nbResources == 1 ? ANSWER(phDesc, (CUdevResourceDesc) resources)
                                  : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev,
                          unsigned int flags)
{
    CUcontext context = NULL;
    bool valid = desc != NULL && flags == CU_GREEN_CTX_DEFAULT_STREAM;
    CHECK(ENTRY(valid ? context_take_green(dev, &context) : CUDA_ERROR_INVALID_VALUE));
    return ANSWER(phCtx, (CUgreenCtx) context);
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    return ENTRY(context_free_green((CUcontext) hCtx));
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx)
{
    return ENTRY(ANSWER(pContext, (CUcontext) hCtx));
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx)
{
    CUcontext context = NULL;
    CHECK(ENTRY(context_of_stream(hStream, &context)));
    return ANSWER(phCtx,
                  context != NULL && context->green_default != 0 ? (CUgreenCtx) context : NULL);
}
#endif
