/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled at build time, and embedded by launch.c. */
#include <agate/kernel_access.h>

#define local_id() threadIdx.x
#define local_size() blockDim.x
#define group_id() blockIdx.x
#define group_count() gridDim.x
#define group_barrier() __syncthreads()
#define cycles(polls) clock64()
#define fetch_add(address, value) atomicAdd((unsigned long long *) (address), value)
#define compare_swap(address, old, value) atomicCAS((unsigned long long *) (address), old, value)
#define VENDOR_ANY __syncthreads_or
#define DEVICE_VARIABLE static __device__

AGATE_KERNEL_FUNCTION bool arrive(uint64_t counter, uint32_t count)
{
    return atomicInc((uint32_t *) counter, count - 1) == count - 1;
}

#include "../kernels/entries.h"

/* Or each thread may get its own copy of arguments that are indexed. */
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

#define BOUNDS_NARROW
#define BOUNDS_WIDE __launch_bounds__(AGATE_KERNEL_WIDE, 2)

#define X(NAME, name, type, width)                                                                 \
    extern "C" __global__ void BOUNDS_##width agate_##name##_kernel(const IN_PLACE type args)      \
    {                                                                                              \
        __shared__ shared_t shared;                                                                \
        run_##name(&args, &shared);                                                                \
    }
AGATE_KERNELS(X)
