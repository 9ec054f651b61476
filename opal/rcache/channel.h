/* SPDX-License-Identifier: BSD-3-Clause */
/* The Unix socket between an owner and its peers: one request a connection, then the replies. Its
 * name is abstract, so nothing is left behind, and each end checks the other's user. */
#ifndef OPAL_RCACHE_CHANNEL_H
#define OPAL_RCACHE_CHANNEL_H

#include "rcache/span.h"

enum request_type { REQUEST_MEMORY = 1, REQUEST_EVENT = 2, REQUEST_FIND_FREED = 3 };

enum { MAX_KEYS = sizeof((agate_share_token_t *) 0)->data };

struct request {
    uint64_t type;
    struct span_key key;
};

/* Follows a REQUEST_FIND_FREED. The reply has a byte for each key, which is 1 if that is freed. */
struct key_list {
    uint64_t count;
    struct span_key keys[MAX_KEYS];
};

/* A request for memory is answered once for each allocation, unless one of them fails. */
struct reply {
    int64_t status;
    uint64_t size;
    unsigned char data[sizeof((agate_share_token_t *) 0)->data]; /* or the failure's detail */
};

agate_status_t channel_listen(uint64_t owner, int *listener);

/* `*connection` is -1 if nobody is waiting any more. After a failure somebody still is. */
agate_status_t channel_accept(int listener, int *connection);

/* For a connection that was accepted. Fails for a peer of another user. */
agate_status_t channel_admit(int connection);

/* AGATE_ERR_NOT_FOUND if nobody is listening. The limit holds for each later message too. */
agate_status_t channel_connect(uint64_t owner, int64_t patience_ms, int *connection);

/* `fd` is -1, or goes along. */
agate_status_t channel_send(int connection, const void *message, size_t size, int fd);

/* Whether channel_receive() would return at once. Fails from `deadline_ms`, by the coarse clock. */
agate_status_t channel_poll(int connection, int64_t deadline_ms, bool *is_ready);

/* Fails unless the message has exactly this size. `*fd` is -1 if none came, or on failure. */
agate_status_t channel_receive(int connection, void *message, size_t size, int *fd);

#endif
