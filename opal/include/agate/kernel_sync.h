/* SPDX-License-Identifier: BSD-3-Clause */
/* The accesses by which a kernel signals to, and waits for, other kernels and the host. All are of
 * system scope, but for those named after the device, which are quicker and order only what its own
 * kernels see. */
#ifndef AGATE_KERNEL_SYNC_H
#define AGATE_KERNEL_SYNC_H

#include <agate/kernel_access.h>

#include <stddef.h>

/* A member of the struct at a device's address. */
#define AGATE_KERNEL_MEMBER(address, type, member) ((address) + offsetof(type, member))

#ifdef __CUDACC__
#define AGATE_KERNEL_LOAD(type, address) (*(const volatile type *) (address))
#define AGATE_KERNEL_STORE(type, address, value) (*(volatile type *) (address) = (value))

/* It releases and acquires, and is quicker than a sequentially consistent one. */
AGATE_KERNEL_FUNCTION void agate_kernel_fence(void)
{
#if __CUDA_ARCH__ >= 700
    asm volatile("fence.acq_rel.sys;" ::: "memory");
#else
    __threadfence_system();
#endif
}

AGATE_KERNEL_FUNCTION void agate_kernel_device_fence(void)
{
#if __CUDA_ARCH__ >= 700
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
    __threadfence();
#endif
}

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_acquire(uint64_t address)
{
    uint64_t value;
#if __CUDA_ARCH__ >= 700
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
#else
    value = AGATE_KERNEL_LOAD(uint64_t, address);
    agate_kernel_fence();
#endif
    return value;
}

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_device_acquire(uint64_t address)
{
    uint64_t value;
#if __CUDA_ARCH__ >= 700
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
#else
    value = AGATE_KERNEL_LOAD(uint64_t, address);
    agate_kernel_device_fence();
#endif
    return value;
}

/* Two words in one aligned access, of which each is atomic by itself. */
AGATE_KERNEL_FUNCTION agate_piece_t agate_kernel_load_words(uint64_t address)
{
    agate_piece_t words;
    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];"
                 : "=l"(words.low), "=l"(words.high)
                 : "l"(address));
    return words;
}

AGATE_KERNEL_FUNCTION void agate_kernel_store_words(uint64_t address, agate_piece_t words)
{
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(address), "l"(words.low),
                 "l"(words.high)
                 : "memory");
}

/* The halves of an aligned word, of which the high one is not seen before the low. */
AGATE_KERNEL_FUNCTION void agate_kernel_store_halves(uint64_t address, uint32_t low, uint32_t high)
{
    AGATE_KERNEL_STORE(uint64_t, address, (uint64_t) high << 32 | low);
}
#else
#if defined(__HIPCC__)
/* An atomic access that names no scope has the system's. Clang 14 has no atomic store of a byte. */
#define AGATE_KERNEL_LOAD(type, address) __atomic_load_n((const type *) (address), __ATOMIC_RELAXED)
#define AGATE_KERNEL_STORE(type, address, value)                                                   \
    (sizeof(type) == 1 ? (void) (*(volatile uint8_t *) (address) = (uint8_t) (value))              \
                       : __atomic_store_n((type *) (address), value, __ATOMIC_RELAXED))

AGATE_KERNEL_FUNCTION void agate_kernel_fence(void)
{
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "");
}

AGATE_KERNEL_FUNCTION void agate_kernel_device_fence(void)
{
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");
}
#elif defined(__OPENCL_C_VERSION__)
AGATE_KERNEL_FUNCTION void agate_kernel_fence(void)
{
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel,
                           memory_scope_all_svm_devices);
}

AGATE_KERNEL_FUNCTION void agate_kernel_device_fence(void)
{
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
}

/* Intel's discrete GPUs have no atomics on host memory, and may cache it. So a fence drops what is
 * cached before each load, and writes each store out. */
#define AGATE_KERNEL_LOAD(type, address)                                                           \
    (agate_kernel_fence(), *(const volatile __global type *) (address))
#define AGATE_KERNEL_STORE(type, address, value)                                                   \
    (*(volatile __global type *) (address) = (value), agate_kernel_fence())
#else
/* On a CPU each access is ordered by itself. */
#define AGATE_KERNEL_LOAD(type, address)                                                           \
    __atomic_load_n((const type *) AGATE_KERNEL_WORD(address, sizeof(type)), __ATOMIC_ACQUIRE)
#define AGATE_KERNEL_STORE(type, address, value)                                                   \
    __atomic_store_n((type *) AGATE_KERNEL_WORD(address, sizeof(type)), value, __ATOMIC_RELEASE)

AGATE_KERNEL_FUNCTION void agate_kernel_fence(void) {}
AGATE_KERNEL_FUNCTION void agate_kernel_device_fence(void) {}
#endif

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_acquire(uint64_t address)
{
    uint64_t value = AGATE_KERNEL_LOAD(uint64_t, address);
    agate_kernel_fence();
    return value;
}

AGATE_KERNEL_FUNCTION uint64_t agate_kernel_device_acquire(uint64_t address)
{
    uint64_t value = AGATE_KERNEL_LOAD(uint64_t, address);
    agate_kernel_device_fence();
    return value;
}

AGATE_KERNEL_FUNCTION agate_piece_t agate_kernel_load_words(uint64_t address)
{
    agate_piece_t words = {AGATE_KERNEL_LOAD(uint64_t, address),
                           AGATE_KERNEL_LOAD(uint64_t, address + 8)};
    return words;
}

AGATE_KERNEL_FUNCTION void agate_kernel_store_words(uint64_t address, agate_piece_t words)
{
    AGATE_KERNEL_STORE(uint64_t, address, words.low);
    AGATE_KERNEL_STORE(uint64_t, address + 8, words.high);
}

AGATE_KERNEL_FUNCTION void agate_kernel_store_halves(uint64_t address, uint32_t low, uint32_t high)
{
    AGATE_KERNEL_STORE(uint32_t, address, low);
    agate_kernel_fence();
    AGATE_KERNEL_STORE(uint32_t, address + 4, high);
}
#endif

AGATE_KERNEL_FUNCTION void agate_kernel_fence_within(int is_one_device)
{
    if (is_one_device) {
        agate_kernel_device_fence();
    } else {
        agate_kernel_fence();
    }
}

/* A gate is a word that a stream parks on until it is 1 or more. Each of its lowest bytes stands
 * for one slot of a FIFO, and is written by one side at a time. The host opens it for good with the
 * highest. A gate only keeps a kernel from starting early: the kernel polls all the same. */
enum { AGATE_KERNEL_GATE_FOR_GOOD = 3 };

AGATE_KERNEL_FUNCTION void agate_kernel_set_gate(uint64_t gate, uint32_t slot, uint8_t is_open)
{
    AGATE_KERNEL_STORE(uint8_t, gate + slot, is_open);
}

/* The host adds this to a word that says what a stream waits for. It is gone once the wait is. */
#define AGATE_KERNEL_WAIT_IS_SEEN UINT32_C(0x100)

#endif
