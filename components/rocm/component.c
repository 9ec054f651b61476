/* SPDX-License-Identifier: BSD-3-Clause */
/* AMD GPUs, through the HIP runtime. */
#include "library.h"
#include "ops.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const agate_services_t *services;

static const agate_param_spec_t params[] = {
    {.name = "accelerator_rocm_library",
     .type = AGATE_PARAM_STRING,
     .default_text = "",
     .help = "The libamdhip64 to load if the application has loaded none. Empty means the one on "
             "the library path, or in $ROCM_PATH/lib or /opt/rocm/lib."},
    {.name = "accelerator_rocm_memory_pools",
     .type = AGATE_PARAM_BOOL,
     .default_text = "false",
     .help = "Serve stream-ordered allocations from HIP's memory pools, which AMD marks as beta."},
};

static agate_status_t rocm_open(const agate_services_t *offered)
{
    services = offered;
    TRY(require_not_exiting());
    return library_expect();
}

static bool rocm_driver_in_use(void)
{
    return !exiting && library_in_use();
}

static bool rocm_driver_is_present(void)
{
    return !exiting && library_is_present();
}

static agate_status_t rocm_start(int *count)
{
    int coherent = 0;
    TRY(require_not_exiting());
    TRY(runtime_start(count));
    if (runtime.version < HIP_RELEASE_NUMBER(5, 7)) {
        TRY(HIP(0, hipDeviceGetAttribute, &coherent, hipDeviceAttributePageableMemoryAccess, 0));
    }
    claims_pageable_memory = coherent != 0;
    return contexts_start(*count);
}

/* "0000:c1:00.0". The attributes that give its parts leave out the function. */
static agate_pci_address_t parse_pci_address(const char *text)
{
    static const char ends[] = "::.";
    unsigned long parts[sizeof ends];
    for (size_t i = 0; i < sizeof ends; i++) {
        char *end;
        parts[i] = strtoul(text, &end, 16);
        if (end == text || *end != ends[i]) {
            return (agate_pci_address_t){.known = false};
        }
        text = end + 1;
    }
    return (agate_pci_address_t){(uint32_t) parts[0], (uint8_t) parts[1], (uint8_t) parts[2],
                                 (uint8_t) parts[3], true};
}

/* All GPUs without a serial number have the UUID "XX", but peers tell devices apart by it. */
static agate_status_t identify(int ordinal, agate_vendor_device_t *device)
{
    hipUUID uuid = {{0}};
    char address[32] = "";
    TRY(HIP(ordinal, hipDeviceGetUuid, &uuid, ordinal));
    TRY(HIP(ordinal, hipDeviceGetPCIBusId, address, sizeof address - 1, ordinal));
    device->pci = parse_pci_address(address);
    if (uuid.bytes[0] == 'X' || uuid.bytes[0] == '\0') {
        snprintf(uuid.bytes, sizeof uuid.bytes, "%.15s", address);
    }
    memcpy(device->uuid, uuid.bytes, sizeof device->uuid);
    return AGATE_SUCCESS;
}

static agate_status_t offer_if(int ordinal, hipDeviceAttribute_t attribute, uint64_t capability,
                               agate_vendor_device_t *device)
{
    int supported = 0;
    TRY(HIP(ordinal, hipDeviceGetAttribute, &supported, attribute, ordinal));
    device->capabilities |= supported ? capability : 0;
    return AGATE_SUCCESS;
}

static agate_status_t rocm_device_describe(int ordinal, agate_vendor_device_t *device)
{
    size_t memory_size;
    TRY(HIP(ordinal, hipDeviceGetName, device->name, sizeof device->name, ordinal));
    TRY(HIP(ordinal, hipDeviceTotalMem, &memory_size, ordinal));
    TRY(identify(ordinal, device));
    device->memory_size = memory_size;
    device->capabilities = AGATE_CAP_HOST_REGISTER | AGATE_CAP_COPY_2D | AGATE_CAP_SHARE_MEMORY |
                           AGATE_CAP_SHARE_EVENTS;
    int compute_units = 0;
    TRY(HIP(ordinal, hipDeviceGetAttribute, &compute_units, hipDeviceAttributeMultiprocessorCount,
            ordinal));
    device->multiprocessors = (uint64_t) compute_units;
    if (kernels_built()) {
        device->capabilities |= AGATE_CAP_KERNELS | AGATE_CAP_STREAM_VALUES;
    }
    if (runtime.hsa_amd_portable_export_dmabuf != NULL) {
        device->capabilities |= AGATE_CAP_DMABUF;
    }
    if (services->param_number("accelerator_rocm_memory_pools")) {
        TRY(offer_if(ordinal, hipDeviceAttributeMemoryPoolsSupported, AGATE_CAP_MEMORY_POOLS,
                     device));
    }
    return offer_if(ordinal, hipDeviceAttributeManagedMemory, AGATE_CAP_MANAGED, device);
}

static agate_status_t rocm_device_can_access(int ordinal, int peer, bool *can_access)
{
    int answer;
    TRY(require_not_exiting());
    TRY(HIP(ordinal, hipDeviceCanAccessPeer, &answer, ordinal, peer));
    *can_access = answer != 0;
    return AGATE_SUCCESS;
}

#define X(name) .name = rocm_##name,
static const agate_component_ops_t ops = {.close = contexts_stop,
                                          X(open) X(driver_in_use) X(driver_is_present) X(start)
                                              X(device_describe) X(device_can_access) ROCM_OPS(X)};
#undef X

AGATE_COMPONENT(rocm) = {
    AGATE_COMPONENT_HEADER,
    .name = "rocm",
    .description = "AMD GPUs, through the HIP runtime of ROCm 5 to 7",
    .caveat = "It has not run on AMD hardware, only over a simulated HIP runtime. Check it on "
              "yours with: agate-conformance rocm",
    .flags = AGATE_COMPONENT_CHECK_KERNELS | AGATE_COMPONENT_VALUES_BY_KERNELS,
    .native_stream_type = "hipStream_t",
    .params = params,
    .param_count = COUNT_OF(params),
    .ops = &ops,
};
