/* SPDX-License-Identifier: BSD-3-Clause */
#include "open_mpi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHECK_ADDR_SLOT = 0, MEM_COPY_SLOT = 6, MEM_MOVE_SLOT = 7 };

static void refuse(const char *libmpi, const char *why)
{
    fprintf(stderr, "cannot compare with %s: %s\n", libmpi, why);
    exit(EXIT_FAILURE);
}

struct open_mpi open_mpi_start(const char *libmpi, const void *device_memory)
{
    void *library = dlopen(libmpi, RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) {
        refuse(libmpi, dlerror());
    }
    const char *version = dlsym(library, "opal_version_string");
    void **table = dlsym(library, "opal_accelerator");
    int (*init)(int *, char ***) = dlsym(library, "MPI_Init");
    if (version == NULL || strncmp(version, "5.0.", 4) != 0 || table == NULL || init == NULL) {
        refuse(libmpi, "it is not Open MPI 5.0");
    }
    init(NULL, NULL);
    struct open_mpi open_mpi = {table[CHECK_ADDR_SLOT], table[MEM_COPY_SLOT], table[MEM_MOVE_SLOT],
                                dlsym(library, "MPI_Finalize")};
    int device;
    uint64_t flags;
    if (open_mpi.check_addr(device_memory, &device, &flags) <= 0) {
        refuse(libmpi, "its CUDA support is off");
    }
    printf("Open MPI is %s\n", version);
    return open_mpi;
}
