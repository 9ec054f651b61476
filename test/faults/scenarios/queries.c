/* SPDX-License-Identifier: BSD-3-Clause */
/* What the library says about itself, the devices and pointers. */
#include "scenario.h"

enum { SIZE = 3000 };

static void listings(void)
{
    agate_component_info_t component = AGATE_SIZED(agate_component_info_t);
    agate_param_info_t param = AGATE_SIZED(agate_param_info_t);
    agate_route_info_t counts = AGATE_SIZED(agate_route_info_t);
    int count, devices = 0;
    EXPECT(agate_version()[0] != '\0' && agate_capability_name(AGATE_CAP_KERNELS) != NULL);
    DO(agate_component_count(&count));
    for (int i = 0; i < count; i++) {
        DO(agate_component_get_info(i, &component));
        devices += component.device_count;
        bool available;
        DO(agate_component_is_available(component.name, &available));
        EXPECT(available == component.live);
    }
    DO(agate_device_count(&count));
    EXPECT(count == devices);
    DO(agate_param_count(&count));
    DO(agate_param_get_info(count - 1, &param));
    DO(agate_param_find("rcache_max_mappings", &param));
    EXPECT(param.number == 2);
    static const agate_param_spec_t own = {"test_depth", AGATE_PARAM_INT, "3", "Of nothing.", 0, 0,
                                           NULL};
    DO(agate_param_declare("test_", &own, 1, sizeof own));
    DO(agate_param_find(own.name, &param));
    EXPECT(param.number == 3);
    DO(agate_route_count(&count));
    DO(agate_route_get_info(count - 1, &counts));
}

static void devices(void)
{
    agate_device_t *device = first_device(), *other = device_of(component_name, 1), *found;
    agate_locality_t locality = AGATE_SIZED(agate_locality_t);
    bool answer;
    int index;
    size_t available = 1;
    const void *anchor = memory(AGATE_MEMORY_DEVICE, SIZE);
    DO_UNLESS(AGATE_ERR_UNSUPPORTED, agate_mem_available(anchor, &available));
    EXPECT(available > 0);
    DO(agate_device_get_index(device, &index));
    DO(agate_device_get(index, &found));
    EXPECT(found == device);
    DO(agate_device_get_current(&found));
    DO(agate_device_can_access(device, other != NULL ? other : device, &answer));
    DO(agate_device_memory_possible(&answer));
    EXPECT(answer);
    DO(agate_device_get_locality(device, &locality));
    EXPECT(locality.cpus[0] != '\0');
    DO(agate_device_for_local_rank(0, 1, &found));
}

static agate_pointer_info_t query(const void *ptr)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    DO(agate_pointer_query(ptr, &info));
    return info;
}

static void pointers(void)
{
    unsigned char *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    for (int again = 0; again < 2; again++) {
        agate_pointer_info_t info = query(ptr + 5);
        EXPECT(info.kind == AGATE_MEMORY_DEVICE && info.base == ptr);
        EXPECT(info.device == first_device());
        EXPECT(query(&info).kind == AGATE_MEMORY_PAGEABLE);
    }
    EXPECT(query(memory(AGATE_MEMORY_PINNED, SIZE)).kind == AGATE_MEMORY_PINNED);
}

static void queries(void)
{
    listings();
    devices();
    pointers();
}

const struct scenario query_scenarios[] = {
    {.name = "queries", .run = queries},
    {0},
};
