/* SPDX-License-Identifier: BSD-3-Clause */
#include "native.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { MOST = 64 };

static void *look_up(const char *name)
{
    void *loader = dlopen("libze_loader.so.1", RTLD_NOW);
    return loader != NULL ? dlsym(loader, name) : NULL;
}

bool native_has(const char *name)
{
    return look_up(name) != NULL;
}

void *native_symbol(const char *name)
{
    void *symbol = look_up(name);
    ck_assert_msg(symbol != NULL, "%s", dlerror());
    return symbol;
}

const void *native_standin_symbol(const char *name)
{
    const char *path = getenv("ZE_ENABLE_ALT_DRIVERS");
    void *standin = path != NULL ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : NULL;
    return standin != NULL ? dlsym(standin, name) : NULL;
}

static ze_device_handle_t gpu_of(ze_driver_handle_t driver, int ordinal)
{
    ze_device_handle_t devices[MOST];
    uint32_t count = 0;
    ZE_OK(zeDeviceGet, driver, &count, NULL);
    ck_assert_uint_le(count, MOST);
    ZE_OK(zeDeviceGet, driver, &count, devices);
    for (uint32_t i = 0; i < count; i++) {
        ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
        ZE_OK(zeDeviceGetProperties, devices[i], &properties);
        if (properties.type == ZE_DEVICE_TYPE_GPU && ordinal-- == 0) {
            return devices[i];
        }
    }
    return NULL;
}

ze_driver_handle_t native_driver(void)
{
    ze_driver_handle_t drivers[MOST];
    uint32_t count = 0;
    ZE_OK(zeInit, 0);
    ZE_OK(zeDriverGet, &count, NULL);
    ck_assert_uint_le(count, MOST);
    ZE_OK(zeDriverGet, &count, drivers);
    for (uint32_t i = 0; i < count; i++) {
        if (gpu_of(drivers[i], 0) != NULL) {
            return drivers[i];
        }
    }
    ck_abort_msg("no Level Zero driver has a GPU");
    return NULL;
}

ze_device_handle_t native_device(int ordinal)
{
    ze_device_handle_t device = gpu_of(native_driver(), ordinal);
    ck_assert_ptr_nonnull(device);
    return device;
}

ze_context_handle_t native_context(void)
{
    ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context;
    ZE_OK(zeContextCreate, native_driver(), &description, &context);
    return context;
}

void *native_alloc(ze_context_handle_t context, ze_device_handle_t device, size_t size)
{
    ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *ptr;
    ZE_OK(zeMemAllocDevice, context, &description, size, 0, device, &ptr);
    return ptr;
}

static uint32_t compute_group(ze_device_handle_t device)
{
    ze_command_queue_group_properties_t groups[MOST] = {0};
    uint32_t count = 0, group = 0;
    ZE_OK(zeDeviceGetCommandQueueGroupProperties, device, &count, NULL);
    ck_assert_uint_le(count, MOST);
    for (uint32_t i = 0; i < count; i++) {
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    }
    ZE_OK(zeDeviceGetCommandQueueGroupProperties, device, &count, groups);
    while (group < count && !(groups[group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)) {
        group++;
    }
    return group;
}

ze_command_list_handle_t native_list(ze_context_handle_t context, int ordinal)
{
    ze_device_handle_t device = native_device(ordinal);
    ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .ordinal = compute_group(device),
                                           .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_command_list_handle_t list;
    ZE_OK(zeCommandListCreateImmediate, context, device, &description, &list);
    ZE_OK(zeCommandListReset, list); /* or the loader's lifetime check takes it for closed */
    return list;
}

struct native_event native_event(ze_context_handle_t context)
{
    ze_event_pool_desc_t pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                 .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                 .count = 1};
    ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                   .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    struct native_event event;
    ZE_OK(zeEventPoolCreate, context, &pool, 0, NULL, &event.pool);
    ZE_OK(zeEventCreate, event.pool, &description, &event.handle);
    return event;
}

void native_event_destroy(struct native_event event)
{
    ZE_OK(zeEventDestroy, event.handle);
    ZE_OK(zeEventPoolDestroy, event.pool);
}

void native_list_sync(ze_context_handle_t context, ze_command_list_handle_t list)
{
    struct native_event idle = native_event(context);
    ZE_OK(zeCommandListAppendBarrier, list, idle.handle, 0, NULL);
    ZE_OK(zeEventHostSynchronize, idle.handle, UINT64_MAX);
    native_event_destroy(idle);
}

void native_list_destroy(ze_context_handle_t context, ze_command_list_handle_t list)
{
    native_list_sync(context, list);
    ZE_OK(zeCommandListDestroy, list);
}

static void *extension(const char *name)
{
    void *address;
    ZE_OK(zeDriverGetExtensionFunctionAddress, native_driver(), name, &address);
    return address;
}

void native_import(void *ptr, size_t size)
{
    ze_result_t (*import)(ze_driver_handle_t, void *, size_t);
    import = (__typeof__(import)) extension("zexDriverImportExternalPointer");
    ck_assert_uint_eq(import(native_driver(), ptr, size), ZE_RESULT_SUCCESS);
}

void native_release_import(void *ptr)
{
    ze_result_t (*release)(ze_driver_handle_t, void *);
    release = (__typeof__(release)) extension("zexDriverReleaseImportedPointer");
    ck_assert_uint_eq(release(native_driver(), ptr), ZE_RESULT_SUCCESS);
}

bool native_is_imported(void *ptr)
{
    void *base;
    ze_result_t (*find)(ze_driver_handle_t, void *, void **);
    find = (__typeof__(find)) extension("zexDriverGetHostPointerBaseAddress");
    return find(native_driver(), ptr, &base) == ZE_RESULT_SUCCESS;
}
