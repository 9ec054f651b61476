/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled at build time, and embedded by launch.c. */
#include <agate/kernel_flagged_reduce.h>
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

extern "C" __global__ void agate_reduce_pairs_kernel(const agate_reduce_args_t args)
{
    agate_kernel_reduce_pairs(&args, thread_number(), thread_count());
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

/* With volatile accesses, which are relaxed ones of system scope, these release and acquire. They
 * are quicker than __threadfence(), which is sequentially consistent. */
#if __CUDA_ARCH__ >= 700
#define FENCE(scope, older) asm volatile("fence.acq_rel." scope ";" ::: "memory")
#else
#define FENCE(scope, older) older()
#endif
#define FENCE_DEVICE() FENCE("gpu", __threadfence)
#define FENCE_SYSTEM() FENCE("sys", __threadfence_system)

static __device__ __forceinline__ uint64_t load_acquire(uint64_t address)
{
    uint64_t value;
#if __CUDA_ARCH__ >= 700
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
#else
    value = *(volatile uint64_t *) address;
    FENCE_SYSTEM();
#endif
    return value;
}

enum { PATIENCE_CYCLES = 100000 };

static __device__ __forceinline__ bool await_tile(const agate_kernel_tile_t &tile)
{
    for (long long start = clock64(); load_acquire(tile.flag) != tile.value;) {
        if (clock64() - start > PATIENCE_CYCLES) {
            return false;
        }
    }
    return true;
}

/* For each slot: how many blocks have ended, and above that how many of them were late. */
static __device__ unsigned long long ended[AGATE_KERNEL_SLOTS];

/* Writes to one line of host memory take turns, so the blocks count on the device. */
static __device__ __forceinline__ void report(uint64_t outcome, uint32_t ticket, uint32_t slot,
                                              bool is_late)
{
    if (gridDim.x > 1) {
        FENCE_DEVICE();
        unsigned long long before = atomicAdd(&ended[slot], (unsigned long long) is_late << 32 | 1);
        if ((uint32_t) before != gridDim.x - 1) {
            return;
        }
        is_late |= before >> 32 != 0;
        ended[slot] = 0;
    }
    FENCE_SYSTEM();
    *(volatile uint32_t *) outcome = ticket | is_late;
}

/* The first thread of each block speaks for it. */
template <typename Args> static __device__ __forceinline__ void copy_flagged(const Args &args)
{
    bool is_late = false;
    for (uint32_t number = blockIdx.x; number < args.tiles && !is_late; number += gridDim.x) {
        agate_kernel_tile_t tile = agate_kernel_flagged_tile(args.items, args.count, number);
        is_late = tile.flag != 0 && tile.awaits &&
                  __syncthreads_or(threadIdx.x == 0 && !await_tile(tile));
        if (!is_late) {
            agate_kernel_copy_share(tile.share, threadIdx.x, blockDim.x);
        }
        if (tile.flag != 0 && !tile.awaits) {
            __syncthreads();
            if (threadIdx.x == 0) {
                FENCE_SYSTEM();
                *(volatile uint64_t *) tile.flag = tile.value;
            }
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        report(args.outcome, args.ticket, args.slot, is_late);
    }
}

extern "C" __global__ void agate_flagged_copy_kernel(const IN_PLACE agate_flagged_copy_args_t args)
{
    copy_flagged(args);
}

/* The start of agate_flagged_copy_args_t. */
struct few_args {
    uint64_t outcome;
    uint32_t ticket, slot;
    uint32_t groups, tiles, count;
    agate_kernel_flagged_t items[AGATE_KERNEL_FEW_ITEMS];
};

static_assert(offsetof(few_args, items) == offsetof(agate_flagged_copy_args_t, items), "a prefix");

extern "C" __global__ void agate_flagged_few_kernel(const IN_PLACE few_args args)
{
    copy_flagged(args);
}

/* Each thread has one piece. */
extern "C" __global__ void
agate_flagged_reduce_kernel(const IN_PLACE agate_flagged_reduce_args_t args)
{
    uint32_t at = thread_number() * AGATE_PIECE_SIZE;
    bool is_late = false;
    if (at < args.size) {
        if (args.src != 0) {
            agate_kernel_send_piece(&args, at);
        }
        for (long long start = clock64(); !is_late && !agate_kernel_receive_piece(&args, at);) {
            is_late = clock64() - start > PATIENCE_CYCLES;
        }
    }
    is_late = __syncthreads_or(is_late);
    if (threadIdx.x == 0) {
        report(args.outcome, args.ticket, args.slot, is_late);
    }
}
