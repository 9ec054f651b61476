/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

static const char *const names[ABI_COUNT] = {
    [ABI_UNKNOWN] = "unknown",
    [ABI_OPENMPI] = "openmpi",
    [ABI_MPICH] = "mpich",
    [ABI_STANDARD] = "abi",
};

static const struct {
    const char *pattern;
    enum abi abi;
} libraries[] = {
    {"libmpi_abi.so*", ABI_STANDARD},
    {"libmpi.so.40*", ABI_OPENMPI},
    {"libmpi.so.12*", ABI_MPICH},
    {"libmpich.so.12*", ABI_MPICH},
    /* Cray's MPICH names its library after the compiler. */
    {"libmpi_cray.so.12*", ABI_MPICH},
    {"libmpi_gnu*.so.12*", ABI_MPICH},
    {"libmpi_intel.so.12*", ABI_MPICH},
    {"libmpi_nvidia.so.12*", ABI_MPICH},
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

enum abi abi_of_library(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        if (fnmatch(libraries[i].pattern, slash ? slash + 1 : path, 0) == 0) {
            return libraries[i].abi;
        }
    }
    return ABI_UNKNOWN;
}
