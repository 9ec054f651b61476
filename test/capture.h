/* SPDX-License-Identifier: BSD-3-Clause */
/* CUDA's graphs, for a test that is not linked to the driver. Its handles are all pointers, and 0
 * is success. Each of these returns the driver's result. */
#ifndef AGATE_TEST_CAPTURE_H
#define AGATE_TEST_CAPTURE_H

#include <agate/agate.h>
#include <dlfcn.h>
#include <string.h>

#define CU(name, types, ...)                                                                       \
    ((int(*) types) dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(__VA_ARGS__)

static inline bool can_capture(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    return agate_device_get_info(device, &info) == AGATE_SUCCESS &&
           strcmp(info.component, "cuda") == 0 && info.capabilities & AGATE_CAP_KERNELS;
}

/* Also makes its context the calling thread's. */
static inline void *cuda_stream_of(const agate_stream_t *stream)
{
    agate_native_t native = {0};
    void *context = NULL;
    agate_stream_get_native(stream, &native);
    CU("cuStreamGetCtx", (void *, void **), (void *) native.handle, &context);
    CU("cuCtxSetCurrent", (void *), context);
    return (void *) native.handle;
}

/* In the global mode, which forbids the most. */
static inline int capture_begin(const agate_stream_t *stream)
{
    return CU("cuStreamBeginCapture_v2", (void *, int), cuda_stream_of(stream), 0);
}

/* Gives an executable graph, which is all that is left of the capture. */
static inline int capture_end(const agate_stream_t *stream, void **graph)
{
    void *captured = NULL;
    int result = CU("cuStreamEndCapture", (void *, void **), cuda_stream_of(stream), &captured);
    if (result == 0) {
        result = CU("cuGraphInstantiateWithFlags", (void **, void *, unsigned long long), graph,
                    captured, 0);
        result |= CU("cuGraphDestroy", (void *), captured);
    }
    return result;
}

static inline int graph_launch(void *graph, const agate_stream_t *stream)
{
    return CU("cuGraphLaunch", (void *, void *), graph, cuda_stream_of(stream));
}

static inline int graph_destroy(void *graph)
{
    return CU("cuGraphExecDestroy", (void *), graph);
}

#endif
