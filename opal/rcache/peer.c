/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/peer.h"

#include "accelerator/event.h"

#include <agate/share.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void close_tokens(const agate_share_token_t *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tokens[i].fd >= 0) {
            close(tokens[i].fd);
        }
    }
}

/* The token is to be closed, also after a failure. */
static agate_status_t receive_token(int connection, agate_share_token_t *token)
{
    struct reply reply;
    TRY(channel_receive(connection, &reply, sizeof reply, &token->fd));
    if (reply.status != AGATE_SUCCESS) {
        return FAIL((agate_status_t) reply.status, "the owner answers: %.*s",
                    (int) sizeof reply.data, (const char *) reply.data);
    }
    token->size = reply.size;
    memcpy(token->data, reply.data, sizeof token->data);
    return AGATE_SUCCESS;
}

static agate_status_t ask(uint64_t owner, enum request_type type, const struct span_key *key,
                          int *connection)
{
    TRY(channel_connect(owner, param_number("rcache_timeout_ms"), connection));
    agate_status_t status =
        channel_send(*connection, &(struct request){type, *key}, sizeof(struct request), -1);
    if (status != AGATE_SUCCESS) {
        close(*connection);
        *connection = -1;
    }
    return status;
}

agate_status_t peer_ask_for_memory(uint64_t owner, const struct span_key *key, int *connection)
{
    return ask(owner, REQUEST_MEMORY, key, connection);
}

agate_status_t peer_receive_memory(int connection, size_t size, struct peer_memory **received)
{
    struct peer_memory *memory = *received = malloc(sizeof *memory);
    if (memory == NULL) {
        return FAIL_NO_MEMORY();
    }
    memory->count = 0;
    for (uint64_t missing = size; missing > 0;) {
        agate_share_token_t *token = &memory->tokens[memory->count++];
        TRY(receive_token(connection, token));
        if (token->size > missing ||
            (token->size < missing && memory->count == AGATE_EXPORT_MAX_ALLOCATIONS)) {
            return FAIL(AGATE_ERR_SYSTEM, "the owner's answer does not match the descriptor");
        }
        missing -= token->size;
    }
    return AGATE_SUCCESS;
}

void peer_memory_destroy(struct peer_memory *memory)
{
    if (memory != NULL) {
        close_tokens(memory->tokens, memory->count);
    }
    free(memory);
}

static agate_status_t exchange_keys(int connection, const struct key_list *list,
                                    agate_share_token_t *token)
{
    TRY(channel_send(connection, &(struct request){.type = REQUEST_FIND_FREED},
                     sizeof(struct request), -1));
    TRY(channel_send(connection, list, sizeof *list, -1));
    return receive_token(connection, token);
}

void peer_find_freed(uint64_t owner, const struct key_list *list, int64_t patience_ms,
                     bool freed[MAX_KEYS])
{
    agate_share_token_t token = {.fd = -1};
    int connection;
    agate_status_t status = channel_connect(owner, patience_ms, &connection);
    if (status == AGATE_SUCCESS) {
        status = exchange_keys(connection, list, &token);
        close(connection);
    }
    close_tokens(&token, 1);
    for (size_t i = 0; i < list->count; i++) {
        freed[i] = status == AGATE_SUCCESS ? token.data[i] != 0 : status == AGATE_ERR_NOT_FOUND;
    }
}

agate_status_t peer_open_event(uint64_t owner, const struct span_key *key, agate_device_t *device,
                               agate_event_t **event)
{
    agate_share_token_t token;
    int connection;
    TRY(ask(owner, REQUEST_EVENT, key, &connection));
    agate_status_t status = receive_token(connection, &token);
    close(connection);
    if (status == AGATE_SUCCESS) {
        status = event_create_shared(device, &token, event);
    }
    close_tokens(&token, 1);
    return status;
}
