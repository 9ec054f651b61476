/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define SONAME "libcuda.so.1"
#define STRING_OF(name) #name

struct cuda_driver driver;

static const char *first_missing;

/* The library is never closed: the application may be using it too. */
agate_status_t driver_open(void)
{
    void *library = dlopen(SONAME, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return services->fail(AGATE_ERR_NOT_FOUND, 0, "no NVIDIA driver (%s)", dlerror());
    }
#define X(name) {STRING_OF(name), &driver.name},
    const struct {
        const char *symbol;
        void *slot;
    } functions[] = {CUDA_FUNCTIONS(X)};
#undef X
    first_missing = NULL;
    for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++) {
        void *address = dlsym(library, functions[i].symbol);
        memcpy(functions[i].slot, &address, sizeof address);
        if (address == NULL && first_missing == NULL) {
            first_missing = functions[i].symbol;
        }
    }
    if (driver.cuInit == NULL || driver.cuCtxGetCurrent == NULL || driver.cuGetErrorName == NULL ||
        driver.cuGetErrorString == NULL) {
        return services->fail(AGATE_ERR_DRIVER, 0, SONAME " is not a CUDA driver: it lacks %s",
                              first_missing);
    }
    return AGATE_SUCCESS;
}

/* The age of a driver matters only where it has a device. */
agate_status_t driver_start(void)
{
    TRY(CU(NO_DEVICE, cuInit, 0));
    if (first_missing != NULL) {
        return services->fail(AGATE_ERR_UNSUPPORTED, 0,
                              "the NVIDIA driver lacks %s; install one for CUDA 12.0 or later",
                              first_missing);
    }
    return AGATE_SUCCESS;
}

static const struct meaning {
    CUresult result;
    agate_status_t status;
    const char *advice;
} meanings[] = {
    {CUDA_ERROR_INVALID_VALUE, AGATE_ERR_INVALID_ARGUMENT, ""},
    {CUDA_ERROR_OUT_OF_MEMORY, AGATE_ERR_NO_MEMORY, ""},
    {CUDA_ERROR_NOT_SUPPORTED, AGATE_ERR_UNSUPPORTED, ""},
    {CUDA_ERROR_NO_DEVICE, AGATE_ERR_NOT_FOUND, "; check nvidia-smi and CUDA_VISIBLE_DEVICES"},
    {CUDA_ERROR_STUB_LIBRARY, AGATE_ERR_NOT_FOUND,
     "; take the toolkit's stubs off the library path"},
    {CUDA_ERROR_CONTEXT_IS_DESTROYED, AGATE_ERR_CONTEXT_GONE, ""},
    {CUDA_ERROR_DEINITIALIZED, AGATE_ERR_CONTEXT_GONE, ""},
    {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, AGATE_ERR_EXISTS, ""},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, AGATE_ERR_DRIVER, "; was the driver upgraded since boot?"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, AGATE_ERR_DRIVER, "; the culprit may be any earlier kernel"},
};

static struct meaning describe(CUresult result, char *text, size_t size)
{
    struct meaning meaning = {result, AGATE_ERR_DRIVER, ""};
    for (size_t i = 0; i < sizeof meanings / sizeof meanings[0]; i++) {
        meaning = meanings[i].result == result ? meanings[i] : meaning;
    }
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
