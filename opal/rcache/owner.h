/* SPDX-License-Identifier: BSD-3-Clause */
/* The exporting side of sharing: a thread that hands peers the vendor's handles. They are made on
 * demand and not kept, since a kept one could stop the application's memory from being freed. */
#ifndef OPAL_RCACHE_OWNER_H
#define OPAL_RCACHE_OWNER_H

#include "rcache/span.h"

void owner_stop(void);

/* Whether a descriptor with this owner is our own. */
bool owner_is_us(uint64_t owner);

/* Whether this memory of ours may be opened now. */
agate_status_t owner_check_exported(const struct span_key *key);

#endif
