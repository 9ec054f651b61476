/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/presence.h"

#include "util/clock.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SLOTS = 2, VALID_MS = 10 };

void presence_init(struct presence *presence, const uint8_t *uuid)
{
    *presence = (struct presence){.uuid = uuid, .socket = -1, .slot = -1};
    pthread_mutex_init(&presence->lock, NULL);
}

void presence_destroy(struct presence *presence)
{
    if (presence->socket >= 0) {
        close(presence->socket);
    }
    pthread_mutex_destroy(&presence->lock);
}

static socklen_t address_of(const struct presence *presence, int slot, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end = address->sun_path + 1;
    end += sprintf(end, "agate-device-%d-", slot);
    for (int i = 0; i < AGATE_UUID_SIZE; i++) {
        end += sprintf(end, "%02x", presence->uuid[i]);
    }
    return (socklen_t) (end - (char *) address);
}

static bool look(struct presence *presence)
{
    struct sockaddr_un address;
    if (presence->socket < 0) {
        presence->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    }
    if (presence->socket < 0) {
        return false;
    }
    for (int slot = 0; presence->slot < 0 && slot < SLOTS; slot++) {
        socklen_t length = address_of(presence, slot, &address);
        presence->slot =
            bind(presence->socket, (struct sockaddr *) &address, length) == 0 ? slot : -1;
    }
    if (presence->slot < 0) {
        return errno == EADDRINUSE;
    }
    /* Nothing is ever sent. EPERM means that the other is connected to a third. */
    socklen_t length = address_of(presence, 1 - presence->slot, &address);
    return connect(presence->socket, (struct sockaddr *) &address, length) == 0 || errno == EPERM;
}

bool presence_has_company(struct presence *presence)
{
    int64_t now = clock_coarse_ms();
    if (now >= presence->valid_until_ms && pthread_mutex_trylock(&presence->lock) == 0) {
        presence->has_company = look(presence);
        presence->valid_until_ms = now + VALID_MS;
        pthread_mutex_unlock(&presence->lock);
    }
    return presence->has_company;
}
