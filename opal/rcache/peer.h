/* SPDX-License-Identifier: BSD-3-Clause */
/* The importing side of sharing: asking an owner. */
#ifndef OPAL_RCACHE_PEER_H
#define OPAL_RCACHE_PEER_H

#include "rcache/span.h"

/* Fetches the vendor's handles and maps them in the context. */
agate_status_t peer_import(uint64_t owner, const struct span_key *key, struct context *context,
                           agate_vendor_import_t *import);

/* AGATE_ERR_NOT_FOUND if the owner has freed the memory, or is gone. */
agate_status_t peer_check_allocated(uint64_t owner, const struct span_key *key);

#endif
