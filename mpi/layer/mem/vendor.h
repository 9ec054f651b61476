/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of accelerator, by the names that MPI has for them. */
#ifndef AGATE_MPI_MEM_VENDOR_H
#define AGATE_MPI_MEM_VENDOR_H

#include <agate/agate.h>
#include <stdbool.h>

enum vendor { VENDOR_CUDA, VENDOR_ROCM, VENDOR_ZE, VENDOR_SIM, VENDOR_COUNT };

/* VENDOR_COUNT for a component that MPI has no name for. */
enum vendor vendor_of(const agate_device_t *device);

/* Whether its component is. Initialises the vendors' drivers, so it is only for answering the
 * program's own questions. */
bool vendor_is_live(enum vendor vendor);

/* Its name among the memory allocation kinds of MPI 4.1. */
const char *vendor_memory_kind(enum vendor vendor);

#endif
