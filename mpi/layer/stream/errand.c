/* SPDX-License-Identifier: BSD-3-Clause */
#include "errand.h"

#include "../datatype/contents.h"
#include "helper.h"
#include "user_op.h"

#include <limits.h>
#include <stdlib.h>

int arguments_init_request(const struct arguments *message, MPI_Request *request)
{
    return message->kind == ERRAND_SEND
               ? WIDEST(MPI_Send_init)(message->buffer, message->count, message->type,
                                       message->peer, message->tag, message->comm, request)
               : WIDEST(MPI_Recv_init)((void *) message->buffer, message->count, message->type,
                                       message->peer, message->tag, message->comm, request);
}

/* So the library checks the arguments now, and holds on to the handles among them. */
static bool make_request(struct call *call, const struct binding *binding,
                         const struct arguments *message, MPI_Request *request)
{
    int error = arguments_init_request(message, request);
    if (error != MPI_SUCCESS) {
        *request = MPI_REQUEST_NULL;
        call->error =
            message->comm == binding->inner ? binding_raise(binding, call->name, error) : error;
    }
    return error == MPI_SUCCESS;
}

/* A GPU-aware library asks the driver about even an empty buffer on a device, and on the helper it
 * may then wait for a call that is waiting for the stream. */
static void hide_empty_buffers(struct arguments *arguments)
{
    static char nothing[2];
    MPI_Datatype type = arguments->type;
    if (arguments->count == 0 || (type && type != MPI_DATATYPE_NULL && type_size(type) == 0)) {
        arguments->buffer = &nothing[0];
        arguments->operand = &nothing[1];
    }
}

/* MPICH 4.0 refuses to pack from MPI_BOTTOM, so the same data is described from another address. */
static bool leave_bottom(struct call *call, struct errand *errand)
{
    static const char anchor;
    struct arguments *message = &errand->arguments;
    MPI_Aint displacement = -(MPI_Aint) &anchor;
    MPI_Datatype moved;
    call->error = REAL(MPI_Type_create_hindexed_block)(1, (int) message->count, &displacement,
                                                       message->type, &moved);
    if (call->error != MPI_SUCCESS) {
        return false;
    }
    REAL(MPI_Type_commit)(&moved);
    REAL(MPI_Request_free)(&errand->keeper);
    message->buffer = &anchor;
    message->count = 1;
    message->type = moved;
    bool is_kept = make_request(call, errand->binding, message, &errand->keeper);
    REAL(MPI_Type_free)(&moved);
    return is_kept;
}

static void describe_host_send(struct call *call, struct errand *errand, int size)
{
    struct arguments packed = errand->arguments;
    errand->copy_size = size;
    packed.buffer = errand->copy = malloc(size);
    packed.count = size;
    packed.type = MPI_PACKED;
    if (!errand->copy) {
        call_out_of_memory(call);
    } else if (make_request(call, errand->binding, &errand->arguments, &errand->keeper) &&
               (errand->arguments.buffer != MPI_BOTTOM || leave_bottom(call, errand))) {
        make_request(call, errand->binding, &packed, &errand->request);
    }
}

static void describe_message(struct call *call, struct errand *errand)
{
    struct arguments *message = &errand->arguments;
    struct operand operand = OPERAND(message->buffer, message->count, message->type);
    bool is_send = message->kind == ERRAND_SEND;
    struct place place =
        message->peer == MPI_PROC_NULL ? (struct place){0} : call_locate(call, &operand);
    if (place.device) {
        call_stage_at(call, &operand, place, is_send ? STAGE_READ : STAGE_WRITE);
    } else if (is_send && place.type && message->count * place.type->size <= INT_MAX) {
        describe_host_send(call, errand, (int) (message->count * place.type->size));
        return;
    }
    if (call->error == MPI_SUCCESS) {
        make_request(call, errand->binding, message, &errand->request);
    }
}

/* The library would see these only on the helper, and Open MPI follows a null operand. */
static bool has_buffers(struct call *call, const struct arguments *reduction)
{
    if (reduction->buffer == MPI_IN_PLACE) {
        return call_fail(call, MPI_ERR_BUFFER, "only the send buffer may be MPI_IN_PLACE");
    }
    MPI_Count lower = 0, extent;
    if (!reduction->operand) {
        REAL(MPI_Type_get_true_extent_x)(reduction->type, &lower, &extent);
    }
    return reduction->operand || lower != 0 ||
           call_fail(call, MPI_ERR_BUFFER, "the send buffer is null");
}

static void describe_allreduce(struct call *call, struct errand *errand)
{
    struct arguments *reduction = &errand->arguments, kept = *reduction;
    kept.peer = kept.tag = 0;
    if (reduction->op == MPI_OP_NULL) {
        call_fail(call, MPI_ERR_OP, "the operator is MPI_OP_NULL");
        return;
    }
    if (!make_request(call, errand->binding, &kept, &errand->keeper)) {
        return;
    }
    if (!user_op_hold(reduction->op)) {
        REAL(MPI_Request_free)(&errand->keeper);
        call_out_of_memory(call);
    }
    if (!has_buffers(call, reduction)) {
        return;
    }
    unsigned how = STAGE_MIRROR | STAGE_WRITE;
    if (reduction->operand == MPI_IN_PLACE) {
        how |= STAGE_READ;
    } else if (reduction->operand == reduction->buffer && reduction->buffer != MPI_BOTTOM) {
        call_fail(call, MPI_ERR_BUFFER, "the two buffers are the same; use MPI_IN_PLACE");
    } else {
        call_stage(call, &OPERAND(reduction->operand, reduction->count, reduction->type),
                   STAGE_MIRROR | STAGE_READ);
    }
    call_stage(call, &OPERAND(reduction->buffer, reduction->count, reduction->type), how);
    reduction->comm = errand->binding->inner;
}

static bool has_pinned_cell(const struct errand *errand)
{
    return errand->cell != &errand->own_cell;
}

/* The stage that takes the output, if that goes to a device. */
static const struct stage *output_of(const struct errand *errand)
{
    const struct transfer *transfer = errand->transfer;
    const struct stage *last = transfer ? &transfer->stages[transfer->stage_count - 1] : NULL;
    return last && last->store.size > 0 ? last : NULL;
}

/* A receive needs one, since only a kernel can copy a length that is not known when it is queued.
 * For a short send it is merely quicker than a copy and a flag. */
static void prepare_handoff(struct call *call, struct errand *errand)
{
    enum { LONGEST_SEND = 256 << 10 };
    enum errand_kind kind = errand->arguments.kind;
    const struct stage *stage = errand->transfer ? &errand->transfer->stages[0] : NULL;
    if (!stage || !has_pinned_cell(errand) || kind == ERRAND_ALLREDUCE ||
        (kind == ERRAND_SEND && stage->user.size > LONGEST_SEND)) {
        return;
    }
    agate_handoff_options_t options = AGATE_SIZED(agate_handoff_options_t);
    options.base = stage->user.base;
    options.layout = stage->user.layout;
    options.packed = stage->host.base;
    options.size = stage->user.size;
    options.signal = &errand->cell->reached;
    if (kind == ERRAND_RECEIVE) {
        options.unpack = true;
        options.wait = &errand->cell->released;
        options.limit = &errand->cell->length;
        options.signal = &errand->cell->delivered;
    }
    agate_status_t status = agate_handoff_create(errand->binding->stream->agate, &options,
                                                 options.unpack ? &errand->unpack : &errand->pack);
    call_check(call, status == AGATE_ERR_UNSUPPORTED ? AGATE_SUCCESS : status);
}

struct errand *errand_create(struct call *call, struct binding *binding, struct arguments arguments)
{
    struct stream *stream = binding->stream;
    errands_reap(stream, false);
    if (stream->is_wrapped && !streams_may_be_parked()) {
        agate_stream_note_unparked(stream->agate);
    }
    struct errand *errand = malloc(sizeof *errand);
    if (!errand) {
        call_out_of_memory(call);
        return NULL;
    }
    hide_empty_buffers(&arguments);
    struct cell *cell = stream->cells ? cell_take(stream->cells) : NULL;
    *errand = (struct errand){
        .call = call->name,
        .binding = binding,
        .arguments = arguments,
        .shown_tag = MPI_ANY_TAG,
        .references = 1,
        .cell = cell ? cell : &errand->own_cell,
        .own_cell.round = 1,
        .request = MPI_REQUEST_NULL,
        .keeper = MPI_REQUEST_NULL,
        .handle.request = MPI_REQUEST_NULL,
    };
    binding->references++;
    binding->errands++;
    (arguments.kind == ERRAND_ALLREDUCE ? describe_allreduce : describe_message)(call, errand);
    errand->transfer = call->transfer;
    call->transfer = NULL;
    if (call->error == MPI_SUCCESS) {
        prepare_handoff(call, errand);
    }
    if (call->error != MPI_SUCCESS) {
        errand_release(errand);
        return NULL;
    }
    return errand;
}

static agate_status_t raise_flag(const struct errand *errand, uint32_t *flag)
{
    agate_stream_t *stream = errand->binding->stream->agate;
    if (has_pinned_cell(errand)) {
        return agate_stream_write_value(stream, flag, errand->cell->round);
    }
    agate_status_t status = agate_stream_sync(stream);
    flag_store(flag, errand->cell->round);
    return status;
}

static void count_routes(const struct errand *errand)
{
    const struct transfer *transfer = errand->transfer;
    for (int i = 0; transfer && i < transfer->stage_count; i++) {
        const struct stage *stage = &transfer->stages[i];
        report_count(ROUTE_STREAM_HELPER, stage->user.size);
        if (!has_pinned_cell(errand) || !stage->staging.slab ||
            (errand->arguments.kind == ERRAND_RECEIVE && !errand->unpack)) {
            report_count(ROUTE_STREAM_BLOCKING, stage->user.size);
        }
    }
}

static agate_status_t queue_handoff(const struct errand *errand, const agate_handoff_t *handoff)
{
    agate_handoff_item_t item = {handoff, errand->cell->round, errand->cell->round};
    return agate_handoff_async(&item, 1, errand->binding->stream->agate);
}

static agate_status_t queue_input(const struct errand *errand)
{
    if (errand->pack) {
        return queue_handoff(errand, errand->pack);
    }
    const struct transfer *transfer = errand->transfer;
    agate_status_t status = AGATE_SUCCESS;
    for (int i = 0; transfer && i < transfer->stage_count && status == AGATE_SUCCESS; i++) {
        const struct stage *stage = &transfer->stages[i];
        status = region_copy_async(&stage->host, &stage->user, stage->load.size,
                                   errand->binding->stream->agate);
    }
    return status == AGATE_SUCCESS ? raise_flag(errand, &errand->cell->reached) : status;
}

bool errand_post(struct call *call, struct errand *errand)
{
    if (!call_check(call, queue_input(errand))) {
        errand->is_lost = true;
        return false;
    }
    count_routes(errand);
    helper_post(errand);
    return true;
}

static void await_on_host(const struct errand *errand)
{
    struct stream *stream = errand->binding->stream;
    struct wait wait = {0};
    while (flag_load(&errand->cell->released) != errand->cell->round) {
        bool done;
        if (streams_pause(&wait) && agate_stream_query(stream->agate, &done) != AGATE_SUCCESS) {
            stream->is_broken = true;
        }
    }
}

static agate_status_t queue_output(struct errand *errand)
{
    agate_stream_t *stream = errand->binding->stream->agate;
    const struct stage *stage = output_of(errand);
    struct cell *cell = errand->cell;
    if (errand->unpack) {
        return queue_handoff(errand, errand->unpack);
    }
    bool has_length = !stage || errand->arguments.kind == ERRAND_ALLREDUCE;
    agate_status_t status = AGATE_SUCCESS;
    if (has_length && has_pinned_cell(errand)) {
        status = agate_stream_wait_value(stream, &cell->released, cell->round);
    } else {
        await_on_host(errand);
    }
    if (stage && status == AGATE_SUCCESS) {
        size_t size = has_length ? stage->store.size : cell->length;
        status = region_copy_async(&stage->user, &stage->host, size, stream);
    }
    return stage && status == AGATE_SUCCESS ? raise_flag(errand, &cell->delivered) : status;
}

void errand_await(struct call *call, struct errand *errand, MPI_Status *status)
{
    errand->user_status = status;
    errand->is_delivering = output_of(errand) != NULL;
    helper_await(errand);
    if (!call_check(call, queue_output(errand))) {
        errand->is_lost = true;
    }
}

agate_status_t errand_deliver(struct errand *errand)
{
    const struct stage *stage = output_of(errand);
    size_t length = errand->cell->length;
    if (!stage || length == 0) {
        return AGATE_SUCCESS;
    }
    errand->cell->length = 0;
    agate_stream_t *stream = NULL;
    agate_status_t status = agate_stream_create(stage->device, &stream);
    if (status == AGATE_SUCCESS) {
        status = region_copy_async(&stage->user, &stage->host, length, stream);
    }
    agate_status_t finished = agate_stream_destroy(stream);
    return status == AGATE_SUCCESS ? finished : status;
}

void errand_release(struct errand *errand)
{
    if (atomic_fetch_sub(&errand->references, 1) == 1) {
        pthread_mutex_lock(&streams_lock);
        STAILQ_INSERT_TAIL(&errand->binding->stream->spent, errand, link);
        pthread_mutex_unlock(&streams_lock);
    }
}

static void free_request(MPI_Request *request)
{
    if (*request != MPI_REQUEST_NULL) {
        REAL(MPI_Request_free)(request);
    }
}

/* Not for the helper: freeing a datatype or staging memory may call a driver. */
static void destroy(struct errand *errand)
{
    if (errand->arguments.kind == ERRAND_ALLREDUCE && errand->keeper != MPI_REQUEST_NULL) {
        user_op_release(errand->arguments.op);
    }
    free_request(&errand->request);
    free_request(&errand->keeper);
    agate_handoff_destroy(errand->pack);
    agate_handoff_destroy(errand->unpack);
    if (!errand->is_lost) {
        transfer_destroy(errand->transfer);
        free(errand->copy);
        if (has_pinned_cell(errand)) {
            cell_return(errand->binding->stream->cells, errand->cell);
        }
    }
    errand->binding->errands--;
    errand->binding->references--;
    free(errand);
}

static bool stream_has_passed(const struct errand *errand)
{
    return !errand->is_delivering || flag_load(&errand->cell->delivered) == errand->cell->round;
}

void errands_reap(struct stream *stream, bool all)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct errand *errand = STAILQ_FIRST(&stream->spent);
        bool is_ripe = errand && (all || errand->is_lost || stream_has_passed(errand));
        if (is_ripe) {
            STAILQ_REMOVE_HEAD(&stream->spent, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!is_ripe) {
            return;
        }
        errand->is_lost = errand->is_lost || !stream_has_passed(errand);
        destroy(errand);
    }
}
