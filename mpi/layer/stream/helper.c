/* SPDX-License-Identifier: BSD-3-Clause */
/* Each round looks at the head of each stream's queues and at one more errand, so its cost does
 * not grow with what is queued. */
#include "helper.h"

#include "../node/wait.h"
#include "channel.h"

#include <sched.h>
#include <signal.h>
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
    struct errands posts, awaits;
} inbox = {.posts = STAILQ_HEAD_INITIALIZER(inbox.posts),
           .awaits = STAILQ_HEAD_INITIALIZER(inbox.awaits)};

static LIST_HEAD(, stream) busy = LIST_HEAD_INITIALIZER(busy);
static struct errands active = STAILQ_HEAD_INITIALIZER(active);
static bool someone_died;

static void announce(void)
{
    inbox.has_news = true;
    pthread_cond_signal(&inbox.wake);
}

void helper_post(struct errand *errand)
{
    errand->references++;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&inbox.posts, errand, post_link);
    announce();
    pthread_mutex_unlock(&streams_lock);
}

void helper_await(struct errand *errand)
{
    errand->references++;
    errand->binding->stream->unreleased++;
    streams_parking++;
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&inbox.awaits, errand, await_link);
    announce();
    pthread_mutex_unlock(&streams_lock);
}

/* It holds a reference, since the errands that it has may all go before it is looked at. */
static struct stream *make_busy(struct stream *stream)
{
    if (!stream->is_busy) {
        stream->is_busy = true;
        stream->references++;
        LIST_INSERT_HEAD(&busy, stream, busy_link);
    }
    return stream;
}

static bool read_inbox(void)
{
    if (!inbox.has_news) {
        return false;
    }
    pthread_mutex_lock(&streams_lock);
    for (struct errand *errand; (errand = STAILQ_FIRST(&inbox.posts));) {
        STAILQ_REMOVE_HEAD(&inbox.posts, post_link);
        struct stream *stream = make_busy(errand->binding->stream);
        STAILQ_INSERT_TAIL(&stream->unposted, errand, post_link);
    }
    for (struct errand *errand; (errand = STAILQ_FIRST(&inbox.awaits));) {
        STAILQ_REMOVE_HEAD(&inbox.awaits, await_link);
        struct stream *stream = make_busy(errand->binding->stream);
        STAILQ_INSERT_TAIL(&stream->awaited, errand, await_link);
    }
    inbox.has_news = false;
    pthread_mutex_unlock(&streams_lock);
    return true;
}

/* Both steps are this thread's, since libraries let a free race with a completion. */
static void free_handle_if_over(const struct errand *errand)
{
    if (errand->is_done && errand->is_released && errand->handle.request != MPI_REQUEST_NULL) {
        REAL(MPI_Request_free)(&(MPI_Request){errand->handle.request});
    }
}

/* `error` has been raised. */
static void finish(struct errand *errand, int error)
{
    bool has_no_peer = errand->arguments.peer == MPI_PROC_NULL;
    bool has_data = errand->arguments.kind == ERRAND_RECEIVE && !has_no_peer &&
                    (error == MPI_SUCCESS || error_class_of(error) == MPI_ERR_TRUNCATE);
    if (!has_data) {
        /* MPICH gives MPI_ANY_SOURCE for a persistent receive from no rank. */
        errand->status = EMPTY_STATUS;
        errand->status.MPI_SOURCE = has_no_peer ? MPI_PROC_NULL : MPI_ANY_SOURCE;
    } else if (errand->shown_tag != MPI_ANY_TAG) {
        errand->status.MPI_TAG = errand->shown_tag;
    }
    struct range arrived = {0, errand->transfer ? errand->transfer->stages[0].store.size : 0};
    range_limit(&arrived, has_data && arrived.size > 0 ? bytes_received(&errand->status) : 0);
    errand->cell->length = arrived.size;
    errand->status.MPI_ERROR = error;
    stream_note_error(errand->binding->stream, error);
    errand->is_done = true;
    if (errand->handle.request != MPI_REQUEST_NULL) {
        REAL(MPI_Grequest_complete)(errand->handle.request);
        errand->is_handle_complete = true;
    }
    free_handle_if_over(errand);
}

static void finish_with_outcome(struct errand *errand, int error)
{
    bool is_unseen = error != MPI_SUCCESS && errand->arguments.comm == errand->binding->inner;
    finish(errand, is_unseen ? binding_raise(errand->binding, errand->call, error) : error);
}

static void give_up(struct errand *errand, const char *reason)
{
    errand->is_lost = true;
    finish(errand,
           error_raise(binding_subject(errand->binding), errand->call, MPI_ERR_OTHER, reason));
}

static bool has_lost_peer(const struct errand *errand)
{
    return someone_died && binding_has_lost(errand->binding, errand->arguments.peer);
}

static void test(struct errand *errand)
{
    int done = 0;
    int error = REAL(MPI_Test)(&errand->request, &done, &errand->status);
    if (done || error != MPI_SUCCESS) {
        finish_with_outcome(errand, error);
    } else if (has_lost_peer(errand)) {
        if (errand->arguments.kind == ERRAND_RECEIVE) {
            REAL(MPI_Cancel)(&errand->request);
        } else {
            errand->request = MPI_REQUEST_NULL; /* it can be neither cancelled nor freed */
        }
        give_up(errand, wait_failure);
    }
}

static int start(struct errand *errand)
{
    const struct arguments *given = &errand->arguments;
    if (given->kind == ERRAND_ALLREDUCE) {
        return WIDEST(MPI_Iallreduce)(given->operand, (void *) given->buffer, given->count,
                                      given->type, given->op, given->comm, &errand->request);
    }
    int error = MPI_SUCCESS;
    if (errand->copy) {
        error = REAL(MPI_Pack)(given->buffer, (int) given->count, given->type, errand->copy,
                               errand->copy_size, &(int){0}, given->comm);
    }
    return error == MPI_SUCCESS ? REAL(MPI_Start)(&errand->request) : error;
}

static void post(struct errand *errand)
{
    errand->is_posted = true;
    if (errand->binding->stream->is_broken) {
        give_up(errand, "earlier work on the stream has failed");
    } else if (errand->arguments.kind != ERRAND_RECEIVE && has_lost_peer(errand)) {
        give_up(errand, wait_failure);
    } else {
        int error = start(errand);
        if (error == MPI_SUCCESS) {
            test(errand);
        } else {
            finish_with_outcome(errand, error);
        }
    }
    if (errand->is_done) {
        errand_release(errand);
    } else {
        STAILQ_INSERT_TAIL(&active, errand, link);
    }
}

/* A send that has a copy of its data holds the stream only until its place in the order of
 * messages is taken. So sends that come first on both sides cannot deadlock. */
static bool may_release(struct errand *errand)
{
    if (!errand->is_posted || errand->is_done) {
        return errand->is_done;
    }
    if (errand->arguments.kind == ERRAND_SEND && (errand->transfer || errand->copy)) {
        return true;
    }
    test(errand);
    return errand->is_done;
}

static void release(struct errand *errand)
{
    if (errand->user_status != MPI_STATUS_IGNORE) {
        *errand->user_status = errand->is_done ? errand->status : EMPTY_STATUS;
    }
    struct stream *stream = errand->binding->stream;
    flag_store(&errand->cell->released, errand->cell->round);
    errand->is_released = true;
    free_handle_if_over(errand);
    errand_release(errand);
    streams_parking--;
    stream->unreleased--;
}

static bool is_reached(const struct errand *errand)
{
    return flag_load(&errand->cell->reached) == errand->cell->round ||
           errand->binding->stream->is_broken;
}

static bool serve(struct stream *stream)
{
    bool worked = false;
    struct errand *errand;
    while ((errand = STAILQ_FIRST(&stream->unposted)) && is_reached(errand)) {
        STAILQ_REMOVE_HEAD(&stream->unposted, post_link);
        post(errand);
        worked = true;
    }
    while ((errand = STAILQ_FIRST(&stream->awaited)) && may_release(errand)) {
        STAILQ_REMOVE_HEAD(&stream->awaited, await_link);
        release(errand);
        worked = true;
    }
    if (STAILQ_EMPTY(&stream->unposted) && STAILQ_EMPTY(&stream->awaited)) {
        LIST_REMOVE(stream, busy_link);
        stream->is_busy = false;
        stream->references--;
    }
    return worked;
}

/* Tests the next of the active errands. */
static bool take_turn(void)
{
    struct errand *errand = STAILQ_FIRST(&active);
    if (!errand) {
        return false;
    }
    STAILQ_REMOVE_HEAD(&active, link);
    if (!errand->is_done) {
        if (inbox.is_stopping && errand->arguments.kind == ERRAND_RECEIVE) {
            REAL(MPI_Cancel)(&errand->request);
        }
        test(errand);
    }
    if (!errand->is_done) {
        STAILQ_INSERT_TAIL(&active, errand, link);
        return false;
    }
    errand_release(errand);
    return true;
}

static void watch_peers(void)
{
    for (int member = 0; member < node.size && !someone_died; member++) {
        someone_died = node_peer_died(member);
    }
    channels_review();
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
    uint64_t until = wait_clock() + WATCH_NS;
    struct timespec deadline = {(time_t) (until / 1000000000), (long) (until % 1000000000)};
    pthread_mutex_lock(&streams_lock);
    if (!inbox.has_news && !inbox.is_stopping) {
        pthread_cond_timedwait(&inbox.wake, &streams_lock, &deadline);
    }
    pthread_mutex_unlock(&streams_lock);
}

/* Launchers bind a rank to one core. There this thread would get its turn only every few
 * milliseconds, since the application's own spins while it waits for the stream. */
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
    leave_single_core();
    uint64_t worked_at = 0, watched_at = 0;
    while (!inbox.is_stopping || inbox.has_news || !LIST_EMPTY(&busy) || !STAILQ_EMPTY(&active)) {
        bool worked = read_inbox();
        for (struct stream *stream = LIST_FIRST(&busy), *next; stream; stream = next) {
            next = LIST_NEXT(stream, busy_link);
            worked |= serve(stream);
        }
        worked |= take_turn();

        uint64_t now = wait_clock();
        if (now - watched_at >= WATCH_NS) {
            watched_at = now;
            watch_peers();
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
    pthread_cond_init(&inbox.wake, &attributes);
    pthread_condattr_destroy(&attributes);

    /* The application's signals are for its own threads, unless a buffer of its own faults. */
    sigset_t others, before;
    sigfillset(&others);
    sigdelset(&others, SIGBUS);
    sigdelset(&others, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &others, &before);
    bool started = pthread_create(&inbox.thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool helper_start(void)
{
    pthread_mutex_lock(&streams_lock);
    bool is_running = inbox.is_running = inbox.is_running || start_thread();
    pthread_mutex_unlock(&streams_lock);
    return is_running;
}

void helper_stop(void)
{
    pthread_mutex_lock(&streams_lock);
    bool was_running = inbox.is_running;
    inbox.is_running = false;
    inbox.is_stopping = true;
    if (was_running) {
        announce();
    }
    pthread_mutex_unlock(&streams_lock);
    if (was_running) {
        pthread_join(inbox.thread, NULL);
    }
}
