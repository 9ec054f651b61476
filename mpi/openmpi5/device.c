/* SPDX-License-Identifier: BSD-3-Clause */
#include "operations.h"
#include "report.h"

#include <stdatomic.h>

/* Level Zero has no current device, and with other vendors a thread need not have one. */
static agate_device_t *_Atomic last_in_use;

void device_note_in_use(agate_device_t *device)
{
    /* Reading first keeps the cache line shared between threads. */
    if (last_in_use != device) {
        last_in_use = device;
    }
}

agate_status_t device_for_id(int device_id, agate_device_t **device)
{
    if (device_id != OPAL_NO_DEVICE) {
        return agate_device_get(device_id, device);
    }
    agate_status_t status = agate_device_get_current(device);
    if (status == AGATE_SUCCESS && *device == NULL) {
        *device = last_in_use;
    }
    return status;
}

int get_device(int *device_id)
{
    REQUIRE(device_id);
    *device_id = OPAL_NO_DEVICE;
    agate_device_t *device;
    TRY(device_for_id(OPAL_NO_DEVICE, &device));
    return device != NULL ? outcome(__func__, agate_device_get_index(device, device_id))
                          : OPAL_SUCCESS;
}

int get_device_pci_attr(int device_id, struct opal_pci_address *address)
{
    REQUIRE(address);
    agate_device_t *device;
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    TRY(agate_device_get(device_id, &device));
    TRY(agate_device_get_info(device, &info));
    /* A domain cut to Open MPI's 16 bits would name another device. */
    if (!info.pci.known || info.pci.domain > UINT16_MAX) {
        return OPAL_ERR_NOT_AVAILABLE;
    }
    *address = (struct opal_pci_address){.domain = (uint16_t) info.pci.domain,
                                         .bus = info.pci.bus,
                                         .device = info.pci.device,
                                         .function = info.pci.function};
    return OPAL_SUCCESS;
}

int device_can_access_peer(int *can_access, int device_id, int peer_id)
{
    REQUIRE(can_access);
    agate_device_t *device, *peer;
    bool direct;
    TRY(agate_device_get(device_id, &device));
    TRY(agate_device_get(peer_id, &peer));
    TRY(agate_device_can_access(device, peer, &direct));
    *can_access = direct;
    return OPAL_SUCCESS;
}
