/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef BENCH_BARE_LIBRARY_H
#define BENCH_BARE_LIBRARY_H

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stddef.h>

/* The MPI library underneath the layer, for bare_function(), or NULL. It is found by a function
 * that no layer replaces. */
static inline void *bare_library(void)
{
    Dl_info found;
    return dladdr(dlsym(RTLD_DEFAULT, "PMPI_Wtick"), &found)
               ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
               : NULL;
}

/* By the C library's dlsym(), since the layer's would give the layer's function. */
static inline void *bare_function(void *library, const char *name)
{
    __typeof__(&dlsym) look_up = (__typeof__(&dlsym)) dlsym(dlopen(LIBDL_SO, RTLD_LAZY), "dlsym");
    return look_up(library, name);
}

#endif
