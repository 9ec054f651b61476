/* SPDX-License-Identifier: BSD-3-Clause */
/* Where each device sits in the machine, by hwloc. Include <agate/agate.h>. */
#ifndef AGATE_TOPOLOGY_H
#define AGATE_TOPOLOGY_H

#include <agate/base.h>
#include <agate/device.h>

/* Its strings belong to the library and last until the last agate_finalize(). */
typedef struct agate_locality {
    size_t struct_size;
    bool known;       /* if not, the device is described as equally near to every core */
    int package;      /* the operating system's number, or -1 if it is not near just one */
    int numa_node;    /* likewise */
    const char *cpus; /* the nearby logical CPUs, as "0-15,32-47" */
    const char *nic;  /* the nearest network adapter, RDMA ones first, or "" */
    agate_pci_address_t nic_pci;
} agate_locality_t;

/* The first call reads the machine's topology, which takes some tens of milliseconds. */
AGATE_API agate_status_t agate_device_get_locality(const agate_device_t *device,
                                                   agate_locality_t *locality);

/* The device for rank `local_rank` of the `local_size` ranks on this machine: one of those nearest
 * to the CPUs the process is bound to, shared out evenly. AGATE_ERR_NOT_FOUND if there is none. */
AGATE_API agate_status_t agate_device_for_local_rank(int local_rank, int local_size,
                                                     agate_device_t **device);

#endif
