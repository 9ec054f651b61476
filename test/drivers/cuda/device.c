/* SPDX-License-Identifier: BSD-3-Clause */
/* Start-up, errors and devices. */
#include "standin.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

AGATE_API const struct sim_probe agate_standin_probe = {sim_get_stats, sim_set_failure};

/* For a mock of a GPU-aware MPI library. */
AGATE_API void *(*const agate_standin_bytes_of)(const void *ptr) = sim_bytes_of;

static _Atomic CUresult health = CUDA_ERROR_NOT_INITIALIZED;
static int device_count;
static pid_t started_in;
atomic_bool has_per_thread_stream;

bool pools_supported(void)
{
    return standin_setting("STANDIN_CUDA_NO_POOLS", 0) == 0;
}

bool is_device(int device)
{
    return device >= 0 && device < device_count;
}

/* As the real driver does, from a handler that runs before those registered earlier. */
static void shut_down(void)
{
    health = CUDA_ERROR_DEINITIALIZED;
    standin_stop();
}

/* As driver 580 does in a forked child, unless cuInit() has shown it the fork. */
__attribute__((destructor)) static void destroy_per_thread_streams(void)
{
    if (has_per_thread_stream && getpid() != started_in) {
        raise(SIGSEGV);
    }
}

static void start(void)
{
    started_in = getpid();
    placement_start((int) standin_setting("STANDIN_CUDA_DEVICES", 2));
    device_count = placement_restrict("CUDA_VISIBLE_DEVICES");
    if (standin_start(device_count, "cuInit")) {
        atexit(shut_down);
        health = CUDA_SUCCESS;
    }
}

CUresult cuInit(unsigned int Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (getpid() != started_in) {
        has_per_thread_stream = false;
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    if (health == CUDA_ERROR_NOT_INITIALIZED) {
        return device_count == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_ERROR_UNKNOWN;
    }
    return end_call(Flags == 0 ? health : CUDA_ERROR_INVALID_VALUE);
}

CUresult begin_call(const char *function)
{
    char name[SIM_NAME_SIZE];
    const char *version = strstr(function, "_v");
    size_t length = version != NULL ? (size_t) (version - function) : strlen(function);
    memcpy(name, function, length);
    name[length] = '\0';
    CHECK(health);
    CHECK(from_engine(sim_call(name)));
    return capture_admit(name);
}

CUresult end_call(CUresult result)
{
    /* No tool is watching before cuInit or after shutdown. */
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY && health == CUDA_SUCCESS) {
        sim_note_failed_call();
    }
    return result;
}

CUresult from_engine(sim_result_t result)
{
    static const CUresult results[] = {
        [SIM_OK] = CUDA_SUCCESS,
        [SIM_INVALID] = CUDA_ERROR_INVALID_VALUE,
        [SIM_NO_MEMORY] = CUDA_ERROR_OUT_OF_MEMORY,
        [SIM_BAD_HANDLE] = CUDA_ERROR_INVALID_HANDLE,
        [SIM_CONTEXT_GONE] = CUDA_ERROR_CONTEXT_IS_DESTROYED,
        [SIM_ALREADY_PINNED] = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
        [SIM_NOT_SHAREABLE] = CUDA_ERROR_INVALID_VALUE,
        [SIM_FAULT] = CUDA_ERROR_ILLEGAL_ADDRESS,
        [SIM_CAPTURED] = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        [SIM_INJECTED] = CUDA_ERROR_UNKNOWN,
    };
    return results[result];
}

static CUresult describe_error(CUresult error, bool wants_name, const char **text)
{
#define ERROR(name, words)                                                                         \
    {                                                                                              \
        name, #name, words                                                                         \
    }
    static const struct {
        CUresult error;
        const char *name, *words;
    } errors[] = {
        ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
        ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
        ERROR(CUDA_ERROR_NO_DEVICE, "no device was found"),
        ERROR(CUDA_ERROR_INVALID_CONTEXT, "no context is current"),
        ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
        ERROR(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
        ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address"),
        ERROR(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
        ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
        ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image suits the device"),
        ERROR(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported"),
        ERROR(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
        ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
    };
#undef ERROR
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++) {
        if (errors[i].error == error) {
            return ANSWER(text, wants_name ? errors[i].name : errors[i].words);
        }
    }
    *text = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return describe_error(error, true, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return describe_error(error, false, pStr);
}

#define DEVICE_ENTRY(device, expression)                                                           \
    ENTRY(is_device(device) ? (expression) : CUDA_ERROR_INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count)
{
    return ENTRY(ANSWER(count, device_count));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return DEVICE_ENTRY(ordinal, ANSWER(device, ordinal));
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t) len, "CUDA stand-in (not hardware)");
    return DEVICE_ENTRY(dev, CUDA_SUCCESS);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    CHECK(DEVICE_ENTRY(dev, CUDA_SUCCESS));
    const struct {
        char name[8];
        uint64_t serial;
    } parts = {"standin", placement_serial(dev)};
    memcpy(uuid->bytes, &parts, sizeof uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    return DEVICE_ENTRY(dev, ANSWER(bytes, STANDIN_DEVICE_MEMORY));
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    return DEVICE_ENTRY(
        dev, ANSWER(canAccessPeer,
                    dev != peerDev && is_device(peerDev) &&
                        placement_reaches(dev, placement_gpu(peerDev), PLACEMENT_LEGACY)));
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    enum { MPS_ENABLED = 133 }; /* cuda.h names it from 12.3 on */
    if (attribute == standin_setting("STANDIN_CUDA_LACKS", 0)) {
        return ANSWER(value, 0);
    }
    switch ((int) attribute) {
    case MPS_ENABLED:
        return ANSWER(value, standin_setting("STANDIN_CUDA_MPS", 0));
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return ANSWER(value, pools_supported());
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return ANSWER(value, 8);
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
        return ANSWER(value, 0x5152);
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return ANSWER(value, placement_gpu(device) + 1);
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
        return ANSWER(value, 0);
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return ANSWER(value, 1);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    return DEVICE_ENTRY(dev, get_attribute(pi, attrib, dev));
}
