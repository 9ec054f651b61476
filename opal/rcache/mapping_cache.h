/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of other processes' memory that is mapped here. */
#ifndef OPAL_RCACHE_MAPPING_CACHE_H
#define OPAL_RCACHE_MAPPING_CACHE_H

#include "rcache/descriptor.h"

struct mapping_entry;

void mapping_cache_configure(void);

/* Stops its thread, and drops every entry. All have been released. */
void mapping_cache_clear(void);

/* A reference to the descriptor's memory, mapped at `*base` in the context. */
agate_status_t mapping_cache_get(const struct descriptor *wanted, struct context *context,
                                 struct mapping_entry **entry, void **base);
void mapping_cache_release(struct mapping_entry *entry, bool work_may_be_queued);

/* See agate_mapping_trim(). Returns the bytes that are left. */
size_t mapping_cache_trim(bool all);

#endif
