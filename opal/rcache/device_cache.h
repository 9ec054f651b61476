/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of registrations of device and managed memory. Nothing hooks the allocator: an entry
 * counts only if the driver still gives the same base, size and buffer id. */
#ifndef OPAL_RCACHE_DEVICE_CACHE_H
#define OPAL_RCACHE_DEVICE_CACHE_H

#include "rcache/registration.h"

void device_cache_configure(size_t max_entries, size_t max_bytes);
void device_cache_clear(void);

/* `pointer` describes `ptr`. */
agate_status_t device_cache_get(const struct pointer *pointer, const void *ptr, size_t size,
                                agate_registration_t **registration);
agate_status_t device_cache_retain(agate_registration_t *registration);
agate_status_t device_cache_release(agate_registration_t *registration);

/* Lets peers open it. Takes over the reference to `context`, in which their requests are served. */
void device_cache_mark_exported(agate_registration_t *registration, struct context *context);

/* A reference to that context, if the memory is exported and the application still holds it. */
agate_status_t device_cache_find_exported(const struct span_key *key, struct context **context);

#endif
