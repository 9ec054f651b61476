/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SONAME "libcuda.so.1"
#define STRING_OF(name) #name

struct cuda_driver driver;

static const char *first_missing;

static bool bind_symbol(void *library, const char *symbol, void *slot)
{
    void *address = dlsym(library, symbol);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

/* The library is never closed: the application may be using it too. */
agate_status_t driver_open(void)
{
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL(AGATE_ERR_NOT_FOUND, "no NVIDIA driver (%s)", dlerror());
    }
#define X(name) {STRING_OF(name), &driver.name},
    const struct {
        const char *symbol;
        void *slot;
    } functions[] = {{"cuStreamGetCaptureInfo_v2", &driver.capture_info},
                     {"cuGraphNodeGetDependencies", &driver.node_dependencies},
                     {"cuGraphAddDependencies", &driver.add_dependencies},
                     {"cuGraphRemoveDependencies", &driver.remove_dependencies},
                     CUDA_FUNCTIONS(X)};
#undef X
    first_missing = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!bind_symbol(library, functions[i].symbol, functions[i].slot) &&
            first_missing == NULL) {
            first_missing = functions[i].symbol;
        }
    }
    bind_symbol(library, "cuStreamGetGreenCtx", &driver.cuStreamGetGreenCtx);
    bind_symbol(library, "cuCtxRecordEvent", &driver.cuCtxRecordEvent);
    bind_symbol(library, "cuStreamGetCaptureInfo", &driver.stream_capture_id);
    if (driver.cuInit == NULL || driver.cuCtxGetCurrent == NULL || driver.cuGetErrorName == NULL ||
        driver.cuGetErrorString == NULL) {
        return FAIL(AGATE_ERR_DRIVER, SONAME " is not a CUDA driver: it lacks %s", first_missing);
    }
    return AGATE_SUCCESS;
}

/* The toolkit's stub has every function, and gives the same error from each. */
bool driver_is_usable(void)
{
    CUcontext current;
    return first_missing == NULL && driver.cuCtxGetCurrent(&current) != CUDA_ERROR_STUB_LIBRARY;
}

static pid_t started_in;

/* The driver's destructor crashes in a forked child once a per-thread stream exists, as it does
 * after the first event that follows the default streams. cuInit() makes it notice the fork. */
static void disown_driver_in_child(void)
{
    if (getpid() != started_in) {
        driver.cuInit(0);
    }
}

/* The age of a driver matters only where it has a device. */
agate_status_t driver_start(void)
{
    TRY(CU(NO_DEVICE, cuInit, 0));
    if (started_in == 0 && atexit(disown_driver_in_child) != 0) {
        return FAIL(AGATE_ERR_NO_MEMORY, "out of host memory");
    }
    started_in = getpid();
    if (first_missing != NULL) {
        return FAIL(AGATE_ERR_UNSUPPORTED,
                    "the NVIDIA driver lacks %s; install one for CUDA 12.0 or later",
                    first_missing);
    }
    return AGATE_SUCCESS;
}

#define RESET_THE_GPU "; see the Xid messages in dmesg, and reset the GPU"
#define AN_EARLIER_KERNEL "; the culprit may be any earlier kernel"
#define END_THE_CAPTURE "; end the capture of the CUDA graph first"
#define REBUILD_KERNELS "; rebuild Agate with an nvcc that knows this GPU and this driver"

static const struct meaning {
    CUresult result;
    agate_status_t status;
    const char *advice;
    bool fatal;
} meanings[] = {
    {CUDA_ERROR_INVALID_VALUE, AGATE_ERR_INVALID_ARGUMENT, "", false},
    {CUDA_ERROR_OUT_OF_MEMORY, AGATE_ERR_NO_MEMORY, "", false},
    {CUDA_ERROR_NOT_SUPPORTED, AGATE_ERR_UNSUPPORTED, "", false},
    {CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, AGATE_ERR_UNSUPPORTED, "", false},
    {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, AGATE_ERR_EXISTS, "", false},
    {CUDA_ERROR_NO_DEVICE, AGATE_ERR_NOT_FOUND, "; check nvidia-smi and CUDA_VISIBLE_DEVICES",
     false},
    {CUDA_ERROR_NOT_INITIALIZED, AGATE_ERR_DRIVER,
     "; was this process forked after CUDA was initialised?", false},
    {CUDA_ERROR_STUB_LIBRARY, AGATE_ERR_NOT_FOUND,
     "; take the toolkit's stubs off the library path", false},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, AGATE_ERR_DRIVER, "; was the driver upgraded since boot?",
     false},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, AGATE_ERR_DRIVER,
     "; take the cuda-compat libraries off the library path", false},
    {CUDA_ERROR_SYSTEM_NOT_READY, AGATE_ERR_DRIVER, "; is nvidia-fabricmanager running?", false},
    {CUDA_ERROR_DEVICE_UNAVAILABLE, AGATE_ERR_DRIVER,
     "; the GPU's compute mode may admit only one process, or none", false},
    {CUDA_ERROR_MPS_CONNECTION_FAILED, AGATE_ERR_DRIVER,
     "; check the MPS daemon and CUDA_MPS_PIPE_DIRECTORY", false},
    {CUDA_ERROR_NO_BINARY_FOR_GPU, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_INVALID_IMAGE, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_INVALID_PTX, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_JIT_COMPILATION_DISABLED, AGATE_ERR_UNSUPPORTED, REBUILD_KERNELS, false},
    {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, AGATE_ERR_DRIVER, END_THE_CAPTURE, false},
    {CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, AGATE_ERR_DRIVER, END_THE_CAPTURE, false},
    {CUDA_ERROR_CONTEXT_IS_DESTROYED, AGATE_ERR_CONTEXT_GONE, "", true},
    {CUDA_ERROR_DEINITIALIZED, AGATE_ERR_CONTEXT_GONE, "", true},
    {CUDA_ERROR_ECC_UNCORRECTABLE, AGATE_ERR_DRIVER, RESET_THE_GPU, true},
    {CUDA_ERROR_NVLINK_UNCORRECTABLE, AGATE_ERR_DRIVER, RESET_THE_GPU, true},
    {CUDA_ERROR_ILLEGAL_ADDRESS, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_LAUNCH_TIMEOUT, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_ASSERT, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_MISALIGNED_ADDRESS, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_INVALID_PC, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
    {CUDA_ERROR_LAUNCH_FAILED, AGATE_ERR_DRIVER, AN_EARLIER_KERNEL, true},
};

static struct meaning meaning_of(CUresult result)
{
    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (meanings[i].result == result) {
            return meanings[i];
        }
    }
    return (struct meaning){result, AGATE_ERR_DRIVER, "", false};
}

bool means_gone(CUresult result)
{
    return meaning_of(result).status == AGATE_ERR_CONTEXT_GONE ||
           result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_NOT_INITIALIZED;
}

bool is_fatal(CUresult result)
{
    return meaning_of(result).fatal;
}

static struct meaning describe(CUresult result, char *text, size_t size)
{
    struct meaning meaning = meaning_of(result);
    const char *name = NULL, *words = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &words);
    if (name != NULL && words != NULL) {
        snprintf(text, size, "%s (%s)%s", name, words, meaning.advice);
    } else {
        snprintf(text, size, "CUDA error %d%s", (int) result, meaning.advice);
    }
    return meaning;
}

agate_status_t driver_failure(const char *function, int ordinal, CUresult result)
{
    char text[320];
    agate_status_t status = describe(result, text, sizeof text).status;
    if (ordinal == NO_DEVICE) {
        return services->fail(status, result, "%s failed: %s", function, text);
    }
    return services->fail(status, result, "%s failed on cuda device %d: %s", function, ordinal,
                          text);
}

void driver_log_failure(const char *function, CUresult result)
{
    char text[320];
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED) {
        describe(result, text, sizeof text);
        services->log(AGATE_LOG_WARN, "%s failed: %s", function, text);
    }
}
