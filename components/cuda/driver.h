/* SPDX-License-Identifier: BSD-3-Clause */
/* The CUDA driver, bound at run time. */
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include "../common.h"

#include <cuda.h>

/* cuda.h turns each name into the versioned symbol that its prototype belongs to. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit)                                                                                      \
    X(cuGetErrorName)                                                                              \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceTotalMem)                                                                            \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxPushCurrent)                                                                            \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxSynchronize)                                                                            \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuPointerGetAttributes)                                                                      \
    X(cuMemAlloc)                                                                                  \
    X(cuMemAllocManaged)                                                                           \
    X(cuMemFree)                                                                                   \
    X(cuMemGetInfo)                                                                                \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemAllocAsync)                                                                             \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemHostRegister)                                                                           \
    X(cuMemHostUnregister)                                                                         \
    X(cuStreamCreate)                                                                              \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamGetFlags)                                                                            \
    X(cuStreamSynchronize)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamWaitEvent)                                                                           \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamBeginCapture)                                                                        \
    X(cuStreamEndCapture)                                                                          \
    X(cuGraphAddEventRecordNode)                                                                   \
    X(cuGraphRetainUserObject)                                                                     \
    X(cuUserObjectCreate)                                                                          \
    X(cuUserObjectRelease)                                                                         \
    X(cuGraphDestroy)                                                                              \
    X(cuStreamWriteValue32)                                                                        \
    X(cuStreamWaitValue32)                                                                         \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuEventQuery)                                                                                \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemcpy2DAsync)                                                                             \
    X(cuMemsetD8Async)                                                                             \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuLaunchKernel)                                                                              \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetEventHandle)                                                                         \
    X(cuIpcOpenEventHandle)                                                                        \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemCreate)                                                                                 \
    X(cuMemRetainAllocationHandle)                                                                 \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemRelease)                                                                                \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemGetAccess)                                                                              \
    X(cuMemSetAccess)                                                                              \
    X(cuMemPoolExportToShareableHandle)                                                            \
    X(cuMemPoolImportFromShareableHandle)                                                          \
    X(cuMemPoolExportPointer)                                                                      \
    X(cuMemPoolImportPointer)                                                                      \
    X(cuMemPoolSetAccess)                                                                          \
    X(cuMemPoolDestroy)                                                                            \
    X(cuMemGetHandleForAddressRange)

struct CUgreenCtx_st;

#define X(name) __typeof__(name) *(name);
extern struct cuda_driver {
    CUDA_FUNCTIONS(X)
    /* NULL before CUDA 12.4, which has no green contexts, and whose header lacks it. */
    CUresult (*cuStreamGetGreenCtx)(CUstream stream, struct CUgreenCtx_st **green);
    /* NULL before CUDA 12.5. */
    CUresult (*cuCtxRecordEvent)(CUcontext context, CUevent event);
    /* The first form of cuStreamGetCaptureInfo, which cuda.h no longer declares. */
    CUresult (*stream_capture_id)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id);

    /* The forms without edge data, which every driver since CUDA 11.3 has, and which cuda.h no
     * longer declares. */
    CUresult (*capture_info)(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                             CUgraph *graph, const CUgraphNode **ends, size_t *end_count);
    CUresult (*node_dependencies)(CUgraphNode node, CUgraphNode *dependencies, size_t *count);
    CUresult (*add_dependencies)(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                 size_t count);
    CUresult (*remove_dependencies)(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                    size_t count);
} driver;
#undef X

agate_status_t driver_open(void);

/* Initialises the driver, and refuses one that is too old. */
agate_status_t driver_start(void);

/* Whether the library that was opened is a driver, and recent enough. Initialises nothing. */
bool driver_is_usable(void);

agate_status_t driver_failure(const char *function, int ordinal, CUresult result);
void driver_log_failure(const char *function, CUresult result);

static inline agate_status_t driver_outcome(const char *function, int ordinal, CUresult result)
{
    return result == CUDA_SUCCESS ? AGATE_SUCCESS : driver_failure(function, ordinal, result);
}

#define CU(ordinal, function, ...) driver_outcome(#function, ordinal, driver.function(__VA_ARGS__))

/* Whether the result says that a context, or the driver, has gone with all that it held. */
bool means_gone(CUresult result);

/* Whether the result says that the context can never be used again. */
bool is_fatal(CUresult result);

static inline bool was_refused(CUresult result)
{
    return result != CUDA_SUCCESS && !is_fatal(result);
}

/* These two log a failure, and leave the error detail alone. See AGAIN_IF(). */
#define CU_DESTROY(function, ...) driver_log_failure(#function, driver.function(__VA_ARGS__))
#define CU_RELEASE(function, ...)                                                                  \
    driver_log_failure(#function, AGAIN_IF(was_refused, driver.function(__VA_ARGS__)))

#endif
