/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/teardown.h"

#include "core/progress.h"
#include "stream/channel.h"

#include <pthread.h>

/* Ahead of any count that is queued, and not so far that it wraps around. */
enum { FAR_AHEAD = 1 << 30 };

static LIST_HEAD(, channel) channels = LIST_HEAD_INITIALIZER(channels);

void channel_enlist(struct channel *channel)
{
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&channels, channel, link);
    pthread_mutex_unlock(&streams_lock);
}

/* Returns false if that had been done. */
static bool begin_closing(struct channel *channel)
{
    if (channel->is_closing) {
        return false;
    }
    channel->is_closing = true;
    flag_store(&own_end(channel)->total, channel->queued - channel->is_last_in_doubt);
    return true;
}

/* If the stream cannot be told to say so, it is never known to have passed. */
static void close_on_stream(const struct channel *channel)
{
    struct channel_end *end = own_end(channel);
    if (agate_stream_write_value(channel->stream->agate, &end->is_closed, true) != AGATE_SUCCESS) {
        flag_store(&end->is_stopping, true);
    }
}

void channel_close(struct channel *channel)
{
    pthread_mutex_lock(&streams_lock);
    bool was_open = begin_closing(channel);
    pthread_mutex_unlock(&streams_lock);
    if (was_open) {
        close_on_stream(channel);
    }
}

void channel_break(struct channel *channel)
{
    channel->is_last_in_doubt = true;
    channel_close(channel);
}

void channel_release(struct channel *channel)
{
    channel_close(channel);
    pthread_mutex_lock(&streams_lock);
    channel->is_released = true;
    pthread_mutex_unlock(&streams_lock);
}

void channels_close_on(const struct stream *stream)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct channel *channel = LIST_FIRST(&channels);
        while (channel && (channel->stream != stream || !begin_closing(channel))) {
            channel = LIST_NEXT(channel, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!channel) {
            return;
        }
        close_on_stream(channel);
    }
}

static bool has_stopped(const struct channel_end *end)
{
    return flag_load(&end->is_closed) || flag_load(&end->is_stopping);
}

static const char *find_failure(const struct channel *channel)
{
    const struct channel_end *other = other_end(channel);
    if (!has_stopped(other)) {
        return node_check_death(channel->member) ? node_death_reason : NULL;
    }
    bool is_starved =
        (int32_t) (awaited_for(channel, channel->queued) - flag_load(&other->total)) > 0;
    return is_starved
               ? "the peer's request was freed, or failed, before as many messages had passed"
               : NULL;
}

/* With the lock held. Returns whether it has found a failure, which the caller must see through. */
static bool review(struct channel *channel)
{
    if (channel->is_idle || channel->is_failing) {
        return false;
    }
    if (flag_load(&own_end(channel)->is_closed)) {
        channel->is_idle = true;
        flag_store(&own_end(channel)->has_let_go, true);
    } else if (!channel->failure) {
        const char *failure = find_failure(channel);
        channel->failure = failure;
        channel->is_failing = failure != NULL;
    } else {
        flag_store(&own_end(channel)->cancel, true);
        flag_store(&other_end(channel)->count, channel->queued + FAR_AHEAD);
    }
    return channel->is_failing;
}

/* A failure is raised in one pass, and its stream released in the next, so that whoever waits for
 * the stream finds the error. */
void channels_review(void)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct channel *channel = LIST_FIRST(&channels);
        while (channel && !review(channel)) {
            channel = LIST_NEXT(channel, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!channel) {
            return;
        }
        stream_note_error(channel->stream,
                          error_raise(comm_subject(channel->comm), "MPIX_Wait_enqueue",
                                      MPI_ERR_OTHER, channel->failure));
        channel->is_failing = false;
    }
}

/* With the lock held: the first of the stream's that may have messages to pass, after `channel`. */
static struct channel *next_unpassed(const struct stream *stream, struct channel *channel)
{
    channel = channel ? LIST_NEXT(channel, link) : LIST_FIRST(&channels);
    while (channel &&
           (channel->stream != stream || channel->is_idle || channel->passed == channel->queued)) {
        channel = LIST_NEXT(channel, link);
    }
    return channel;
}

void channels_read_counts(const struct stream *stream)
{
    for (struct channel *channel = NULL;;) {
        pthread_mutex_lock(&streams_lock);
        channel = next_unpassed(stream, channel);
        pthread_mutex_unlock(&streams_lock);
        if (!channel || (channel->passed = channel_read_count(channel)) != channel->queued) {
            return;
        }
    }
}

bool channels_are_passed(const struct stream *stream)
{
    pthread_mutex_lock(&streams_lock);
    bool are_passed = !next_unpassed(stream, NULL);
    pthread_mutex_unlock(&streams_lock);
    return are_passed;
}

static bool is_unused(const struct channel *channel)
{
    return channel->is_released && channel->is_idle &&
           (channel->role == RECEIVER || flag_load(&other_end(channel)->has_let_go) ||
            node_check_death(channel->member));
}

static void destroy_those(bool (*is_due)(const struct channel *))
{
    LIST_HEAD(, channel) due = LIST_HEAD_INITIALIZER(due);
    pthread_mutex_lock(&streams_lock);
    for (struct channel *channel = LIST_FIRST(&channels), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        if (!is_due || is_due(channel)) {
            LIST_REMOVE(channel, link);
            LIST_INSERT_HEAD(&due, channel, link);
        }
    }
    pthread_mutex_unlock(&streams_lock);
    for (struct channel *channel = LIST_FIRST(&due), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        channel_destroy(channel);
    }
}

void channels_tidy(void)
{
    channels_review();
    destroy_those(is_unused);
}

/* The streams are not touched: the program may have destroyed them. */
static bool try_to_conclude(void)
{
    bool is_over = true;
    struct channel *channel;
    pthread_mutex_lock(&streams_lock);
    LIST_FOREACH (channel, &channels, link) {
        if (!channel->is_idle) {
            begin_closing(channel);
            flag_store(&own_end(channel)->is_stopping, true);
        }
        is_over = is_over && ((channel->is_idle && channel->role == RECEIVER) ||
                              has_stopped(other_end(channel)) || node_check_death(channel->member));
    }
    pthread_mutex_unlock(&streams_lock);
    channels_review();
    return is_over;
}

void channels_conclude(void)
{
    struct backoff backoff = {0};
    while (!try_to_conclude()) {
        progress_step(&backoff);
    }
}

void channels_stop(void)
{
    destroy_those(NULL);
}
