/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/plain_memory.h"

#include <link.h>
#include <pthread.h>
#include <unistd.h>

/* What sbrk(0) returns. UCX and Open MPI hook that call, which then costs more than the driver's.
 */
extern void *__curbrk; /* NOLINT(bugprone-reserved-identifier): glibc's name */

struct span {
    uintptr_t start, end;
};

static struct span program_data;
static uintptr_t heap_start;

static bool holds(struct span span, uintptr_t address)
{
    return address >= span.start && address < span.end;
}

/* The first object is the program, and its last segment holds its variables. */
static int note_program_data(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void) size, (void) unused;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        if (program->dlpi_phdr[i].p_type == PT_LOAD) {
            program_data.start = program->dlpi_addr + program->dlpi_phdr[i].p_vaddr;
            program_data.end = program_data.start + program->dlpi_phdr[i].p_memsz;
        }
    }
    return 1;
}

__attribute__((constructor)) static void find_bounds(void)
{
    dl_iterate_phdr(note_program_data, NULL);
    heap_start = (uintptr_t) sbrk(0);
}

/* Never zero, so that a failure is not tried again. */
__attribute__((cold, noinline)) static struct span find_own_stack(void)
{
    pthread_attr_t attributes;
    void *start;
    size_t size;
    struct span stack = {1, 1};
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        if (pthread_attr_getstack(&attributes, &start, &size) == 0) {
            stack = (struct span){(uintptr_t) start, (uintptr_t) start + size};
        }
        pthread_attr_destroy(&attributes);
    }
    return stack;
}

/* Only the part in use is certain to be mapped, and a coroutine runs on some other stack. */
static bool is_on_own_stack(uintptr_t address)
{
    /* The layer is loaded with the program, so it can do without a call to find this. */
    static _Thread_local struct span stack __attribute__((tls_model("initial-exec")));
    if (stack.end == 0) {
        stack = find_own_stack();
    }
    uintptr_t frame = (uintptr_t) __builtin_frame_address(0);
    return holds((struct span){frame, stack.end}, address) && holds(stack, frame);
}

bool is_plain_memory(const void *address)
{
    uintptr_t number = (uintptr_t) address;
    return holds(program_data, number) || is_on_own_stack(number) ||
           holds((struct span){heap_start, (uintptr_t) __curbrk}, number);
}
