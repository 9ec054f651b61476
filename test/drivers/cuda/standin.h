/* SPDX-License-Identifier: BSD-3-Clause */
/* A libcuda.so.1 over the simulator's engine, so that the real cuda component runs without a GPU.
 * Where it and a real driver disagree, it is wrong. Beyond that it is stricter: a stream or event
 * may be used only with its own context current.
 *
 * STANDIN_CUDA_DEVICES sets the number of devices (2), STANDIN_CUDA_NO_POOLS takes away memory
 * pools, and STANDIN_CUDA_MPS claims to be under MPS. With STANDIN_CUDA_EXCLUSIVE=1 a device admits
 * the contexts of one process, and with STANDIN_CUDA_NO_KERNELS=1 no image suits it. With
 * STANDIN_PER_RANK, a context on another rank's GPU ends the process.
 *
 * With an odd STANDIN_SEED, imported memory reports the device that holds it, and a full device
 * refuses streams, as an H200 does. With an even one it reports the importer's, and a full device
 * also refuses events, modules, mappings and pinned memory.
 *
 * These choose what cuda.h allows a driver to
 * do, and none is known to:
 *
 * STANDIN_CUDA_LACKS    the number of a device attribute that is 0
 * STANDIN_CUDA_PITCH    within a device, a 2D copy takes only multiples of this pitch
 * STANDIN_CUDA_ALIASES  1: registered memory has another address on the device */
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
    int retains;                        /* for a primary context */
    _Atomic sim_stream_t green_default; /* 0 unless it is green; then `engine` is the primary's */
};

/* The tag of VMM memory. The later devices have the bits after the last. */
enum { VMM_ON_HOST = 1 << 0, VMM_OPEN_TO_CPU = 1 << 1, VMM_OPEN_TO_DEVICE_0 = 1 << 2 };

extern _Thread_local CUstreamCaptureMode capture_mode;

/* Refuses a call that the capture of a graph forbids, and spoils that capture. */
CUresult capture_admit(const char *function);

/* The same for the use of a stream. */
CUresult capture_admit_stream(CUstream stream);

/* Whether the device knows this address by another. */
bool has_alias(const void *ptr);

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

/* The same for a call that waits, or destroys a handle, which does so even when it is made to fail:
 * after a failed wait the work is dead, and cuda.h allows no use of the handle either way. */
#define FINAL_ENTRY(expression)                                                                    \
    __extension__({                                                                                \
        CUresult begun_ = begin_call(__func__);                                                    \
        CUresult result_ =                                                                         \
            begun_ == CUDA_SUCCESS || begun_ == from_engine(SIM_INJECTED) ? (expression) : begun_; \
        end_call(begun_ != CUDA_SUCCESS ? begun_ : result_);                                       \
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

/* A slot for a green context, which retains the primary one until context_free_green(). */
CUresult context_take_green(int device, CUcontext *context);
CUresult context_free_green(CUcontext context);

/* A stream or event that is made under a green context goes with it. green_check() refuses one
 * whose context has gone, and gives NULL for one that is not green. */
CUresult green_adopt(CUcontext context, uintptr_t handle);
CUresult green_check(uintptr_t handle, CUcontext *green);
void green_forget(uintptr_t handle);

/* Before a device gets a context of this process, and after it has lost one. */
CUresult limits_admit_context(int device);
void limits_release_context(int device);

enum need { NEEDS_MEMORY, MAY_NEED_MEMORY };

/* live_current_context() for a call that makes something, which a full device refuses. */
CUresult context_with_room(enum need need, CUcontext *context);
CUresult limits_check_room(int device, enum need need);

CUresult context_of_stream(CUstream stream, CUcontext *context);

extern _Atomic bool has_per_thread_stream; /* some thread has used its own */

/* Resolves the default streams, and refuses a stream of a context that is not current. */
CUresult resolve_stream(CUstream stream, sim_stream_t *engine);

/* The same for a stream that is to be given work, waited for or queried. */
CUresult engine_stream(CUstream stream, sim_stream_t *engine);

/* Allocates with `request`, in the current context. */
CUresult allocate(struct sim_region request, CUdeviceptr *address);

#endif
