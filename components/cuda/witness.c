/* SPDX-License-Identifier: BSD-3-Clause */
#include "witness.h"

#include "capture.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, witness) created = LIST_HEAD_INITIALIZER(created);

static CUresult read_buffer_id(const void *ptr, unsigned long long *id)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    void *value = id;
    *id = 0;
    return driver.cuPointerGetAttributes(1, &attribute, &value, device_pointer(ptr));
}

agate_status_t witness_create(CUcontext context, int ordinal, struct witness *witness)
{
    BESIDE_ANY_CAPTURE;
    *witness = (struct witness){.context = context, .ordinal = ordinal};
    TRY(CU(ordinal, cuCtxPushCurrent, context));
    agate_status_t status = CU(ordinal, cuMemHostAlloc, &witness->ptr, 1, 0);
    if (status == AGATE_SUCCESS) {
        status = driver_outcome("cuPointerGetAttributes", ordinal,
                                read_buffer_id(witness->ptr, &witness->buffer_id));
        if (status != AGATE_SUCCESS) {
            CU_RELEASE(cuMemFreeHost, witness->ptr);
        }
    }
    cuda_context_leave(true);
    TRY(status);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&created, witness, link);
    pthread_mutex_unlock(&lock);
    return AGATE_SUCCESS;
}

void witness_destroy(struct witness *witness, bool context_lives)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(witness, link);
    pthread_mutex_unlock(&lock);
    if (context_lives) {
        CU_RELEASE(cuMemFreeHost, witness->ptr);
    }
}

CUresult witness_check(const struct witness *witness)
{
    unsigned long long id;
    CUresult result = read_buffer_id(witness->ptr, &id);
    return result == CUDA_SUCCESS && id != witness->buffer_id ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                                              : result;
}

void witness_note(const agate_vendor_pointer_t *allocation)
{
    CUcontext context = (CUcontext) allocation->context;
    int ordinal = allocation->ordinal;
    if (context == NULL || ordinal < 0 || ordinal >= device_count ||
        context == devices[ordinal].primary) {
        return;
    }
    pthread_mutex_lock(&lock);
    devices[ordinal].latest_seen = (struct witness){.context = context,
                                                    .ordinal = ordinal,
                                                    .ptr = allocation->base,
                                                    .buffer_id = allocation->buffer_id};
    pthread_mutex_unlock(&lock);
}

/* A mapping may name a device other than its context's, so that is asked too. */
static agate_status_t consider(const struct witness *witness, int ordinal, CUcontext *context)
{
    if (*context != NULL || witness->context == NULL || witness->ordinal != ordinal) {
        return AGATE_SUCCESS;
    }
    CUresult result = witness_check(witness);
    if (means_gone(result)) {
        return AGATE_SUCCESS;
    }
    int found;
    TRY(driver_outcome("cuPointerGetAttributes", ordinal, result));
    TRY(context_ordinal(witness->context, &found));
    *context = found == ordinal ? witness->context : NULL;
    return AGATE_SUCCESS;
}

agate_status_t witness_find_context(int ordinal, CUcontext *context)
{
    const struct witness *witness;
    *context = NULL;
    pthread_mutex_lock(&lock);
    agate_status_t status = consider(&devices[ordinal].latest_seen, ordinal, context);
    LIST_FOREACH (witness, &created, link) {
        status = status == AGATE_SUCCESS ? consider(witness, ordinal, context) : status;
    }
    pthread_mutex_unlock(&lock);
    return status;
}
