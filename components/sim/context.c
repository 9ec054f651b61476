/* SPDX-License-Identifier: BSD-3-Clause */
/* Contexts, with a current one for each thread as in CUDA. */
#include "sim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local sim_context_t current;
static pthread_mutex_t defaults_lock = PTHREAD_MUTEX_INITIALIZER;
static sim_context_t defaults[SIM_MAX_DEVICES];

sim_context_t *current_context(void)
{
    return &current;
}

/* 0 if it cannot be created. */
sim_context_t default_context(int ordinal)
{
    pthread_mutex_lock(&defaults_lock);
    if (!sim_context_alive(defaults[ordinal]) &&
        sim_context_create(ordinal, &defaults[ordinal]) != SIM_OK) {
        defaults[ordinal] = 0;
    }
    sim_context_t context = defaults[ordinal];
    pthread_mutex_unlock(&defaults_lock);
    return context;
}

void forget_default_contexts(void)
{
    memset(defaults, 0, sizeof defaults);
}

sim_result_t simulated_entry(const char *op, const agate_vendor_context_t *context)
{
    if (current != context->handle) {
        sim_note_misuse();
        return SIM_BAD_HANDLE;
    }
    return sim_call(op);
}

agate_status_t device_current(int *ordinal)
{
    sim_stream_t stream;
    sim_context_t owner;
    *ordinal = -1;
    if (sim_stream_default(current, &stream) == SIM_OK) {
        sim_stream_owner(stream, &owner, ordinal);
    }
    return simulated_outcome(__func__, -1, sim_call(__func__));
}

agate_status_t context_resolve(int ordinal, uintptr_t handle, agate_context_key_t *key)
{
    int current_ordinal = -1;
    agate_status_t status = simulated_outcome(__func__, ordinal, sim_call(__func__));
    if (status == AGATE_SUCCESS && handle == 0) {
        status = device_current(&current_ordinal);
    }
    if (status != AGATE_SUCCESS) {
        return status;
    }
    if (handle == 0) {
        handle = current_ordinal == ordinal ? current : default_context(ordinal);
    }
    key->handle = handle;
    return simulated_outcome(__func__, ordinal, handle != 0 ? SIM_OK : SIM_NO_MEMORY);
}

agate_status_t context_open(int ordinal, agate_context_key_t key, agate_vendor_context_t **context)
{
    sim_result_t result = sim_call(__func__);
    *context = result == SIM_OK ? malloc(sizeof **context) : NULL;
    if (*context == NULL) {
        return simulated_outcome(__func__, ordinal, result != SIM_OK ? result : SIM_NO_MEMORY);
    }
    **context = (agate_vendor_context_t){key.handle, ordinal};
    return AGATE_SUCCESS;
}

void context_close(agate_vendor_context_t *context)
{
    free(context);
}

bool context_alive(agate_vendor_context_t *context)
{
    return sim_context_alive(context->handle);
}

agate_status_t context_enter(agate_vendor_context_t *context, uintptr_t *saved)
{
    if (!context_alive(context)) {
        return simulated_outcome(__func__, context->ordinal, SIM_CONTEXT_GONE);
    }
    *saved = current;
    current = context->handle;
    return AGATE_SUCCESS;
}

void context_leave(uintptr_t saved)
{
    current = saved;
}

/* A wait that fails on hardware has still waited, or the work is dead; so this one waits first. */
agate_status_t context_sync(agate_vendor_context_t *context)
{
    sim_result_t result = sim_context_sync(context->handle);
    return SIMULATE(context, result);
}

agate_status_t context_busy(agate_vendor_context_t *context, bool *busy)
{
    return SIMULATE(context, sim_context_busy(context->handle, busy));
}
