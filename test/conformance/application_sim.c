/* SPDX-License-Identifier: BSD-3-Clause */
#include "application.h"

#include "test/support/testing.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define SIM(call) ck_assert_int_eq(control()->call, SIM_OK)

static const struct sim_control *control(void)
{
    static const struct sim_component *component;
    agate_component_info_t info = AGATE_SIZED(agate_component_info_t);
    for (int i = 0; component == NULL && agate_component_get_info(i, &info) == AGATE_SUCCESS; i++) {
        if (strcmp(info.name, "sim") == 0) {
            component = dlsym(dlopen(info.path, RTLD_NOW), "agate_accelerator_sim_component");
        }
    }
    return component != NULL ? component->control : NULL;
}

static const struct sim_probe *probe(void)
{
    return &control()->probe;
}

static void *alloc(int ordinal, size_t size)
{
    void *ptr;
    sim_context_t current = *control()->current();
    struct sim_region request = {.device = ordinal,
                                 .context = current ? current : control()->default_context(ordinal),
                                 .shareable = true,
                                 .size = size};
    SIM(alloc(&request, &ptr));
    return ptr;
}

static void release(void *ptr)
{
    SIM(release(ptr));
}

static void *pool_alloc(int ordinal, size_t size, bool exportable)
{
    void *ptr;
    struct sim_region request = {
        .origin = AGATE_ORIGIN_POOL, .device = ordinal, .shareable = exportable, .size = size};
    SIM(alloc(&request, &ptr));
    return ptr;
}

static void *vmm_alloc(int ordinal, size_t parts, bool exportable, size_t *part_size)
{
    void *base;
    *part_size = SIM_PAGE_SIZE;
    SIM(reserve(parts * *part_size, &base));
    for (size_t i = 0; i < parts; i++) {
        int fd;
        struct sim_region request = {.origin = AGATE_ORIGIN_VMM,
                                     .device = ordinal,
                                     .shareable = exportable,
                                     .base = (char *) base + i * *part_size,
                                     .size = *part_size};
        SIM(create_backing(*part_size, &fd));
        SIM(map(&request, fd));
        close(fd);
    }
    return base;
}

static void vmm_free(void *ptr, size_t parts, size_t part_size)
{
    for (size_t i = 0; i < parts; i++) {
        release((char *) ptr + i * part_size);
    }
    control()->unreserve(ptr, parts * part_size);
}

static void pin(int ordinal, void *ptr, size_t size)
{
    struct sim_region request = {.kind = AGATE_MEMORY_PINNED,
                                 .device = ordinal,
                                 .context = control()->default_context(ordinal),
                                 .base = ptr,
                                 .size = size};
    SIM(pin(&request));
}

static uintptr_t current(void)
{
    return *control()->current();
}

static uintptr_t context_create(int ordinal)
{
    sim_context_t context;
    SIM(context_create(ordinal, &context));
    return context;
}

static void context_set_current(uintptr_t context)
{
    *control()->current() = context;
}

static void context_destroy(uintptr_t context)
{
    control()->context_destroy(context);
    context_set_current(current() == context ? 0 : current());
}

static void device_reset(int ordinal)
{
    control()->context_destroy(control()->default_context(ordinal));
}

static bool default_context_exists(int ordinal)
{
    struct sim_stats stats;
    (void) ordinal;
    probe()->get_stats(&stats);
    return stats.contexts > 0;
}

const struct application sim_application = {
    .component = "sim",
    .probe = probe,
    .alloc = alloc,
    .free = release,
    .pool_alloc = pool_alloc,
    .pool_free = release,
    .vmm_alloc = vmm_alloc,
    .vmm_free = vmm_free,
    .pin = pin,
    .unpin = release,
    .current = current,
    .context_create = context_create,
    .context_set_current = context_set_current,
    .context_destroy = context_destroy,
    .device_reset = device_reset,
    .default_context_exists = default_context_exists,
};
