/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi.h"

#include <string.h>
#include <strings.h>

static const char *const names[ABI_COUNT] = {
    [ABI_UNKNOWN] = "unknown",
    [ABI_OPENMPI] = "openmpi",
    [ABI_MPICH] = "mpich",
    [ABI_STANDARD] = "abi",
};

const char *abi_name(enum abi abi)
{
    return names[abi];
}

enum abi abi_from_name(const char *name)
{
    for (enum abi abi = ABI_OPENMPI; abi < ABI_COUNT; abi++) {
        if (strcasecmp(name, names[abi]) == 0) {
            return abi;
        }
    }
    return ABI_UNKNOWN;
}

/* Neither the layer nor, in practice, a profiler defines this. */
bool abi_is_mpi(const struct image *object)
{
    return image_export(object, "PMPI_Get_library_version");
}

/* Vendors name their libraries as they please, so an ABI is told by a symbol that its <mpi.h> makes
 * programs refer to. The standard ABI has no such symbol, but the standard fixes its library's
 * name; that is tested first, since the library is built from the code of one of the others. */
enum abi abi_of_library(const struct image *object)
{
    static const char standard_name[] = "libmpi_abi.so";
    if (!abi_is_mpi(object)) {
        return ABI_UNKNOWN;
    }
    const char *soname = image_text(object, DT_SONAME);
    if (soname && strncmp(soname, standard_name, sizeof standard_name - 1) == 0) {
        return ABI_STANDARD;
    }
    if (image_export(object, "MPIR_Dup_fn")) {
        return ABI_MPICH;
    }
    /* Open MPI 6 defines it in a library that libmpi depends on. */
    if (image_mentions(object, "ompi_mpi_comm_world")) {
        return ABI_OPENMPI;
    }
    return image_export(object, "PMPI_Abi_get_version") ? ABI_STANDARD : ABI_UNKNOWN;
}
