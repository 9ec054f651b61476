/* SPDX-License-Identifier: BSD-3-Clause */
/* /etc/ld.so.cache, in which ldconfig lists the libraries of the system's folders. */
#ifndef AGATE_RUN_LOADER_CACHE_H
#define AGATE_RUN_LOADER_CACHE_H

#include <stddef.h>

/* Gives the next path for `soname`, or NULL. There may be one for each architecture. `position`
 * starts at 0. */
const char *loader_cache_next(const char *soname, size_t *position);

#endif
