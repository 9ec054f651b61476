/* SPDX-License-Identifier: BSD-3-Clause */
/* Each round looks at the head of each stream's queues and at one more operation, so its cost does
 * not grow with what is queued. */
#include "stream/proxy.h"

#include "core/progress.h"
#include "stream/teardown.h"
#include "util/quiet_thread.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

enum {
    ALERT_NS = 1000000, /* for how long after any work it polls without a rest */
    NAP_NS = 20000,
    WATCH_NS = 50000000, /* between two looks for a dead peer */
    MOST_THREADS_OF_A_CORE = 2,
};

/* Under streams_lock. */
static struct {
    pthread_t thread;
    pthread_cond_t wake;
    bool is_running;
    atomic_bool is_stopping, has_news;
    struct queued_list posts, awaits;
} mailbox = {.posts = STAILQ_HEAD_INITIALIZER(mailbox.posts),
             .awaits = STAILQ_HEAD_INITIALIZER(mailbox.awaits)};

static LIST_HEAD(, stream) busy = LIST_HEAD_INITIALIZER(busy);
static struct queued_list active = STAILQ_HEAD_INITIALIZER(active);

static void announce(void)
{
    mailbox.has_news = true;
    pthread_cond_signal(&mailbox.wake);
}

void proxy_post(struct queued *queued)
{
    queued->references++;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&mailbox.posts, queued, post_link);
    announce();
    pthread_mutex_unlock(&streams_lock);
}

void proxy_await(struct queued *queued)
{
    queued->references++;
    queued->stream->unreleased++;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&mailbox.awaits, queued, await_link);
    announce();
    pthread_mutex_unlock(&streams_lock);
}

/* It holds a reference, since the operations that it has may all go before it is looked at. */
static struct stream *make_busy(struct stream *stream)
{
    if (!stream->is_busy) {
        stream->is_busy = true;
        stream->references++;
        LIST_INSERT_HEAD(&busy, stream, busy_link);
    }
    return stream;
}

static bool take_new_work(void)
{
    if (!mailbox.has_news) {
        return false;
    }
    pthread_mutex_lock(&streams_lock);
    for (struct queued *queued; (queued = STAILQ_FIRST(&mailbox.posts));) {
        STAILQ_REMOVE_HEAD(&mailbox.posts, post_link);
        struct stream *stream = make_busy(queued->stream);
        STAILQ_INSERT_TAIL(&stream->unposted, queued, post_link);
    }
    for (struct queued *queued; (queued = STAILQ_FIRST(&mailbox.awaits));) {
        STAILQ_REMOVE_HEAD(&mailbox.awaits, await_link);
        struct stream *stream = make_busy(queued->stream);
        STAILQ_INSERT_TAIL(&stream->awaited, queued, await_link);
    }
    mailbox.has_news = false;
    pthread_mutex_unlock(&streams_lock);
    return true;
}

static bool serve(struct stream *stream)
{
    bool worked = false;
    struct queued *queued;
    while ((queued = STAILQ_FIRST(&stream->unposted)) && operation_is_reached(queued)) {
        STAILQ_REMOVE_HEAD(&stream->unposted, post_link);
        operation_post(queued);
        if (queued->is_done) {
            queued_release(queued);
        } else {
            STAILQ_INSERT_TAIL(&active, queued, link);
        }
        worked = true;
    }
    while ((queued = STAILQ_FIRST(&stream->awaited)) && operation_try_release(queued)) {
        STAILQ_REMOVE_HEAD(&stream->awaited, await_link);
        queued_release(queued);
        stream->unreleased--;
        worked = true;
    }
    if (STAILQ_EMPTY(&stream->unposted) && STAILQ_EMPTY(&stream->awaited)) {
        LIST_REMOVE(stream, busy_link);
        stream->is_busy = false;
        stream->references--;
    }
    return worked;
}

/* Tests the next of the active operations. */
static bool take_turn(void)
{
    struct queued *queued = STAILQ_FIRST(&active);
    if (!queued) {
        return false;
    }
    STAILQ_REMOVE_HEAD(&active, link);
    if (!queued->is_done) {
        if (mailbox.is_stopping) {
            operation_cancel(queued);
        }
        operation_test(queued);
    }
    if (!queued->is_done) {
        STAILQ_INSERT_TAIL(&active, queued, link);
        return false;
    }
    queued_release(queued);
    return true;
}

static void rest(uint64_t idle_ns)
{
    if (idle_ns < ALERT_NS || !STAILQ_EMPTY(&active)) {
        sched_yield();
        return;
    }
    if (!LIST_EMPTY(&busy)) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        return;
    }
    uint64_t until = clock_ns() + WATCH_NS;
    struct timespec deadline = {(time_t) (until / 1000000000), (long) (until % 1000000000)};
    pthread_mutex_lock(&streams_lock);
    if (!mailbox.has_news && !mailbox.is_stopping) {
        pthread_cond_timedwait(&mailbox.wake, &streams_lock, &deadline);
    }
    pthread_mutex_unlock(&streams_lock);
}

/* Launchers bind a rank to one core. There this thread would get its turn only every few
 * milliseconds, since the program's own spins while it waits for the stream. */
static void leave_single_core(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
        CPU_COUNT(&cpus) <= MOST_THREADS_OF_A_CORE) {
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            CPU_SET(cpu, &cpus);
        }
        sched_setaffinity(0, sizeof cpus, &cpus);
    }
}

static void *run(void *unused)
{
    progress_is_in_background = true;
    leave_single_core();
    uint64_t worked_at = 0, watched_at = 0;
    while (!mailbox.is_stopping || mailbox.has_news || !LIST_EMPTY(&busy) ||
           !STAILQ_EMPTY(&active)) {
        bool worked = take_new_work();
        for (struct stream *stream = LIST_FIRST(&busy), *next; stream; stream = next) {
            next = LIST_NEXT(stream, busy_link);
            worked |= serve(stream);
        }
        worked |= take_turn();

        uint64_t now = clock_ns();
        if (now - watched_at >= WATCH_NS) {
            watched_at = now;
            node_watch();
            channels_review();
        }
        if (worked) {
            worked_at = now;
        } else {
            rest(now - worked_at);
        }
    }
    return unused;
}

static bool start_thread(void)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&mailbox.wake, &attributes);
    pthread_condattr_destroy(&attributes);

    return quiet_thread_create(&mailbox.thread, run, NULL) == 0;
}

bool proxy_start(void)
{
    pthread_mutex_lock(&streams_lock);
    bool is_running = mailbox.is_running = mailbox.is_running || start_thread();
    pthread_mutex_unlock(&streams_lock);
    return is_running;
}

void proxy_stop(void)
{
    pthread_mutex_lock(&streams_lock);
    bool was_running = mailbox.is_running;
    mailbox.is_running = false;
    mailbox.is_stopping = true;
    if (was_running) {
        announce();
    }
    pthread_mutex_unlock(&streams_lock);
    if (was_running) {
        pthread_join(mailbox.thread, NULL);
    }
}
