/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled at build time by any clang that has the AMDGPU target, with none of ROCm's headers or
 * libraries, and embedded by launch.c. */
#include <agate/kernel_access.h>

#define local_id() __builtin_amdgcn_workitem_id_x()
#define local_size() ((uint32_t) __builtin_amdgcn_workgroup_size_x())
#define group_id() __builtin_amdgcn_workgroup_id_x()
#define group_count() (__builtin_amdgcn_grid_size_x() / local_size())
#define fetch_add(address, value)                                                                  \
    __hip_atomic_fetch_add((uint64_t *) (address), value, __ATOMIC_RELAXED,                        \
                           __HIP_MEMORY_SCOPE_AGENT)
#define DEVICE_VARIABLE __attribute__((device))

/* No one instruction reads a clock on every target. */
#define cycles(polls) ((int64_t) (polls) *1000)

/* On CDNA a group's fence does not wait for a wave's stores, and a wider fence waits only for those
 * of its own wave. One thread signals for the group, so each wave waits here. */
AGATE_KERNEL_FUNCTION void group_barrier()
{
#if defined(__GFX9__) || defined(__gfx908__) || defined(__gfx90a__)
    __asm__ volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

AGATE_KERNEL_FUNCTION uint64_t compare_swap(uint64_t address, uint64_t old, uint64_t value)
{
    __hip_atomic_compare_exchange_strong((uint64_t *) address, &old, value, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    return old;
}

AGATE_KERNEL_FUNCTION bool arrive(uint64_t counter, uint32_t count)
{
    bool is_last = __hip_atomic_fetch_add((uint32_t *) counter, 1, __ATOMIC_RELAXED,
                                          __HIP_MEMORY_SCOPE_AGENT) == count - 1;
    if (is_last) {
        __atomic_store_n((uint32_t *) counter, 0, __ATOMIC_RELAXED);
    }
    return is_last;
}

#include "../kernels/entries.h"

/* Through the parameter, each thread would get its own copy of arguments that are indexed. */
#define X(NAME, name, type, width)                                                                 \
    extern "C" __attribute__((                                                                     \
        global, amdgpu_flat_work_group_size(                                                       \
                    1, AGATE_KERNEL_##width))) void agate_##name##_kernel(const type args)         \
    {                                                                                              \
        __attribute__((shared)) shared_t shared;                                                   \
        run_##name((const type *) __builtin_amdgcn_kernarg_segment_ptr(), &shared);                \
    }
AGATE_KERNELS(X)
