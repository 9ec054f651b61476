/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread calls neither the library nor a driver, since it must answer whatever those are doing.
 */
#include "report/pending.h"

#include "base/backoff.h"
#include "core/request.h"
#include "report/print.h"
#include "util/quiet_thread.h"

#include <errno.h>
#include <semaphore.h>

enum { MOST_LINES = 32 };

static int signal_number; /* 0 unless the thread is running */
static bool was_default[NSIG];
static struct sigaction of_library;
static sem_t questions;
static pthread_t thread;
static atomic_bool must_stop;

struct answer {
    FILE *out;
    int rank, requests;
};

static void print_peer(FILE *out, struct counterpart with, const struct comm_facts *facts)
{
    fputs(with.role == ROLE_SEND ? " to " : " from ", out);
    if (with.peer == MPI_ANY_SOURCE || with.peer == MPI_PROC_NULL) {
        fputs(with.peer == MPI_ANY_SOURCE ? "any rank" : "no rank", out);
    } else {
        fprintf(out, "rank %d", with.peer);
    }
    if (facts->peer_in_world >= 0 && with.comm != MPI_COMM_WORLD) {
        fprintf(out, " (world rank %d)", facts->peer_in_world);
    }
    if (with.tag == MPI_ANY_TAG) {
        fputs(" with any tag", out);
    } else {
        fprintf(out, " with tag %d", with.tag);
    }
}

static void print_operation(FILE *out, const char *call, struct counterpart with)
{
    fputs(call, out);
    if (with.role != ROLE_SEND && with.role != ROLE_RECEIVE && with.role != ROLE_COLLECTIVE) {
        return;
    }
    struct comm_facts facts = comm_facts_of(with.comm, with.peer);
    if (with.role != ROLE_COLLECTIVE) {
        print_peer(out, with, &facts);
    }
    if (with.comm == MPI_COMM_WORLD) {
        fputs(" on MPI_COMM_WORLD", out);
    } else if (facts.size > 0) {
        fprintf(out, " on a communicator in which this is rank %d of %d", facts.rank, facts.size);
    } else {
        fputs(" on another communicator", out);
    }
}

/* The layer's own requests are listed afterwards, if they are pending. */
static void print_requests_of_library(const struct answer *answer,
                                      const struct activity *thread_state)
{
    for (int i = 0; i < thread_state->request_count && i < NOTED_REQUESTS; i++) {
        MPI_Request request = thread_state->requests[i];
        struct counterpart with;
        if (request != MPI_REQUEST_NULL && !handle_find(request)) {
            const char *call = activity_find_request(request, &with);
            fprintf(answer->out, "agate[rank %d]:   given: ", answer->rank);
            print_operation(answer->out, call ? call : "a request of the library's",
                            call ? with : (struct counterpart){0});
            fputc('\n', answer->out);
        }
    }
}

static void print_thread(const struct activity *state, void *argument)
{
    const struct answer *answer = argument;
    FILE *out = answer->out;
    fprintf(out, "agate[rank %d]: thread %d is %s ", answer->rank, state->thread_id,
            state->depth > 0 ? "in" : "outside MPI, after");
    print_operation(out, state->call, state->with);
    if (state->with.role == ROLE_WAIT) {
        fprintf(out, " on %d request%s", state->request_count,
                state->request_count == 1 ? "" : "s");
    }
    if (state->depth > 0 && state->awaited > 0 && node.table) {
        fprintf(out, ", and waits for world rank %d", node_member(state->awaited - 1)->world_rank);
    } else if (state->depth > 0 && state->blocks &&
               (state->with.role == ROLE_COLLECTIVE || state->with.role == ROLE_WINDOW)) {
        fputs(", and waits for its other ranks", out);
    }
    fputc('\n', out);
    if (state->with.role == ROLE_WAIT && (state->depth > 0 || !state->blocks)) {
        print_requests_of_library(answer, state);
    }
}

/* The round of a persistent request may be freed at any time, so it is not looked into. */
static void print_request(const struct request *request, void *argument)
{
    struct answer *answer = argument;
    bool is_pending = request->is_persistent ? request->active != NULL : !request->is_complete;
    if (is_pending && request->account.call && answer->requests++ < MOST_LINES) {
        fprintf(answer->out, "agate[rank %d]:   pending: ", answer->rank);
        print_operation(answer->out, request->account.call, request->with);
        fputc('\n', answer->out);
    }
}

static void print_all(FILE *out, const void *unused)
{
    (void) unused;
    struct answer answer = {out, figures_rank(), 0};
    activities_visit(print_thread, &answer);
    handles_visit(print_request, &answer);
    if (answer.requests > MOST_LINES) {
        fprintf(out, "agate[rank %d]:   and %d more\n", answer.rank, answer.requests - MOST_LINES);
    }
}

static void *run(void *unused)
{
    while (sem_wait(&questions) != 0 || !must_stop) {
        activity_asked_at = clock_ns();
        print_at_once(print_all, NULL);
    }
    return unused;
}

/* MPICH handles SIGUSR1, which is the only spare signal that its launcher passes on. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved = errno;
    sem_post(&questions);
    errno = saved;
    if (of_library.sa_flags & SA_SIGINFO) {
        of_library.sa_sigaction(number, info, context);
    } else if (of_library.sa_handler != SIG_DFL && of_library.sa_handler != SIG_IGN) {
        of_library.sa_handler(number);
    }
}

static struct sigaction action_on(int number)
{
    struct sigaction present = {0};
    sigaction(number, NULL, &present);
    return present;
}

void pending_prepare(void)
{
    was_default[SIGUSR1] = action_on(SIGUSR1).sa_handler == SIG_DFL;
    was_default[SIGUSR2] = action_on(SIGUSR2).sa_handler == SIG_DFL;
}

void pending_start(void)
{
    int number = layer.pending_signal;
    bool is_ours = number != 0 && action_on(number).sa_sigaction == on_signal;
    must_stop = false;
    if (!(is_ours || was_default[number]) || sem_init(&questions, false, 0) != 0 ||
        quiet_thread_create(&thread, run, NULL) != 0) {
        return;
    }
    signal_number = number;
    if (!is_ours) {
        of_library = action_on(number);
        sigaction(
            number,
            &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
            NULL);
    }
}

void pending_disown(void)
{
    if (signal_number != 0 && action_on(signal_number).sa_sigaction == on_signal) {
        sigaction(signal_number, &of_library, NULL);
    }
    signal_number = 0;
}

/* The handler stays, so that a question does not kill the ranks that have finalized. */
void pending_stop(void)
{
    if (signal_number != 0) {
        must_stop = true;
        sem_post(&questions);
        pthread_join(thread, NULL);
    }
    signal_number = 0;
}
