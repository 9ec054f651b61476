/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/pinned.h"

#include <sys/mman.h>

atomic_size_t pinned_registrations_with_seams;

static void (*placer)(const agate_device_t *device, void *ptr, size_t size);

void pinned_set_placer(void (*place)(const agate_device_t *device, void *ptr, size_t size))
{
    placer = place;
}

agate_status_t pinned_map(struct context *context, size_t size, void **ptr)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        error_set_errno("cannot map %zu bytes of host memory", size);
        return AGATE_ERR_NO_MEMORY;
    }
    madvise(pages, size, MADV_HUGEPAGE); /* halves the time to pin */
    if (placer != NULL) {
        placer(context->device, pages, size);
    }
    agate_status_t status = IN_CONTEXT(context, host_register, pages, size);
    if (status != AGATE_SUCCESS) {
        munmap(pages, size);
        return status;
    }
    *ptr = pages;
    return AGATE_SUCCESS;
}

void pinned_unmap(struct context *context, void *ptr, size_t size)
{
    RELEASE_IN_CONTEXT(context, host_unregister, ptr);
    munmap(ptr, size);
}
