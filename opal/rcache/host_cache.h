/* SPDX-License-Identifier: BSD-3-Clause */
/* Registrations of host memory. It can be unmapped without our knowing, and a stale pin would send
 * the device to the old pages; so no byte stays pinned once no handle covers it. */
#ifndef OPAL_RCACHE_HOST_CACHE_H
#define OPAL_RCACHE_HOST_CACHE_H

#include "rcache/registration.h"

/* A further reference to a handle for exactly this range, if one is held. */
bool host_cache_find(const agate_device_t *device, const void *ptr, size_t size,
                     agate_registration_t **registration);

agate_status_t host_cache_add(agate_device_t *device, const void *ptr, size_t size,
                              agate_registration_t **registration);
agate_status_t host_cache_retain(agate_registration_t *registration);
agate_status_t host_cache_release(agate_registration_t *registration);
void host_cache_clear(void);

#endif
