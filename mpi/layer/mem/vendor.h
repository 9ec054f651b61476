/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of accelerator, by the names that MPI has for them. */
#ifndef AGATE_MPI_MEM_VENDOR_H
#define AGATE_MPI_MEM_VENDOR_H

#include <agate/agate.h>
#include <stdbool.h>

enum vendor { VENDOR_CUDA, VENDOR_ROCM, VENDOR_ZE, VENDOR_SIM, VENDOR_COUNT };

/* VENDOR_COUNT for a component that MPI has no name for. */
enum vendor vendor_of(const agate_device_t *device);

/* Whether the layer would recognise that vendor's memory. It initialises no driver, so the program
 * may still set CUDA_VISIBLE_DEVICES and its like. */
bool vendor_is_available(enum vendor vendor);

/* Its name among the memory allocation kinds of MPI 4.1. */
const char *vendor_memory_kind(enum vendor vendor);

#endif
