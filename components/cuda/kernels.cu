/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled at build time, and embedded by launch.c. */
#include <agate/kernel_handoff.h>

/* Or each thread may get its own copy of arguments that are indexed. */
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

static __device__ uint32_t thread_number()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ uint32_t thread_count()
{
    return gridDim.x * blockDim.x;
}

extern "C" __global__ void agate_layout_copy_kernel(const agate_layout_copy_args_t args)
{
    agate_kernel_layout_copy(&args, thread_number(), thread_count());
}

extern "C" __global__ void agate_batch_copy_kernel(const IN_PLACE agate_batch_copy_args_t args)
{
    agate_kernel_batch_copy(&args, blockIdx.x, threadIdx.x, blockDim.x);
}

extern "C" __global__ void agate_reduce_kernel(const agate_reduce_args_t args)
{
    agate_kernel_reduce(&args, thread_number(), thread_count());
}

/* Returns how many bytes to copy. A look at the host is slow, so it is seldom taken. */
static __device__ __forceinline__ uint64_t await_handoff(const agate_kernel_handoff_t &item)
{
    enum { POLLS_PER_LOOK = 2048 };
    if (item.wait != 0) {
        for (uint32_t polls = 1; (int32_t) (*(volatile uint32_t *) item.wait - item.wait_value) < 0;
             polls++) {
            if (polls % POLLS_PER_LOOK == 0 && item.cancel && *(volatile uint32_t *) item.cancel) {
                return 0;
            }
        }
        __threadfence();
    }
    return item.limit != 0 ? agate_kernel_min(*(const uint64_t *) item.limit, item.size)
                           : item.size;
}

static __device__ __forceinline__ void signal_handoff(const agate_kernel_handoff_t &item,
                                                      uint32_t blocks)
{
    if (item.counter == 0) {
        __threadfence_system();
    } else {
        __threadfence();
    }
    if (blocks > 1) {
        if (atomicInc((uint32_t *) item.counter, blocks - 1) != blocks - 1) {
            return;
        }
        __threadfence();
    }
    *(volatile uint32_t *) item.signal = item.signal_value;
}

/* The items take the blocks in turn. The first thread of each block speaks for it. */
extern "C" __global__ void agate_handoff_kernel(const agate_handoff_args_t args)
{
    __shared__ uint64_t size;
    const agate_kernel_handoff_t &item = args.items[blockIdx.x % args.count];
    uint32_t block = blockIdx.x / args.count;
    uint32_t blocks = item.signal != 0 && item.counter == 0 ? 1 : gridDim.x / args.count;
    if (block >= blocks) {
        return;
    }
    if (threadIdx.x == 0) {
        size = await_handoff(item);
    }
    __syncthreads();
    agate_kernel_handoff_copy(&item, size, block * blockDim.x + threadIdx.x, blocks * blockDim.x);
    __syncthreads();
    if (threadIdx.x == 0 && item.signal != 0) {
        signal_handoff(item, blocks);
    }
}
