/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/owner.h"

#include "accelerator/event.h"
#include "rcache/channel.h"
#include "rcache/device_cache.h"
#include "util/base.h"
#include "util/log.h"
#include "util/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

enum { RETRY_MS = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t our_name; /* 0 while the thread is not running */
static pthread_t thread;
static int listener = -1, stop_signal = -1;
static int spare = -1; /* held only to be given up for a peer, when the process has no other */

struct session {
    int connection;
    struct context *context;
};

/* Sends a token, or with a failure nothing; either way its descriptor is closed. */
static agate_status_t send_token(int connection, agate_status_t status, agate_share_token_t *token)
{
    if (status == AGATE_SUCCESS) {
        struct reply reply = {.size = token->size};
        memcpy(reply.data, token->data, sizeof reply.data);
        status = channel_send(connection, &reply, sizeof reply, token->fd);
    }
    if (token->fd >= 0) {
        close(token->fd);
    }
    return status;
}

bool owner_needs_no_context(const agate_device_t *device, agate_memory_origin_t origin)
{
    return origin == AGATE_ORIGIN_VMM && device_has(device, AGATE_CAP_DURABLE_MEMORY);
}

static agate_status_t send_allocation(void *state, const struct pointer *allocation)
{
    const struct session *session = state;
    agate_share_token_t token = {.fd = -1, .size = allocation->facts.size};
    bool outlived_context = owner_needs_no_context(allocation->device, allocation->facts.origin) &&
                            !context_alive(session->context);
    agate_status_t status =
        outlived_context ? session->context->ops->mem_export(NULL, &allocation->facts, &token)
                         : IN_CONTEXT(session->context, mem_export, &allocation->facts, &token);
    return send_token(session->connection, status, &token);
}

static agate_status_t send_memory(int connection, const struct span_key *key)
{
    struct session session = {connection, NULL};
    TRY(span_check(key));
    TRY(device_cache_find_exported(key, &session.context));
    agate_status_t status = span_visit(key, send_allocation, &session);
    context_release(session.context);
    return status;
}

static agate_status_t receive_plain(int connection, void *message, size_t size)
{
    int stray;
    TRY(channel_receive(connection, message, size, &stray));
    if (stray >= 0) {
        close(stray);
    }
    return AGATE_SUCCESS;
}

static agate_status_t send_freed(int connection)
{
    struct key_list list;
    agate_share_token_t token = {.fd = -1};
    TRY(receive_plain(connection, &list, sizeof list));
    for (size_t i = 0; i < min_size(list.count, MAX_KEYS); i++) {
        token.data[i] = span_check(&list.keys[i]) != AGATE_SUCCESS;
    }
    return send_token(connection, AGATE_SUCCESS, &token);
}

static agate_status_t answer(int connection, const struct request *request)
{
    agate_share_token_t token = {.fd = -1};
    switch (request->type) {
    case REQUEST_MEMORY:
        return send_memory(connection, &request->key);
    case REQUEST_EVENT:
        return send_token(connection, event_export_token(request->key.fingerprint, &token), &token);
    case REQUEST_FIND_FREED:
        return send_freed(connection);
    default:
        return FAIL(AGATE_ERR_UNSUPPORTED, "its libagate does not know this request");
    }
}

static agate_status_t serve(int connection)
{
    struct request request;
    TRY(receive_plain(connection, &request, sizeof request));
    struct reply failure = {.status = answer(connection, &request)};
    if (failure.status == AGATE_SUCCESS) {
        return AGATE_SUCCESS;
    }
    snprintf((char *) failure.data, sizeof failure.data, "%s", agate_error_detail());
    return channel_send(connection, &failure, sizeof failure, -1);
}

/* Forgotten first, or a fork in between could close whatever has the number by then. */
static void close_descriptor(int *fd)
{
    int closed = *fd;
    *fd = -1;
    if (closed >= 0) {
        close(closed);
    }
}

static void close_descriptors(void)
{
    close_descriptor(&listener);
    close_descriptor(&stop_signal);
    close_descriptor(&spare);
}

/* A peer that cannot be accepted would wait in the backlog until its time is up. Closing the
 * listener turns it away at once, and needs no descriptor. */
static agate_status_t accept_peer(int *connection)
{
    if (channel_accept(listener, connection) == AGATE_SUCCESS) {
        return AGATE_SUCCESS;
    }
    close_descriptor(&spare);
    agate_status_t status = channel_accept(listener, connection);
    if (status != AGATE_SUCCESS) {
        close_descriptor(&listener);
    }
    return status;
}

static void serve_next(void)
{
    int connection;
    agate_status_t status = accept_peer(&connection);
    if (status == AGATE_SUCCESS && connection >= 0) {
        status = channel_admit(connection);
        status = status == AGATE_SUCCESS ? serve(connection) : status;
        close(connection);
    }
    if (status != AGATE_SUCCESS) {
        log_message(AGATE_LOG_WARN, "a peer was not served: %s", agate_error_detail());
    }
}

static void hold_spare(void)
{
    if (spare < 0) {
        spare = fcntl(stop_signal, F_DUPFD_CLOEXEC, 0);
    }
}

static void *serve_until_stopped(void *name)
{
    for (;;) {
        if (listener >= 0 || channel_listen(*(const uint64_t *) name, &listener) == AGATE_SUCCESS) {
            hold_spare();
        }
        struct pollfd watched[] = {{stop_signal, POLLIN, 0}, {listener, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), listener >= 0 ? -1 : RETRY_MS);
        if (watched[0].revents != 0) {
            return NULL;
        }
        if (watched[1].revents != 0) {
            serve_next();
        }
    }
}

static agate_status_t start_thread(void)
{
    static bool watching_forks;
    static uint64_t name;
    /* A forked worker's copy of the socket would take peers' calls long after we had gone. */
    if (!watching_forks && pthread_atfork(NULL, NULL, close_descriptors) != 0) {
        return FAIL_NO_MEMORY();
    }
    watching_forks = true;
    if (getrandom(&name, sizeof name, 0) != sizeof name) {
        return FAIL_ERRNO("cannot draw a name for the sharing socket");
    }
    name |= 1;
    TRY(channel_listen(name, &listener));
    stop_signal = eventfd(0, EFD_CLOEXEC);
    if (stop_signal < 0) {
        return FAIL_ERRNO("cannot create an eventfd");
    }
    hold_spare();
    TRY(thread_start(&thread, serve_until_stopped, &name));
    our_name = name;
    return AGATE_SUCCESS;
}

agate_status_t owner_publish(struct descriptor *descriptor, const agate_device_t *device,
                             agate_descriptor_t *bytes)
{
    if (our_name == 0) {
        pthread_mutex_lock(&lock);
        agate_status_t status = our_name == 0 ? start_thread() : AGATE_SUCCESS;
        if (status != AGATE_SUCCESS) {
            close_descriptors();
        }
        pthread_mutex_unlock(&lock);
        TRY(status);
    }
    descriptor->owner = our_name;
    return descriptor_encode(descriptor, device, bytes);
}

void owner_stop(void)
{
    if (our_name != 0 && eventfd_write(stop_signal, 1) == 0) {
        pthread_join(thread, NULL);
    }
    close_descriptors();
    our_name = 0;
}

bool owner_is_us(uint64_t owner)
{
    return owner != 0 && owner == our_name;
}

agate_status_t owner_check_exported(const struct span_key *key)
{
    struct context *context;
    TRY(span_check(key));
    TRY(device_cache_find_exported(key, &context));
    context_release(context);
    return AGATE_SUCCESS;
}
