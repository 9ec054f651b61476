/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled at build time, and embedded by launch.c. */
#include <agate/kernels.h>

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
