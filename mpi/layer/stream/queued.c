/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/queued.h"

#include "mem/contents.h"
#include "mem/hold.h"
#include "sched/host.h"
#include "sched/stream.h"
#include "stream/proxy.h"
#include "stream/stream_comm.h"
#include "transport/recv.h"
#include "transport/reduction.h"
#include "transport/send.h"

#include <pthread.h>
#include <stdlib.h>

/* For a send up to here, one kernel is quicker than a copy and a flag. */
enum { LONGEST_FUSED_SEND = 256 << 10 };

/* Under streams_lock. Their memory is kept until finalize. */
static struct queued_list lost = STAILQ_HEAD_INITIALIZER(lost);

static bool has_pinned_signal(const struct queued *queued)
{
    return queued->signal != &queued->own_signal;
}

static bool is_staged_from_device(const struct queued *queued)
{
    return queued->staging && queued->staging->stages[0].user.context.device;
}

/* MPI_Wait and its like. The host executor stores the output, apart from any stream. */
static enum request_progress progress_queued(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    struct queued *queued = (struct queued *) request;
    if (!queued->is_done) {
        if (!operation_is_reached(queued)) {
            stream_watch(queued->stream, &queued->waiting_since);
        }
        return REQUEST_PENDING;
    }
    if (!request->has_output) {
        return REQUEST_COMPLETE;
    }
    struct sched *sched = &queued->staging->sched;
    if (!queued->is_storing && queued->signal->length > 0) {
        stage_add_store(&queued->staging->stages[0], sched, SIZE_MAX, &queued->signal->length);
    }
    queued->is_storing = true;
    if (!sched_poll(sched)) {
        return REQUEST_FINISHING;
    }
    queued->signal->length = 0; /* for a wait on the stream that follows a peek */
    failure_copy(&request->failure, &sched->failure);
    return REQUEST_COMPLETE;
}

/* A cancel is allowed to fail. */
static void cancel(struct request *request)
{
    (void) request;
}

static void release(struct request *request)
{
    queued_release((struct queued *) request);
}

static const struct request_ops ops = {
    .progress = progress_queued, .cancel = cancel, .detach = release, .destroy = release};

struct queued *queued_of(struct request *request)
{
    return request && request->ops == &ops ? (struct queued *) request : NULL;
}

/* A GPU-aware library asks the driver about even an empty buffer on a device, and on the proxy it
 * may then wait for a call that is waiting for the stream. */
static void hide_empty_buffers(struct queued_args *args)
{
    static char nothing[2];
    MPI_Datatype type = args->message.type;
    if (args->message.count == 0 || args->message.peer == MPI_PROC_NULL ||
        (type && type != MPI_DATATYPE_NULL && type_size(type) == 0)) {
        args->message.address = &nothing[0];
        args->operand = &nothing[1];
    }
}

/* A send from host memory is copied too, by the proxy, so that the stream need not wait for it. */
static void describe_message(struct call *call, struct queued *queued)
{
    struct message *message = &queued->args.message;
    struct operand operand = message_operand(message);
    bool is_send = queued->args.kind == QUEUED_SEND;
    struct buffer buffer;
    struct comm *comm = comm_get(message->comm);
    if (!comm) {
        call_out_of_memory(call);
        return;
    }
    message_locate(call, message, &buffer);
    if (!message_check(call, message, comm, is_send)) {
        return;
    }
    if (buffer.context.device || (is_send && message->peer != MPI_PROC_NULL &&
                                  call_find_type(call, &operand, &buffer) && buffer.type->layout)) {
        call_stage_buffer(call, &operand, &buffer, is_send ? STAGE_READ : STAGE_WRITE);
    }
    queued->staging = call->staging;
    call->staging = NULL;
    if (call->error == MPI_SUCCESS) {
        struct buffer on_host = {0};
        queued->carrier = is_send ? (struct request *) send_create(call, message, &on_host, 0)
                                  : (struct request *) recv_create(call, message, comm, &on_host,
                                                                   RECV_ON_CPU | RECV_IS_CHECKED |
                                                                       RECV_IS_PERSISTENT);
    }
    if (call->error == MPI_SUCCESS && queued->staging && !is_send) {
        staging_set_canary(queued->staging);
    }
}

/* The library would see these only on the proxy, and Open MPI follows a null operand. */
static bool check_reduction(struct call *call, const struct queued_args *args)
{
    struct message as_receive = args->message;
    as_receive.peer = as_receive.tag = 0;
    if (args->op == MPI_OP_NULL) {
        return call_fail(call, MPI_ERR_OP, "the operator is MPI_OP_NULL");
    }
    if (!message_validate(call, &as_receive, false)) {
        return false;
    }
    if (as_receive.address == MPI_IN_PLACE) {
        return call_fail(call, MPI_ERR_BUFFER, "only the send buffer may be MPI_IN_PLACE");
    }
    MPI_Count lower = 0, extent;
    if (!args->operand) {
        REAL(MPI_Type_get_true_extent_x)(as_receive.type, &lower, &extent);
    }
    if (!args->operand && lower == 0) {
        return call_fail(call, MPI_ERR_BUFFER, "the send buffer is null");
    }
    return args->operand != as_receive.address || args->operand == MPI_BOTTOM ||
           call_fail(call, MPI_ERR_BUFFER, "the two buffers are the same; use MPI_IN_PLACE");
}

static void describe_allreduce(struct call *call, struct queued *queued)
{
    struct queued_args *args = &queued->args;
    struct message *result = &args->message;
    if (!check_reduction(call, args)) {
        return;
    }
    struct conversion conversion = conversion_for(call, result->type, args->op, true);
    if (args->operand != MPI_IN_PLACE) {
        call_stage_reduced(call, &OPERAND(args->operand, result->count, result->type), STAGE_READ,
                           &conversion);
    }
    call_stage_reduced(call, &OPERAND(result->address, result->count, result->type),
                       STAGE_WRITE | (args->operand == MPI_IN_PLACE ? STAGE_READ : 0), &conversion);
    if (conversion.type) {
        result->type = conversion.type->handle;
        result->count = call_convert_count(call, result->count, INT64_MAX, &conversion);
    }
    queued->staging = call->staging;
    call->staging = NULL;
    result->comm = stream_comm_of(queued->base.comm)->inner;
    queued->carrier = net_create(NULL, NULL);
    queued->holds_op = hold_op(args->op);
    if (!queued->carrier || !queued->holds_op) {
        call_out_of_memory(call);
    }
}

/* A receive's copy has to be one with its wait, since only a kernel can copy a length that is not
 * known when it is queued. */
static void build_schedules(struct call *call, struct queued *queued)
{
    struct signal *signal = queued->signal;
    enum queued_kind kind = queued->args.kind;
    sched_add_wait(&queued->output, &signal->released, 0, NO_MEMBER);
    for (int i = 0; queued->staging && i < queued->staging->stage_count; i++) {
        const struct stage *stage = &queued->staging->stages[i];
        if (stage->user.context.device) { /* the proxy copies host memory */
            stage_add_load(stage, &queued->input);
            stage_add_store(stage, &queued->output, SIZE_MAX,
                            kind == QUEUED_RECEIVE ? &signal->length : NULL);
        }
    }
    sched_add_signal(&queued->input, &signal->reached, 0);
    queued->base.has_output = staging_output(queued->staging) != NULL;
    if (queued->base.has_output) {
        sched_add_signal(&queued->output, &signal->delivered, 0);
    }

    if (is_staged_from_device(queued) && has_pinned_signal(queued) &&
        (kind == QUEUED_RECEIVE ||
         (kind == QUEUED_SEND && queued->staging->stages[0].load.size <= LONGEST_FUSED_SEND))) {
        agate_status_t status =
            sched_prepare(kind == QUEUED_SEND ? &queued->input : &queued->output,
                          queued->stream->agate, kind == QUEUED_RECEIVE, NULL);
        call_check(call, status == AGATE_ERR_UNSUPPORTED ? AGATE_SUCCESS : status);
    }
}

struct queued *queued_create(struct call *call, struct comm *comm, const struct queued_args *args)
{
    struct stream_comm *stream_comm = stream_comm_of(comm);
    struct stream *stream = stream_comm->stream;
    queued_reap(stream, false);
    stream_note_if_unparked(stream, NULL);

    struct queued *queued = calloc(1, sizeof *queued);
    if (!queued) {
        call_out_of_memory(call);
        return NULL;
    }
    request_init(&queued->base, &ops, comm);
    queued->base.is_send = args->kind == QUEUED_SEND;
    queued->base.free_refusal =
        args->kind == QUEUED_RECEIVE
            ? "a queued receive reaches its buffer only when it is waited for"
            : NULL;
    queued->call = call->name;
    queued->stream = stream;
    queued->args = *args;
    queued->shown_tag = MPI_ANY_TAG;
    queued->references = 1;
    queued->own_signal.round = 1;
    queued->signal = stream->signals ? signal_take(stream->signals) : NULL;
    queued->signal = queued->signal ? queued->signal : &queued->own_signal;
    sched_init(&queued->input, queued->input_steps, MAX_STAGES, NULL);
    sched_init(&queued->output, queued->output_steps, MAX_STAGES, NULL);
    stream->references++;
    stream_comm->queued_count++;

    hide_empty_buffers(&queued->args);
    (args->kind == QUEUED_ALLREDUCE ? describe_allreduce : describe_message)(call, queued);
    if (call->error == MPI_SUCCESS &&
        ((queued->holds_type = hold_type(queued->args.message.type)) || call_out_of_memory(call))) {
        build_schedules(call, queued);
    }
    if (call->error != MPI_SUCCESS) {
        queued_release(queued);
        return NULL;
    }
    return queued;
}

static void pause_on_host(void *argument, struct backoff *backoff)
{
    struct queued *queued = argument;
    if (progress_step(backoff)) {
        stream_watch(queued->stream, &queued->waiting_since);
    }
}

static void begin_executor(struct stream_executor *executor, struct queued *queued)
{
    executor->stream = queued->stream->agate;
    executor->has_flags = has_pinned_signal(queued);
    executor->pause = pause_on_host;
    executor->argument = queued;
    executor->count = 0;
}

static bool enqueue(struct call *call, struct queued *queued, const struct sched *sched)
{
    struct stream_executor executor;
    begin_executor(&executor, queued);
    if (call_check(call, sched_enqueue(sched, &executor, queued->signal->round)) &&
        call_check(call, stream_executor_flush(&executor))) {
        return true;
    }
    queued->is_lost = true;
    return false;
}

static void count_routes(struct queued *queued)
{
    struct stream_executor executor;
    begin_executor(&executor, queued);
    for (int i = 0; queued->staging && i < queued->staging->stage_count; i++) {
        const struct stage *stage = &queued->staging->stages[i];
        if (!stage->user.context.device) {
            continue;
        }
        report_add(ROUTE_STREAM_PROXY, stage->user.region.size);
        if (stage->block.kind != POOL_PINNED || sched_would_block(&queued->output, &executor)) {
            report_add(ROUTE_STREAM_BLOCKING, stage->user.region.size);
        }
    }
}

bool queued_post(struct call *call, struct queued *queued)
{
    if (!enqueue(call, queued, &queued->input)) {
        return false;
    }
    if (layer.report) {
        count_routes(queued);
    }
    proxy_post(queued);
    return true;
}

void queued_await(struct call *call, struct queued *queued, MPI_Status *status)
{
    queued->user_status = status;
    queued->is_delivering = queued->base.has_output;
    stream_begin_waits(queued->stream);
    proxy_await(queued);
    if (!enqueue(call, queued, &queued->output)) {
        /* The stream will not wait, so the program cannot tell how long the status must last. */
        pthread_mutex_lock(&streams_lock);
        queued->user_status = MPI_STATUS_IGNORE;
        pthread_mutex_unlock(&streams_lock);
    }
    stream_end_waits(queued->stream);
}

static void free_memory(struct queued *queued)
{
    request_destroy(queued->carrier);
    staging_release(queued->staging);
    free(queued);
}

static void destroy(struct queued *queued)
{
    struct stream *stream = queued->stream;
    sched_unprepare(&queued->input);
    sched_unprepare(&queued->output);
    if (!queued->is_lost && has_pinned_signal(queued)) {
        signal_return(stream->signals, queued->signal);
    }
    if (queued->carrier && (!queued->is_carried || queued->carrier->is_complete)) {
        request_destroy(queued->carrier);
        queued->carrier = NULL;
    }
    if (queued->holds_type) {
        hold_release_type(queued->args.message.type);
    }
    if (queued->holds_op) {
        hold_release_op(queued->args.op);
    }
    if (queued->base.comm) {
        stream_comm_of(queued->base.comm)->queued_count--;
    }
    request_deinit(&queued->base);
    stream->references--;
    if (queued->is_lost) {
        pthread_mutex_lock(&streams_lock);
        STAILQ_INSERT_TAIL(&lost, queued, link);
        pthread_mutex_unlock(&streams_lock);
    } else {
        free_memory(queued);
    }
}

static bool stream_has_passed(const struct queued *queued)
{
    return !queued->is_delivering || flag_load(&queued->signal->delivered) == queued->signal->round;
}

void queued_reap(struct stream *stream, bool all)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct queued *queued = STAILQ_FIRST(&stream->spent);
        bool is_ripe = queued && (all || queued->is_lost || stream_has_passed(queued));
        if (is_ripe) {
            STAILQ_REMOVE_HEAD(&stream->spent, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!is_ripe) {
            return;
        }
        queued->is_lost = queued->is_lost || !stream_has_passed(queued);
        destroy(queued);
    }
}

void queued_stop(void)
{
    for (struct queued *queued; (queued = STAILQ_FIRST(&lost));) {
        STAILQ_REMOVE_HEAD(&lost, link);
        free_memory(queued);
    }
}
