/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <agate/mpix.h>, for a program that has the layer only when it is preloaded. */
#ifndef AGATE_TEST_MPIX_LOOKUP_H
#define AGATE_TEST_MPIX_LOOKUP_H

#include <agate/mpix.h>
#include <dlfcn.h>

#define MPIX(name) ((__typeof__(&MPIX_##name)) dlsym(RTLD_DEFAULT, "MPIX_" #name))

#endif
