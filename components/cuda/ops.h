/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations of the cuda component, and the state that they share. */
#ifndef CUDA_OPS_H
#define CUDA_OPS_H

#include "driver.h"

#include <stdatomic.h>

enum kernel { KERNEL_LAYOUT_COPY, KERNEL_BATCH_COPY, KERNEL_REDUCE, KERNEL_COUNT };

struct agate_vendor_context {
    CUcontext handle;
    unsigned long long id;
    int ordinal;
    bool primary;
    void *canary; /* see context_alive(); NULL for a primary context */
    CUmodule module;
    CUfunction kernels[KERNEL_COUNT];
};

struct device {
    CUdevice handle;
    bool under_mps;
    _Atomic(CUcontext) primary; /* once we have seen it; it never changes */
    atomic_bool retained;
};

extern struct device *devices;
extern int device_count;

/* Host-to-device copies below this size are issued as two rows. */
extern size_t two_row_limit;

void primary_contexts_release(void);
bool kernels_built(void);

static inline CUdeviceptr device_pointer(const void *ptr)
{
    return (CUdeviceptr) (uintptr_t) ptr;
}

/* The only places where a handle regains its type. */
static inline CUstream stream_of(agate_vendor_stream_t stream)
{
    return (CUstream) stream.handle;
}

static inline CUevent event_of(agate_vendor_event_t event)
{
    return (CUevent) event.handle;
}

#define CUDA_OPS(X)                                                                                \
    X(device_current)                                                                              \
    X(pointer_query)                                                                               \
    X(context_resolve)                                                                             \
    X(context_open)                                                                                \
    X(context_close)                                                                               \
    X(context_alive)                                                                               \
    X(context_enter)                                                                               \
    X(context_leave)                                                                               \
    X(context_sync)                                                                                \
    X(mem_alloc)                                                                                   \
    X(mem_free)                                                                                    \
    X(pool_alloc)                                                                                  \
    X(pool_free)                                                                                   \
    X(host_register)                                                                               \
    X(host_unregister)                                                                             \
    X(stream_create)                                                                               \
    X(stream_create_following)                                                                     \
    X(stream_destroy)                                                                              \
    X(stream_default)                                                                              \
    X(stream_context)                                                                              \
    X(stream_sync)                                                                                 \
    X(stream_query)                                                                                \
    X(stream_wait_event)                                                                           \
    X(event_create)                                                                                \
    X(event_destroy)                                                                               \
    X(event_record)                                                                                \
    X(event_sync)                                                                                  \
    X(event_query)                                                                                 \
    X(copy)                                                                                        \
    X(copy_2d)                                                                                     \
    X(fill)                                                                                        \
    X(kernels_load)                                                                                \
    X(launch_layout_copy)                                                                          \
    X(launch_batch_copy)                                                                           \
    X(launch_reduce)                                                                               \
    X(share_ways)                                                                                  \
    X(mem_export)                                                                                  \
    X(mem_import)                                                                                  \
    X(mem_unimport)                                                                                \
    X(dmabuf_export)                                                                               \
    X(event_create_shared)                                                                         \
    X(event_export)                                                                                \
    X(event_import)

#define X(name) AGATE_DECLARE_OP(name, cuda_##name);
CUDA_OPS(X)
#undef X

#endif
