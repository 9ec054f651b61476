/* SPDX-License-Identifier: BSD-3-Clause */
/* A libcuda.so.1 over the simulator's engine, so that the real cuda component runs without a GPU.
 * Where it and a real driver disagree, it is wrong. Beyond that it is stricter: a stream or event
 * may be used only with its own context current.
 *
 * STANDIN_CUDA_DEVICES sets the number of devices (2), STANDIN_CUDA_NO_POOLS takes away memory
 * pools, and STANDIN_CUDA_MPS claims to be under MPS. */
#ifndef TEST_DRIVERS_CUDA_STANDIN_H
#define TEST_DRIVERS_CUDA_STANDIN_H

#include "test/drivers/common/start.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

enum { VMM_GRANULARITY = 2 << 20 };

struct CUctx_st {
    _Atomic sim_context_t engine; /* 0 while it is destroyed */
    int device;
    int retains; /* for a primary context */
};

/* A mapping is closed as if another thread were capturing a graph. */
extern _Thread_local CUstreamCaptureMode capture_mode;

bool pools_supported(void);
bool is_device(int device);

/* Counts the call. Fails before cuInit, after shutdown, and when told to. */
CUresult begin_call(const char *function);

/* Counts a failure, and passes the result on. */
CUresult end_call(CUresult result);
CUresult from_engine(sim_result_t result);

/* The body of an entry point. */
#define ENTRY(expression)                                                                          \
    __extension__({                                                                                \
        CUresult begun_ = begin_call(__func__);                                                    \
        end_call(begun_ != CUDA_SUCCESS ? begun_ : (expression));                                  \
    })

#define CHECK(call)                                                                                \
    do {                                                                                           \
        CUresult checked_ = (call);                                                                \
        if (checked_ != CUDA_SUCCESS) {                                                            \
            return checked_;                                                                       \
        }                                                                                          \
    } while (0)

/* Stores a result; an expression for ENTRY. */
#define ANSWER(out, value) (*(out) = (value), CUDA_SUCCESS)

CUresult live_current_context(CUcontext *context);
CUcontext context_of_engine(sim_context_t engine);

/* Resolves the default streams, and refuses a stream of a context that is not current. */
CUresult engine_stream(CUstream stream, sim_stream_t *engine);

/* Allocates with `request`, in the current context. */
CUresult allocate(struct sim_region request, CUdeviceptr *address);

#endif
