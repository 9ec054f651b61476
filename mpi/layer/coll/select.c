/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks count the calls that could run on the device, so whether a call is one may depend only
 * on what they must all pass alike. But a call that every library refuses out of hand is none
 * either; see node_comm.h for how the others learn of it. */
#include "coll/select.h"

#include "coll/device.h"
#include "coll/operators.h"
#include "coll/staged.h"

/* Every collective of a host program comes this way too. */
#define HOST_PATH __attribute__((always_inline)) inline

/* Takes `blocks` times the argument as this rank's input or output, and gives its size. */
static HOST_PATH bool take(struct call *call, struct buffer *buffer,
                           const struct coll_buffer *given, MPI_Count blocks, size_t *size)
{
    if (given->count < 0 || !given->type || given->type == MPI_DATATYPE_NULL ||
        given->address == MPI_IN_PLACE) {
        return false;
    }
    buffer->address = given->address;
    buffer->type = datatype_of(given->type);
    if (!buffer->type) {
        return call_out_of_memory(call);
    }
    MPI_Count bytes;
    if (__builtin_mul_overflow(given->count, blocks, &buffer->count) ||
        __builtin_mul_overflow(buffer->count, buffer->type->size, &bytes)) {
        return false;
    }
    buffer->count = bytes > 0 ? buffer->count : 0;
    *size = bytes;
    return true;
}

/* MPI_Allgather sends one block, and MPI_Alltoall one for each rank. */
static HOST_PATH bool take_blocks(struct call *call, const struct coll_args *args, int ranks,
                                  struct pattern *pattern)
{
    struct buffer *input = &pattern->sides[INPUT].buffer, *output = &pattern->sides[OUTPUT].buffer;
    size_t sent;
    if (!take(call, output, &args->receive, ranks, &pattern->size)) {
        return false;
    }
    pattern->is_in_place = args->send.address == MPI_IN_PLACE;
    if (!take(call, input, pattern->is_in_place ? &args->receive : &args->send,
              pattern->to == EACH || pattern->is_in_place ? ranks : 1, &sent)) {
        return false;
    }
    pattern->is_odd = !pattern->is_in_place &&
                      sent != (pattern->to == EACH ? pattern->size : pattern->size / ranks);
    return true;
}

static HOST_PATH bool take_reduction(struct call *call, const struct coll_args *args,
                                     const struct comm *comm, struct pattern *pattern)
{
    struct coll_buffer send = {
        .address = args->send.address, .count = args->send.count, .type = args->send.type};
    struct coll_buffer receive = {
        .address = args->receive.address, .count = send.count, .type = send.type};
    if (pattern->to == EACH) {
        pattern->counts = coll_counts(&args->receive);
        if (!coll_count_scattered(args, comm->peer_count, comm->rank, &send.count,
                                  &receive.count)) {
            return false;
        }
    }
    if (!arithmetic_of(call, send.type, args->op, &pattern->arithmetic)) {
        return false;
    }
    if (takes_part(ALL, pattern->to, OUTPUT, comm->rank)) {
        if (!take(call, &pattern->sides[OUTPUT].buffer, &receive, 1, &pattern->size)) {
            return false;
        }
        pattern->is_in_place = send.address == MPI_IN_PLACE;
    }
    send.address = pattern->is_in_place ? receive.address : send.address;
    return take(call, &pattern->sides[INPUT].buffer, &send, 1, &pattern->size);
}

/* Returns false if the call is none that could run on the device. */
static HOST_PATH bool read_pattern(struct call *call, const struct coll_args *args,
                                   const struct comm *comm, struct pattern *pattern)
{
    enum coll_type type = args->type;
    pattern->from = type == COLL_BCAST                                ? args->root
                    : type == COLL_ALLGATHER || type == COLL_ALLTOALL ? EACH
                                                                      : ALL;
    pattern->to = type == COLL_BCAST                                     ? OTHERS
                  : type == COLL_REDUCE                                  ? args->root
                  : type == COLL_ALLTOALL || type == COLL_REDUCE_SCATTER ? EACH
                                                                         : ALL;
    pattern->counts = (struct numbers){0};
    pattern->arithmetic = (struct arithmetic){0};
    pattern->is_in_place = pattern->is_odd = false;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        pattern->sides[direction].buffer.count = 0;
        pattern->sides[direction].buffer.context = (struct context){0};
    }
    if ((type == COLL_BCAST || type == COLL_REDUCE) &&
        (args->root < 0 || args->root >= comm->peer_count)) {
        return false;
    }
    bool is_read =
        type == COLL_BCAST
            ? take(call, &pattern->sides[comm->rank == args->root ? INPUT : OUTPUT].buffer,
                   &args->send, 1, &pattern->size)
        : pattern->from == EACH ? take_blocks(call, args, comm->peer_count, pattern)
                                : take_reduction(call, args, comm, pattern);
    return is_read && pattern->size > 0;
}

static void locate(struct call *call, struct pattern *pattern)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct buffer *buffer = &pattern->sides[direction].buffer;
        agate_status_t status = buffer->count > 0 ? buffer_locate(buffer) : AGATE_SUCCESS;
        if (status != AGATE_SUCCESS) {
            call_check(call, status);
        }
    }
}

static void report_host_buffers(const struct pattern *pattern)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct buffer *buffer = &pattern->sides[direction].buffer;
        if (buffer->count > 0 && !(direction == INPUT && pattern->is_in_place)) {
            report_add(ROUTE_HOST, buffer_size(buffer));
        }
    }
}

/* MPI_COMM_SELF has no id, but no ranks without the layer either. */
static bool is_alone(MPI_Comm comm)
{
    int inter, size;
    REAL(MPI_Comm_test_inter)(comm, &inter);
    REAL(MPI_Comm_size)(comm, &size);
    return !inter && size == 1;
}

enum selected coll_select_route(struct call *call, const struct coll_args *args,
                                struct selection *selection)
{
    struct comm *comm = comm_find(args->comm);
    bool spans_nodes = comm && comm->local_count < comm->peer_count;
    comm = comm && comm->id != 0 && !comm->is_inter && (!spans_nodes || comm->is_id_global) ? comm
                                                                                            : NULL;
    *selection =
        (struct selection){comm, true, false, comm ? ROUTE_COLL_UNSUITED : ROUTE_COLL_STRANGERS};
    struct pattern pattern;
    if (!comm || !read_pattern(call, args, comm, &pattern)) {
        return SELECTED_STAGING;
    }
    if (spans_nodes && (!network.is_open || pattern.size < network.hier_size)) {
        selection->fallback = network.is_open ? NO_FALLBACK : ROUTE_COLL_STRANGERS;
        return SELECTED_STAGING;
    }
    struct node_comm *node_comm = node_comm_of(call, comm);
    if (!node_comm) {
        return SELECTED_LIBRARY;
    }
    if (node_comm_is_retired(node_comm)) {
        selection->fallback = ROUTE_COLL_MIXED;
        return SELECTED_STAGING;
    }

    if (comm_node_route(comm) == NODE_ROUTE_OFF && !spans_nodes) {
        node_comm_pass(node_comm);
        *selection = (struct selection){comm, true, true, NO_FALLBACK};
        return SELECTED_STAGING;
    }

    bool is_asked = call_may_have_device_buffers(call);
    if (is_asked) {
        locate(call, &pattern);
    }
    bool is_on_host = !pattern.sides[INPUT].buffer.context.device &&
                      !pattern.sides[OUTPUT].buffer.context.device && call->error == MPI_SUCCESS;
    if (is_on_host && !spans_nodes) {
        node_comm_pass(node_comm);
    } else if (coll_try_on_device(call, node_comm, is_on_host ? NULL : &pattern,
                                  &selection->fallback)) {
        return SELECTED_DEVICE;
    }
    selection->has_passed = true;
    if (is_on_host && !pattern.is_odd) {
        if (layer.report && is_asked) {
            report_host_buffers(&pattern);
        }
        return SELECTED_LIBRARY;
    }
    return call->error == MPI_SUCCESS ? SELECTED_STAGING : SELECTED_LIBRARY;
}

void selection_conclude(struct call *call, const struct selection *selection)
{
    const struct staging *staging = call->staging;
    bool is_reported = staging && layer.report && selection->fallback != NO_FALLBACK &&
                       (selection->comm || !is_alone(call->subject.comm));
    for (int i = 0; is_reported && i < staging->stage_count; i++) {
        report_add(selection->fallback, staging->stages[i].user.region.size);
    }
    struct node_comm *node_comm =
        call->error != MPI_SUCCESS && selection->comm ? node_comm_of(call, selection->comm) : NULL;
    if (node_comm) {
        node_comm_note_refusal(node_comm, selection->has_passed);
    }
}
