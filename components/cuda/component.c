/* SPDX-License-Identifier: BSD-3-Clause */
/* NVIDIA GPUs, through the CUDA Driver API. */
#include "ops.h"
#include "pool_ipc.h"

#include <stdlib.h>
#include <string.h>

const agate_services_t *services;
struct device *devices;
int device_count;
size_t two_row_limit;

static const agate_param_spec_t params[] = {
    {.name = "accelerator_cuda_two_row_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "64k",
     .help = "Copies from pinned memory to the device below this size are issued as 2D copies, "
             "which do not wait for the time slice of another process on the GPU. 0 turns that "
             "off, as MPS does.",
     .min = 0,
     .max = 1 << 20},
};

static agate_status_t cuda_open(const agate_services_t *offered)
{
    services = offered;
    two_row_limit = (size_t) services->param_number("accelerator_cuda_two_row_limit");
    return driver_open();
}

static bool cuda_driver_in_use(void)
{
    CUcontext current;
    return driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS;
}

/* Headers and drivers before CUDA 12.3 lack the attribute; a wrong "no" costs only speed. */
static bool is_under_mps(CUdevice handle)
{
    const CUdevice_attribute mps_enabled = (CUdevice_attribute) 133;
    int enabled = 0;
    return driver.cuDeviceGetAttribute(&enabled, mps_enabled, handle) == CUDA_SUCCESS && enabled;
}

static agate_status_t cuda_start(int *count)
{
    TRY(driver_start());
    TRY(CU(NO_DEVICE, cuDeviceGetCount, count));
    devices = calloc((size_t) *count + 1, sizeof *devices);
    if (devices == NULL) {
        return FAIL_NO_MEMORY();
    }
    for (device_count = 0; device_count < *count; device_count++) {
        TRY(CU(device_count, cuDeviceGet, &devices[device_count].handle, device_count));
    }
    return AGATE_SUCCESS;
}

static void cuda_close(void)
{
    pool_imports_forget();
    primary_contexts_release();
    free(devices);
    devices = NULL;
    device_count = 0;
}

static agate_status_t get_attribute(int ordinal, CUdevice_attribute attribute, int *value)
{
    return CU(ordinal, cuDeviceGetAttribute, value, attribute, devices[ordinal].handle);
}

static agate_status_t describe_capabilities(int ordinal, uint64_t *capabilities)
{
    /* A capability needs every attribute that it is listed with. */
    static const struct {
        CUdevice_attribute attribute;
        uint64_t capabilities;
    } needs[] = {
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING,
         AGATE_CAP_COPY_2D | AGATE_CAP_SHARE_MEMORY | AGATE_CAP_SHARE_EVENTS},
        {CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, AGATE_CAP_SHARE_EVENTS},
        {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, AGATE_CAP_MANAGED},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, AGATE_CAP_MEMORY_POOLS},
        {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, AGATE_CAP_HOST_REGISTER},
        {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, AGATE_CAP_DURABLE_MEMORY},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, AGATE_CAP_DURABLE_MEMORY},
        {CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, AGATE_CAP_DMABUF},
        /* These are given pinned memory by its host address. */
        {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
         AGATE_CAP_KERNELS | AGATE_CAP_STREAM_VALUES},
    };
    uint64_t known = 0, lacking = kernels_built() ? 0 : AGATE_CAP_KERNELS;
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        int supported = 0;
        TRY(get_attribute(ordinal, needs[i].attribute, &supported));
        known |= needs[i].capabilities;
        lacking |= supported ? 0 : needs[i].capabilities;
    }
    *capabilities = known & ~lacking;
    return AGATE_SUCCESS;
}

static agate_status_t cuda_device_describe(int ordinal, agate_vendor_device_t *device)
{
    CUdevice handle = devices[ordinal].handle;
    CUuuid uuid;
    size_t memory_size;
    int domain, bus, slot, multiprocessors;
    TRY(CU(ordinal, cuDeviceGetName, device->name, sizeof device->name, handle));
    TRY(CU(ordinal, cuDeviceGetUuid_v2, &uuid, handle));
    TRY(CU(ordinal, cuDeviceTotalMem, &memory_size, handle));
    TRY(get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, &domain));
    TRY(get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, &bus));
    TRY(get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, &slot));
    TRY(get_attribute(ordinal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &multiprocessors));
    device->multiprocessors = (uint64_t) multiprocessors;
    memcpy(device->uuid, uuid.bytes, sizeof device->uuid);
    device->memory_size = memory_size;
    device->time_sliced = !is_under_mps(handle);
    device->pci = (agate_pci_address_t){(uint32_t) domain, (uint8_t) bus, (uint8_t) slot, 0, true};
    return describe_capabilities(ordinal, &device->capabilities);
}

static agate_status_t cuda_device_can_access(int ordinal, int peer, bool *can_access)
{
    int answer;
    TRY(CU(ordinal, cuDeviceCanAccessPeer, &answer, devices[ordinal].handle, devices[peer].handle));
    *can_access = answer != 0;
    return AGATE_SUCCESS;
}

#define X(name) .name = cuda_##name,
static const agate_component_ops_t ops = {.open = cuda_open,
                                          .driver_in_use = cuda_driver_in_use,
                                          .driver_is_present = driver_is_usable,
                                          .start = cuda_start,
                                          .close = cuda_close,
                                          .device_describe = cuda_device_describe,
                                          .device_can_access = cuda_device_can_access,
                                          CUDA_OPS(X)};
#undef X

AGATE_COMPONENT(cuda) = {
    AGATE_COMPONENT_HEADER,
    .name = "cuda",
    .description = "NVIDIA GPUs, through the CUDA Driver API",
    .native_stream_type = "cudaStream_t",
    .params = params,
    .param_count = COUNT_OF(params),
    .ops = &ops,
};
