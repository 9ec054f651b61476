/* SPDX-License-Identifier: BSD-3-Clause */
/* OpenCL C 2.0, which is compiled to SPIR-V at build time and embedded by launch.c: once as it is,
 * and once with WITHOUT_FP64. */
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#include <agate/kernel_access.h>

#ifdef WITHOUT_FP64
#include "soft_double.h"
#endif

#define local_id() ((uint32_t) get_local_id(0))
#define local_size() ((uint32_t) get_local_size(0))
#define group_id() ((uint32_t) get_group_id(0))
#define group_count() ((uint32_t) get_num_groups(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define fetch_add(address, value) atom_add((volatile __global ulong *) (address), value)
#define compare_swap(address, old, value)                                                          \
    atom_cmpxchg((volatile __global ulong *) (address), (ulong) (old), (ulong) (value))
#define DEVICE_VARIABLE static __global

/* OpenCL has no clock. */
#define cycles(polls) ((int64_t) (polls) *1000)

AGATE_KERNEL_FUNCTION bool arrive(uint64_t counter, uint32_t count)
{
    bool is_last = atomic_inc((volatile __global uint *) counter) == count - 1;
    if (is_last) {
        atomic_xchg((volatile __global uint *) counter, 0);
    }
    return is_last;
}

#include "../kernels/entries.h"

/* Some arguments are larger than a device takes, and a thread would get its own copy of any that is
 * indexed. So all come in memory, from where each group loads them once. */
#define X(NAME, name, type, width)                                                                 \
    __kernel void agate_##name##_kernel(const __global ulong *given)                               \
    {                                                                                              \
        __local ulong args[sizeof(type) / sizeof(ulong)];                                          \
        __local shared_t shared;                                                                   \
        for (uint32_t i = local_id(); i < sizeof args / sizeof *args; i += local_size()) {         \
            args[i] = given[i];                                                                    \
        }                                                                                          \
        group_barrier();                                                                           \
        run_##name((const type *) args, &shared);                                                  \
    }
AGATE_KERNELS(X)
