/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/staged.h"

#include "core/progress.h"
#include "sched/host.h"
#include "sched/stream.h"
#include "stream/graph.h"
#include "stream/proxy.h"

#include <stdlib.h>

static bool has_pinned_signal(const struct staged *staged)
{
    return staged->signal != &staged->own_signal;
}

/* The stream copies only the buffers that are on a device. */
static agate_status_t load_host_buffers(const struct staging *staging)
{
    agate_status_t status = AGATE_SUCCESS;
    for (int i = 0; staging && i < staging->stage_count && status == AGATE_SUCCESS; i++) {
        const struct stage *stage = &staging->stages[i];
        if (!stage->user.context.device) {
            status = region_copy(&stage->host, &stage->user.region, stage->load, NULL);
        }
    }
    return status;
}

/* `error` has been raised. */
static void finish(struct staged *staged, int error)
{
    const struct stage *output = staging_output(staged->staging);
    staged->length = staged->ops->conclude ? staged->ops->conclude(staged, error) : SIZE_MAX;
    if (output && error == MPI_SUCCESS) {
        staging_round(staged->staging);
        if (!output->user.context.device) {
            region_copy(&output->user.region, &output->host, output->store, NULL);
        }
    }
    staged->is_carried = staged->has_been_seen = false;
    staged->is_finished = true;
    queued_finish(&staged->queued, error);
}

static void give_up(struct staged *staged, const char *reason)
{
    staged->queued.is_lost = true;
    finish(staged, queued_raise(&staged->queued, reason));
}

static bool has_lost_peer(const struct staged *staged)
{
    return comm_has_lost(staged->queued.base.comm, staged->stall.rank);
}

static void test(struct staged *staged)
{
    struct request *leader = staged->leader;
    bool is_lost = has_lost_peer(staged);
    if (staged->is_receive && (is_lost || streams_are_stopping)) {
        request_cancel_inner(leader);
    }
    if (request_poll(leader, true) && !(is_lost && leader->is_cancelled)) {
        finish(staged, queued_raise_failure(&staged->queued, &leader->failure, staged->is_private));
    } else if (is_lost) {
        give_up(staged, node_death_reason);
    }
}

static void start(struct staged *staged)
{
    struct queued *queued = &staged->queued;
    struct call call = {.name = queued->call, .subject = comm_subject(queued->base.comm)};
    if (!staged->is_receive && has_lost_peer(staged)) {
        give_up(staged, node_death_reason);
        return;
    }
    if (!call_check(&call, load_host_buffers(staged->staging))) {
        finish(staged, call.error);
        return;
    }
    if (staged->staging) {
        staging_widen(staged->staging);
    }
    staged->ops->start(staged, &call);
    staged->is_carried = call.error == MPI_SUCCESS && staged->leader;
    if (!staged->is_carried) {
        finish(staged, call.error != MPI_SUCCESS && staged->is_private
                           ? stream_comm_raise(queued->base.comm, queued->call, call.error)
                           : call.error);
    }
}

/* A send that has a copy of its data holds the stream only until its place in the order of messages
 * is taken. So sends that come first on both sides cannot deadlock. */
static bool may_release(const struct staged *staged)
{
    const struct queued *queued = &staged->queued;
    return queued->is_posted && queued->is_awaited && !queued->is_released &&
           (staged->is_finished || (queued->base.is_send && staged->staging));
}

/* One that the stream got to before it failed has good data, and a peer that waits for it. */
static enum step_result step(struct queued *queued)
{
    struct staged *staged = (struct staged *) queued;
    enum step_result result = STEP_QUIET;
    if (!queued->is_posted && flag_load(&staged->signal->reached)) {
        flag_store(&staged->signal->reached, 0);
        queued->is_posted = true;
        result = STEP_WORKED;
        start(staged);
    } else if (!queued->is_posted && !queued->is_repeating && queued->stream->is_broken) {
        queued->is_posted = true;
        give_up(staged, "earlier work on the stream has failed");
    }
    if (staged->is_carried) {
        test(staged);
        result = staged->is_carried ? MAX(result, STEP_POLLING) : STEP_WORKED;
    }
    if (may_release(staged)) {
        queued_write_status(queued);
        flag_store(&staged->signal->released, 1);
        queued->is_released = !queued->is_repeating;
        if (queued->is_repeating) {
            queued->is_posted = staged->is_finished = false;
        }
        result = STEP_WORKED;
    }
    queued->is_over = queued->is_repeating ? !queued->is_posted && queued_is_retired(queued)
                                           : staged->is_finished;
    return result;
}

static bool is_stalled(struct queued *queued, struct stall *stall)
{
    struct staged *staged = (struct staged *) queued;
    bool was_carried = staged->has_been_seen;
    staged->has_been_seen = staged->is_carried;
    *stall = staged->stall;
    return was_carried && queued->is_awaited && !queued->is_released;
}

/* The host executor stores the output, apart from any stream. */
static enum request_progress progress_staged(struct queued *queued)
{
    struct staged *staged = (struct staged *) queued;
    if (!queued->is_done) {
        return REQUEST_PENDING;
    }
    if (!queued->base.has_output) {
        return REQUEST_COMPLETE;
    }
    struct sched *sched = &staged->staging->sched;
    if (!staged->is_storing && staged->length > 0) {
        stage_add_store(&staged->staging->stages[0], sched, SIZE_MAX, &staged->length);
    }
    staged->is_storing = true;
    if (!sched_poll(sched)) {
        return REQUEST_FINISHING;
    }
    staged->length = 0; /* for a wait on the stream that follows a peek */
    failure_copy(&queued->base.failure, &sched->failure);
    return REQUEST_COMPLETE;
}

static bool is_passed(const struct queued *queued)
{
    return !flag_load(&((const struct staged *) queued)->signal->released);
}

static void release(struct queued *queued)
{
    struct staged *staged = (struct staged *) queued;
    if (staged->leader && (!queued->is_lost || staged->leader->is_complete)) {
        request_destroy(staged->leader);
        staged->leader = NULL;
    }
    if (staged->ops->release) {
        staged->ops->release(staged);
    }
}

static void destroy(struct queued *queued)
{
    struct staged *staged = (struct staged *) queued;
    request_destroy(staged->leader);
    staging_release(staged->staging);
    if (has_pinned_signal(staged)) {
        signal_return(&queued->stream->signals, staged->signal);
    }
    if (staged->ops->destroy) {
        staged->ops->destroy(staged);
    }
    free(staged);
}

static const struct queued_ops queued_ops = {step,      NULL,    is_stalled, progress_staged,
                                             is_passed, release, destroy};

struct staged *staged_of(struct queued *queued)
{
    return queued->ops == &queued_ops ? (struct staged *) queued : NULL;
}

struct staged *staged_create(struct call *call, const struct submission *submission,
                             const struct staged_ops *ops, size_t size)
{
    struct stream *stream = submission->stream;
    struct staged *staged = calloc(1, size);
    if (!staged) {
        call_out_of_memory(call);
        return NULL;
    }
    queued_init(&staged->queued, &queued_ops, call->name, submission->comm, submission->queue,
                submission->capture);
    staged->ops = ops;
    staged->stall = (struct stall){"a collective with", MPI_ANY_SOURCE, MPI_ANY_TAG, NULL};
    staged->signal = stream->has_flags ? signal_take(&stream->signals) : NULL;
    staged->signal = staged->signal ? staged->signal : &staged->own_signal;
    sched_init(&staged->input, staged->input_steps, MAX_STAGES, NULL);
    sched_init(&staged->output, staged->output_steps, MAX_STAGES, NULL);
    return staged;
}

static void pause_on_host(void *argument, struct backoff *backoff)
{
    struct queued *queued = argument;
    if (progress_step(backoff)) {
        stream_watch(queued->stream, &queued->waiting_since);
    }
}

static struct stream_executor executor_of(struct staged *staged,
                                          const struct submission *submission)
{
    return (struct stream_executor){submission->on, has_pinned_signal(staged), pause_on_host,
                                    &staged->queued};
}

bool staged_prepare(struct call *call, struct staged *staged, const struct submission *submission)
{
    struct stream_executor executor = executor_of(staged, submission);
    struct signal *signal = staged->signal;
    size_t size = 0;
    bool blocks = false, needs_kernels = false;
    sched_add_wait(&staged->output, &signal->released, 1, NO_MEMBER);
    for (int i = 0; staged->staging && i < staged->staging->stage_count; i++) {
        const struct stage *stage = &staged->staging->stages[i];
        if (stage->user.context.device) { /* the proxy copies host memory */
            stage_add_load(stage, &staged->input);
            stage_add_store(stage, &staged->output, SIZE_MAX,
                            staged->has_length ? &staged->length : NULL);
            size += stage->user.region.size;
            blocks |= stage->block.kind != POOL_PINNED;
            needs_kernels |= stage->user.region.layout && stage->host.layout;
            report_count(ROUTE_STREAM_PROXY, stage->user.region.size);
        }
    }
    sched_add_signal(&staged->input, &signal->reached, 1);
    sched_add_signal(&staged->output, &signal->released, 0);
    staged->queued.base.has_output = staging_output(staged->staging) != NULL;
    if (needs_kernels && !submission->stream->has_endpoints &&
        !submission_refuse_capture(call, submission,
                                   "the device has no kernels for its datatype")) {
        return false;
    }
    if (blocks || sched_would_block(&staged->output, &executor)) {
        if (!submission_refuse_capture(call, submission,
                                       "there is no pinned memory for it; see mpi_pinned_limit")) {
            return false;
        }
        report_count(ROUTE_STREAM_BLOCKING, size);
    }
    return submission->capture == 0 ||
           graph_hold(call, submission->capture, submission->stream, &staged->queued);
}

static bool enqueue(struct call *call, struct staged *staged, const struct sched *sched,
                    const struct submission *submission)
{
    struct stream_executor executor = executor_of(staged, submission);
    if (!call_check(call, sched_enqueue(sched, &executor))) {
        staged->queued.is_lost = true;
        return false;
    }
    return true;
}

bool staged_start(struct call *call, struct staged *staged, const struct submission *submission)
{
    if (!enqueue(call, staged, &staged->input, submission)) {
        return false;
    }
    proxy_post(&staged->queued);
    return true;
}

void staged_await(struct call *call, struct staged *staged, const struct submission *submission,
                  MPI_Status *status)
{
    struct queued *queued = &staged->queued;
    queued_set_status(queued, status);
    queued->is_awaited = true;
    if (!queued->is_repeating) {
        proxy_await(queued);
    }
    if (!enqueue(call, staged, &staged->output, submission)) {
        /* The stream will not wait, so the program cannot tell how long the status must last. */
        queued_set_status(queued, MPI_STATUS_IGNORE);
    }
}
