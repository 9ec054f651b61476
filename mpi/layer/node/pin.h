/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a part of the segment pinned in this process. Only speed depends on it. */
#ifndef AGATE_MPI_NODE_PIN_H
#define AGATE_MPI_NODE_PIN_H

#include <agate/agate.h>
#include <stdatomic.h>

/* A zeroed one holds nothing. */
struct pin {
    atomic_flag is_changing;
    bool was_refused;
    agate_registration_t *registration;
};

/* Pins the memory if it is not, as after a reset of the device. Works in the calling thread's
 * context, and may wait for the device if it has to pin. */
void pin_refresh(struct pin *pin, agate_device_t *device, void *memory, size_t size);

/* Before the memory is unmapped. */
void pin_release(struct pin *pin);

#endif
