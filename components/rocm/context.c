/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a device current, and noticing that it was reset or that the process is ending. */
#include "../../opal/util/quiet_thread.h"
#include "ledger.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_WAIT_S = 5 };

atomic_bool exiting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct canary *canaries; /* each device's latest */
static int device_count;
static _Atomic pid_t started_in;

agate_status_t require_not_exiting(void)
{
    return exiting ? FAIL(AGATE_ERR_CONTEXT_GONE,
                          "the process is exiting, and HIP may have shut down; finish "
                          "with rocm devices before main returns")
                   : AGATE_SUCCESS;
}

enum { MODE_SHIFT = 32 };

/* While any thread captures, HIP refuses calls that allocate, release or wait, and spoils that
 * graph, unless the caller's mode is relaxed. Ours are no part of a graph.
 *
 * `saved` has the handle of the device to go back to, and above that one more than the mode. Either
 * is 0 if it has not changed. */
static agate_status_t switch_to(int ordinal, uintptr_t *saved)
{
    int current;
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    TRY(HIP(ordinal, hipGetDevice, &current));
    TRY(current != ordinal ? HIP(ordinal, hipSetDevice, ordinal) : AGATE_SUCCESS);
    HIP_RELEASE(hipThreadExchangeStreamCaptureMode, &mode);
    *saved = (current != ordinal ? context_handle(current) : 0) |
             (mode != hipStreamCaptureModeRelaxed ? ((uintptr_t) mode + 1) << MODE_SHIFT : 0);
    return AGATE_SUCCESS;
}

void rocm_context_leave(uintptr_t saved)
{
    if (saved >> MODE_SHIFT != 0) {
        hipStreamCaptureMode mode = (hipStreamCaptureMode) ((saved >> MODE_SHIFT) - 1);
        HIP_RELEASE(hipThreadExchangeStreamCaptureMode, &mode);
    }
    if ((uint32_t) saved != 0) {
        HIP_RELEASE(hipSetDevice, (int) (uint32_t) saved - 1);
    }
}

/* A query that fails proves nothing, and memory wrongly taken for dead is unmapped while in use. */
static bool canary_lives(struct canary canary)
{
    uint32_t id;
    if (canary.ptr == NULL || exiting) {
        return false;
    }
    hipError_t result = buffer_id_of(canary.ptr, &id);
    runtime_log_failure("hipDrvPointerGetAttributes", result);
    return result != hipSuccess || id == canary.id;
}

static agate_status_t canary_create(int ordinal, struct canary *canary)
{
    uintptr_t saved;
    struct canary made = {0};
    TRY(switch_to(ordinal, &saved));
    agate_status_t status = HIP(ordinal, hipMalloc, &made.ptr, 1);
    if (status == AGATE_SUCCESS) {
        status = runtime_outcome("hipDrvPointerGetAttributes", ordinal,
                                 buffer_id_of(made.ptr, &made.id));
        if (status == AGATE_SUCCESS) {
            *canary = made;
        } else {
            HIP_RELEASE(hipFree, made.ptr);
        }
    }
    rocm_context_leave(saved);
    return status;
}

static sem_t devices_are_idle;

/* A kernel may poll a flag that nobody is left to write. Nothing in HIP ends a kernel, and HIP's
 * own exit handlers wait for the device too, so only the end of the process gets past it.
 * Writing the flag here would let the rest of the stream run, and signal to other processes that
 * data is ready which never came. */
static void *end_process_if_late(void *exit_status)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += EXIT_WAIT_S;
    if (sem_timedwait(&devices_are_idle, &limit) != 0 && errno == ETIMEDOUT) {
        services->log(AGATE_LOG_ERROR, "the process exits with work still queued on a rocm device, "
                                       "so its remaining exit handlers are skipped");
        fflush(NULL);
        _exit((int) (intptr_t) exit_status);
    }
    return NULL;
}

/* From here on the core takes everything for released, and unmaps its staging memory without
 * waiting. So the waiting and the unpinning are done now, while HIP still works. */
static void prepare_for_exit(int exit_status, void *unused)
{
    (void) unused;
    if (getpid() != started_in) {
        exiting = true; /* a forked child may not call HIP at all */
        return;
    }
    pthread_t timer;
    bool is_timed =
        kernels_may_poll() && sem_init(&devices_are_idle, 0, 0) == 0 &&
        quiet_thread_create(&timer, end_process_if_late, (void *) (intptr_t) exit_status) == 0;
    pthread_mutex_lock(&lock);
    for (int ordinal = 0; ordinal < device_count; ordinal++) {
        uintptr_t saved;
        if (canary_lives(canaries[ordinal]) && switch_to(ordinal, &saved) == AGATE_SUCCESS) {
            HIP_RELEASE(hipDeviceSynchronize);
            rocm_context_leave(saved);
        }
    }
    ledger_unpin(NULL);
    exiting = true;
    pthread_mutex_unlock(&lock);
    if (is_timed) {
        sem_post(&devices_are_idle);
        pthread_join(timer, NULL);
    }
}

/* HIP is initialised, so its destructors are registered and the handler will run before them. */
agate_status_t contexts_start(int count)
{
    if (started_in != 0 || on_exit(prepare_for_exit, NULL) == 0) {
        started_in = getpid();
        canaries = calloc((size_t) count + 1, sizeof *canaries);
    }
    if (canaries == NULL) {
        return FAIL_NO_MEMORY();
    }
    device_count = count;
    return AGATE_SUCCESS;
}

void contexts_stop(void)
{
    pthread_mutex_lock(&lock);
    for (int ordinal = 0; ordinal < device_count; ordinal++) {
        if (canary_lives(canaries[ordinal])) {
            HIP_RELEASE(hipFree, canaries[ordinal].ptr);
        }
    }
    free(canaries);
    canaries = NULL;
    device_count = 0;
    polling_forget_all();
    pthread_mutex_unlock(&lock);
}

agate_status_t rocm_device_current(int *ordinal)
{
    *ordinal = NO_DEVICE;
    return exiting ? AGATE_SUCCESS : HIP(NO_DEVICE, hipGetDevice, ordinal);
}

agate_status_t rocm_context_resolve(int ordinal, uintptr_t handle, agate_context_key_t *key)
{
    (void) handle;
    pthread_mutex_lock(&lock);
    agate_status_t status = require_not_exiting();
    if (status == AGATE_SUCCESS && !canary_lives(canaries[ordinal])) {
        status = canary_create(ordinal, &canaries[ordinal]);
    }
    *key = (agate_context_key_t){context_handle(ordinal), canaries[ordinal].id};
    pthread_mutex_unlock(&lock);
    return status;
}

agate_status_t rocm_context_open(int ordinal, agate_context_key_t key,
                                 agate_vendor_context_t **opened)
{
    agate_vendor_context_t *context = calloc(1, sizeof *context);
    if (context == NULL) {
        return FAIL_NO_MEMORY();
    }
    context->ordinal = ordinal;
    pthread_mutex_lock(&lock);
    context->canary = (struct canary){canaries[ordinal].ptr, (uint32_t) key.generation};
    pthread_mutex_unlock(&lock);
    *opened = context;
    return AGATE_SUCCESS;
}

void rocm_context_close(agate_vendor_context_t *context)
{
    if (context->module != NULL && !exiting) { /* HIP keeps a module through a reset */
        HIP_DESTROY(hipModuleUnload, context->module);
    }
    ledger_settle(context);
    events_forget(context);
    free(context);
}

/* The core unmaps a dead context's pinned memory as soon as this says so. */
bool rocm_context_alive(agate_vendor_context_t *context)
{
    if (!context->gone && !canary_lives(context->canary)) {
        ledger_unpin(context);
        context->gone = true;
    }
    return !context->gone;
}

agate_status_t rocm_context_enter(agate_vendor_context_t *context, uintptr_t *saved)
{
    TRY(require_not_exiting());
    if (!rocm_context_alive(context)) {
        return FAIL(AGATE_ERR_CONTEXT_GONE,
                    "its context on rocm device %d has been destroyed or reset; destroy "
                    "this stream or event and make a new one",
                    context->ordinal);
    }
    return switch_to(context->ordinal, saved);
}

agate_status_t rocm_context_sync(agate_vendor_context_t *context)
{
    return HIP(context->ordinal, hipDeviceSynchronize);
}
