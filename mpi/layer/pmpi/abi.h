/* SPDX-License-Identifier: BSD-3-Clause */
/* The binary interfaces of MPI libraries. Shared by the layer and agate-run. */
#ifndef AGATE_MPI_ABI_H
#define AGATE_MPI_ABI_H

#include "image.h"

enum abi { ABI_UNKNOWN, ABI_OPENMPI, ABI_MPICH, ABI_STANDARD, ABI_COUNT };

/* The name that the layer's file, its pkg-config module and `agate-run --mpi` use. */
const char *abi_name(enum abi abi);
enum abi abi_from_name(const char *name);

/* Whether the object implements MPI, in whatever ABI. */
bool abi_is_mpi(const struct image *object);

/* ABI_UNKNOWN if the object is not an MPI library, or has none of these ABIs. */
enum abi abi_of_library(const struct image *object);

#endif
