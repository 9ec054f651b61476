/* SPDX-License-Identifier: BSD-3-Clause */
/* Each round looks at the heads of each queue and at a few more operations, so its cost does not
 * grow with what is queued. */
#include "stream/proxy.h"

#include "core/engine.h"
#include "core/progress.h"
#include "stream/graph.h"
#include "stream/stall.h"
#include "util/quiet_thread.h"

#include <sched.h>
#include <time.h>

enum {
    ALERT_NS = 1000000, /* for how long after any work it polls without a rest */
    SHORTEST_NAP_NS = 20000,
    LONGEST_NAP_NS = 1000000, /* while only a graph's launch could bring work */
    WATCH_NS = 50000000,      /* between two looks for a dead peer or a stall */
    MOST_THREADS_OF_A_CORE = 2,
    HEADS = 8, /* as many as share a launch, and so are reached in no order */
    TURNS = 4,
};

/* Under streams_lock. */
static struct {
    pthread_t thread;
    pthread_cond_t wake;
    bool is_running, must_rouse;
    atomic_bool has_news;
    atomic_int drivers;
    struct queued_list posts, awaits;
    void (*watch)(void);
} mailbox = {.posts = STAILQ_HEAD_INITIALIZER(mailbox.posts),
             .awaits = STAILQ_HEAD_INITIALIZER(mailbox.awaits)};

static LIST_HEAD(, queue) busy = LIST_HEAD_INITIALIZER(busy);
static struct queued_list active = STAILQ_HEAD_INITIALIZER(active),
                          repeating = STAILQ_HEAD_INITIALIZER(repeating),
                          asleep = STAILQ_HEAD_INITIALIZER(asleep);

/* Gives up the lock. */
static void announce(void)
{
    mailbox.has_news = true;
    if (mailbox.is_running) {
        pthread_cond_signal(&mailbox.wake);
    }
    pthread_mutex_unlock(&streams_lock);
}

void proxy_post(struct queued *queued)
{
    queued->references++;
    queued->stream->pending += !queued->is_repeating;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&mailbox.posts, queued, post_link);
    announce();
}

void proxy_await(struct queued *queued)
{
    queued->references++;
    queued->stream->pending++;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&mailbox.awaits, queued, await_link);
    announce();
}

void proxy_rouse(void)
{
    pthread_mutex_lock(&streams_lock);
    mailbox.must_rouse = true;
    announce();
}

void proxy_drive_library(bool drives)
{
    pthread_mutex_lock(&streams_lock);
    mailbox.drivers = MAX(mailbox.drivers + (drives ? 1 : -1), 0);
    announce();
}

/* It holds a reference, since the operations that it has may all go before it is looked at. */
static struct queue *make_busy(struct queue *queue)
{
    if (!queue->is_busy) {
        queue->is_busy = true;
        queue->stream->references++;
        LIST_INSERT_HEAD(&busy, queue, busy_link);
    }
    return queue;
}

static enum step_result take_new_work(void)
{
    if (!mailbox.has_news) {
        return STEP_ASLEEP;
    }
    pthread_mutex_lock(&streams_lock);
    for (struct queued *queued; (queued = STAILQ_FIRST(&mailbox.posts));) {
        STAILQ_REMOVE_HEAD(&mailbox.posts, post_link);
        if (queued->is_repeating) {
            STAILQ_INSERT_TAIL(&repeating, queued, link);
        } else {
            struct queue *queue = make_busy(queued->queue);
            STAILQ_INSERT_TAIL(&queue->unposted, queued, post_link);
        }
    }
    for (struct queued *queued; (queued = STAILQ_FIRST(&mailbox.awaits));) {
        STAILQ_REMOVE_HEAD(&mailbox.awaits, await_link);
        struct queue *queue = make_busy(queued->queue);
        STAILQ_INSERT_TAIL(&queue->awaited, queued, await_link);
    }
    if (mailbox.must_rouse) {
        STAILQ_CONCAT(&repeating, &asleep);
    }
    mailbox.has_news = mailbox.must_rouse = false;
    pthread_mutex_unlock(&streams_lock);
    return STEP_WORKED;
}

static enum step_result step(struct queued *queued, enum step_result *most)
{
    struct account outer = report_enter(queued->base.account);
    enum step_result result = queued->ops->step(queued);
    report_leave(outer);
    *most = MAX(*most, result);
    return result;
}

static void post_reached(struct queue *queue, enum step_result *most)
{
    struct queued *queued;
    while ((queued = STAILQ_FIRST(&queue->unposted))) {
        step(queued, most);
        if (!queued->is_posted) {
            break;
        }
        STAILQ_REMOVE_HEAD(&queue->unposted, post_link);
        STAILQ_INSERT_TAIL(&active, queued, link);
        queue->stream->pending--;
    }
    for (int i = 0; queued && i < HEADS && (!queued->ops->prepare || queued->ops->prepare(queued));
         i++) {
        queued = STAILQ_NEXT(queued, post_link);
    }
}

static void release_awaited(struct queue *queue, enum step_result *most)
{
    struct queued *next = STAILQ_FIRST(&queue->awaited), *queued;
    for (int waiting = 0; (queued = next) && waiting < HEADS;) {
        next = STAILQ_NEXT(queued, await_link);
        if (queued->is_posted && !queued->is_released) {
            step(queued, most);
        }
        if (!queued->is_released) {
            waiting++;
            continue;
        }
        STAILQ_REMOVE(&queue->awaited, queued, queued, await_link);
        queued_release(queued);
        queue->stream->pending--;
    }
}

static void serve_queues(enum step_result *most)
{
    for (struct queue *next = LIST_FIRST(&busy), *queue; (queue = next);) {
        next = LIST_NEXT(queue, busy_link);
        post_reached(queue, most);
        release_awaited(queue, most);
        if (STAILQ_EMPTY(&queue->unposted) && STAILQ_EMPTY(&queue->awaited)) {
            LIST_REMOVE(queue, busy_link);
            queue->is_busy = false;
            queue->stream->references--;
        }
    }
}

/* Steps the first few of a list, each of which then goes to its end. */
static void take_turns(struct queued_list *list, size_t turns, enum step_result *most)
{
    const struct queued *first_again = NULL;
    for (struct queued *queued;
         turns-- > 0 && (queued = STAILQ_FIRST(list)) != first_again && queued;) {
        STAILQ_REMOVE_HEAD(list, link);
        bool sleeps = !queued->is_over && step(queued, most) == STEP_ASLEEP && queued->is_repeating;
        if (queued->is_over) {
            queued_release(queued);
        } else if (sleeps) {
            STAILQ_INSERT_TAIL(&asleep, queued, link);
        } else {
            STAILQ_INSERT_TAIL(list, queued, link);
            first_again = first_again ? first_again : queued;
        }
    }
}

static void look_for_stalls(const struct queued_list *list)
{
    struct queued *queued;
    STAILQ_FOREACH(queued, list, link)
    {
        struct stall stall = {0};
        bool is_stalled = !queued->is_over && queued->ops->is_stalled(queued, &stall);
        stall_note(queued->stream, queued->base.comm, queued->call, is_stalled ? &stall : NULL,
                   &queued->stalled_since);
    }
}

static void watch(void)
{
    node_watch();
    graphs_review(false);
    STAILQ_CONCAT(&repeating, &asleep);
    look_for_stalls(&active);
    look_for_stalls(&repeating);
    mailbox.watch();
}

static bool has_single_operations(void)
{
    return !LIST_EMPTY(&busy) || !STAILQ_EMPTY(&active);
}

static void rest(uint64_t idle_ns)
{
    if (idle_ns < ALERT_NS) {
        sched_yield();
        return;
    }
    if (has_single_operations() || streams_are_stopping) {
        nanosleep(&(struct timespec){.tv_nsec = SHORTEST_NAP_NS}, NULL);
        return;
    }
    uint64_t nap = STAILQ_EMPTY(&repeating) ? WATCH_NS : MIN(idle_ns / 64, LONGEST_NAP_NS);
    uint64_t until = clock_ns() + nap;
    struct timespec deadline = {(time_t) (until / 1000000000), (long) (until % 1000000000)};
    pthread_mutex_lock(&streams_lock);
    if (!mailbox.has_news) {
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
    activity_ignore_thread();
    leave_single_core();
    uint64_t alert_at = 0, watched_at = 0;
    while (!streams_are_stopping || mailbox.has_news || has_single_operations() ||
           !STAILQ_EMPTY(&repeating) || !STAILQ_EMPTY(&asleep)) {
        enum step_result most = take_new_work();
        serve_queues(&most);
        take_turns(&active, TURNS, &most);
        take_turns(&repeating, SIZE_MAX, &most);
        if (mailbox.drivers > 0) {
            engine_drive_library();
            most = MAX(most, STEP_POLLING);
        }

        uint64_t now = clock_ns();
        if (now - watched_at >= WATCH_NS) {
            watched_at = now;
            watch();
            continue;
        }
        alert_at = most >= STEP_POLLING ? now : alert_at;
        if (most != STEP_WORKED) {
            rest(now - alert_at);
        }
    }
    return unused;
}

static bool start_thread(void (*watch_more)(void))
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&mailbox.wake, &attributes);
    pthread_condattr_destroy(&attributes);
    mailbox.watch = watch_more;

    return quiet_thread_create(&mailbox.thread, run, NULL) == 0;
}

bool proxy_start(void (*watch_more)(void))
{
    pthread_mutex_lock(&streams_lock);
    bool is_running = mailbox.is_running = mailbox.is_running || start_thread(watch_more);
    pthread_mutex_unlock(&streams_lock);
    return is_running;
}

void proxy_stop(void)
{
    pthread_mutex_lock(&streams_lock);
    bool was_running = mailbox.is_running;
    streams_are_stopping = mailbox.must_rouse = true;
    announce();
    if (was_running) {
        pthread_join(mailbox.thread, NULL);
    }
}
