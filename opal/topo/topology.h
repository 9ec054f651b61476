/* SPDX-License-Identifier: BSD-3-Clause */
/* The machine's hwloc topology, read when it is first needed. */
#ifndef OPAL_TOPO_TOPOLOGY_H
#define OPAL_TOPO_TOPOLOGY_H

#include "accelerator/device.h"

#include <agate/topology.h>

#include <hwloc.h>

/* Lasts until topology_unload(). */
struct place {
    struct place *next;
    const agate_device_t *device;
    hwloc_obj_t near; /* the smallest part of the machine, with CPUs, that holds the device */
    agate_locality_t locality;
};

extern const struct param_table topo_params;

void topology_configure(void);
void topology_unload(void);
agate_status_t topology_place_of(const agate_device_t *device, const struct place **place);

#endif
