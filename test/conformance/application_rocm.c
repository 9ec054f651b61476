/* SPDX-License-Identifier: BSD-3-Clause */
/* HIP has no contexts to create, and cannot tell the application's pool or VMM memory from any
 * other, so the tests of those do not apply. */
#include "application.h"

#include "test/support/hip.h"

static const struct sim_probe *probe(void)
{
    return hip_symbol("agate_standin_probe");
}

static void *alloc(int ordinal, size_t size)
{
    void *ptr;
    HIP_ON(ordinal, hipMalloc, &ptr, size);
    return ptr;
}

static void release(void *ptr)
{
    HIP(hipFree, ptr);
}

static void pin(int ordinal, void *ptr, size_t size)
{
    HIP_ON(ordinal, hipHostRegister, ptr, size, hipHostRegisterDefault);
}

static void unpin(void *ptr)
{
    HIP(hipHostUnregister, ptr);
}

static agate_native_t stream_create(int ordinal)
{
    hipStream_t stream;
    HIP_ON(ordinal, hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
    return AGATE_HIP_STREAM(stream);
}

static void stream_destroy(agate_native_t stream)
{
    HIP(hipStreamDestroy, (hipStream_t) stream.handle);
}

static uintptr_t current(void)
{
    return (uintptr_t) hip_current_device();
}

static void device_reset(int ordinal)
{
    HIP_ON(ordinal, hipDeviceReset);
}

const struct application rocm_application = {
    .component = "rocm",
    .probe = probe,
    .alloc = alloc,
    .free = release,
    .pin = pin,
    .unpin = unpin,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .current = current,
    .device_reset = device_reset,
};
