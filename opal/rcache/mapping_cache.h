/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of other processes' memory that is mapped here. */
#ifndef OPAL_RCACHE_MAPPING_CACHE_H
#define OPAL_RCACHE_MAPPING_CACHE_H

#include "rcache/descriptor.h"

struct mapping_entry;

void mapping_cache_configure(void);

/* Stops its thread, and drops every entry. All have been released. */
void mapping_cache_clear(void);

/* A reference to the descriptor's memory, or NULL if it is not mapped in the context. */
struct mapping_entry *mapping_cache_find(const struct descriptor *wanted,
                                         const struct context *context);

/* Maps it, with the answer to peer_ask_for_memory(), and closes that connection. */
agate_status_t mapping_cache_add(const struct descriptor *wanted, struct context *context,
                                 int connection, struct mapping_entry **entry);

void *mapping_cache_base(const struct mapping_entry *entry);
void mapping_cache_release(struct mapping_entry *entry, bool work_may_be_queued);

/* See agate_mapping_trim(). Returns the bytes that are left. */
size_t mapping_cache_trim(bool all);

/* See agate_mapping_try_drop(). */
agate_status_t mapping_cache_try_drop(struct mapping_entry *entry, bool *dropped);

#endif
