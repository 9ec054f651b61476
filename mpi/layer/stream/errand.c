/* SPDX-License-Identifier: BSD-3-Clause */
#include "errand.h"

#include "description.h"
#include "helper.h"

#include <stdlib.h>

/* Under streams_lock. Their memory is kept until finalize. */
static struct errands lost = STAILQ_HEAD_INITIALIZER(lost);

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
        .held_type = MPI_DATATYPE_NULL,
        .held_op = MPI_OP_NULL,
        .handle.request = MPI_REQUEST_NULL,
    };
    binding->references++;
    binding->errands++;
    describe_errand(call, errand);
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
        if (streams_pause(&wait)) {
            stream_check(stream);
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
        /* The stream will not wait, so the program cannot tell how long the status must last. */
        pthread_mutex_lock(&streams_lock);
        errand->user_status = MPI_STATUS_IGNORE;
        pthread_mutex_unlock(&streams_lock);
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
    const struct stream *owner = errand->binding->stream;
    if (status == AGATE_ERR_NO_MEMORY && owner->spare && owner->device == stage->device) {
        status = region_copy_async(&stage->user, &stage->host, length, owner->spare);
        agate_status_t finished = agate_stream_sync(owner->spare);
        return status == AGATE_SUCCESS ? finished : status;
    }
    /* A blocking copy needs no stream, but follows the default one, and so any that is parked. */
    if (status == AGATE_ERR_NO_MEMORY && !streams_may_be_parked()) {
        return region_copy(&stage->user, &stage->host, (struct range){0, length});
    }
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

static void free_memory(struct errand *errand)
{
    transfer_destroy(errand->transfer);
    free(errand->copy);
    free(errand);
}

/* Not for the helper: freeing a datatype or staging memory may call a driver. */
static void destroy(struct errand *errand)
{
    description_release(errand);
    agate_handoff_destroy(errand->pack);
    agate_handoff_destroy(errand->unpack);
    if (!errand->is_lost && has_pinned_cell(errand)) {
        cell_return(errand->binding->stream->cells, errand->cell);
    }
    errand->binding->errands--;
    errand->binding->references--;
    if (errand->is_lost) {
        pthread_mutex_lock(&streams_lock);
        STAILQ_INSERT_TAIL(&lost, errand, link);
        pthread_mutex_unlock(&streams_lock);
    } else {
        free_memory(errand);
    }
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

void errands_stop(void)
{
    for (struct errand *errand; (errand = STAILQ_FIRST(&lost));) {
        STAILQ_REMOVE_HEAD(&lost, link);
        free_memory(errand);
    }
}
