/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/vendor.h"

#include <string.h>

static const struct {
    const char *component;
    const char *memory_kind;
} vendors[VENDOR_COUNT] = {
    [VENDOR_CUDA] = {"cuda", "cuda"},
    [VENDOR_ROCM] = {"rocm", "rocm"},
    [VENDOR_ZE] = {"ze", "level_zero"},
    [VENDOR_SIM] = {"sim", "agate_sim"},
};

enum vendor vendor_of(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    enum vendor vendor = agate_device_get_info(device, &info) == AGATE_SUCCESS ? 0 : VENDOR_COUNT;
    while (vendor < VENDOR_COUNT && strcmp(info.component, vendors[vendor].component) != 0) {
        vendor++;
    }
    return vendor;
}

bool vendor_is_available(enum vendor vendor)
{
    bool available = false;
    agate_component_is_available(vendors[vendor].component, &available);
    return available;
}

const char *vendor_memory_kind(enum vendor vendor)
{
    return vendors[vendor].memory_kind;
}
