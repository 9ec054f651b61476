/* SPDX-License-Identifier: BSD-3-Clause */
/* The importing side of sharing: asking an owner. */
#ifndef OPAL_RCACHE_PEER_H
#define OPAL_RCACHE_PEER_H

#include <agate/agate.h>

#include "rcache/channel.h"

/* The vendor's handles for a range of the owner's memory. */
struct peer_memory {
    size_t count;
    agate_share_token_t tokens[AGATE_EXPORT_MAX_ALLOCATIONS];
};

/* Sends the request, and does not wait. The caller closes `connection`. */
agate_status_t peer_ask_for_memory(uint64_t owner, const struct span_key *key, int *connection);

/* Waits for the answer. Pairs with peer_memory_destroy(), also after a failure. */
agate_status_t peer_receive_memory(int connection, size_t size, struct peer_memory **memory);
void peer_memory_destroy(struct peer_memory *memory);

/* Fetches the vendor's handle, and opens it in the caller's context on the device. */
agate_status_t peer_open_event(uint64_t owner, const struct span_key *key, agate_device_t *device,
                               agate_event_t **event);

/* Which of these the owner has freed: all if it is gone, and none if it does not answer. */
void peer_find_freed(uint64_t owner, const struct key_list *list, int64_t patience_ms,
                     bool freed[MAX_KEYS]);

#endif
