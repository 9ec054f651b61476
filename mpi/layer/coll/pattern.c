/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/pattern.h"

#include "base/report.h"
#include "mem/plain_memory.h"
#include "sched/operators.h"
#include "transport/gpu.h"

#include <sys/param.h>

/* What is needed to read one call. */
struct reader {
    struct pattern *pattern;
    struct call *call;
    const struct comm *comm;
    bool may_query; /* where the buffers are */
    bool is_thorough;
};

static bool read_buffer(const struct reader *reader, enum direction direction, const void *address,
                        MPI_Count count, MPI_Datatype type)
{
    struct side *side = &reader->pattern->sides[direction];
    struct buffer *buffer = &side->buffer;
    MPI_Count size;
    if (count <= 0 || !type || type == MPI_DATATYPE_NULL || address == MPI_IN_PLACE) {
        return count == 0 && address != MPI_IN_PLACE;
    }
    buffer->address = address;
    buffer->count = count;
    buffer->type = datatype_of(type);
    if (!buffer->type) {
        return call_out_of_memory(reader->call);
    }
    if (__builtin_mul_overflow(count, buffer->type->size, &size)) {
        return false;
    }
    side->size = size;
    agate_status_t status = reader->may_query && size > 0 ? buffer_locate(buffer) : AGATE_SUCCESS;
    if (status != AGATE_SUCCESS) {
        call_check(reader->call, status);
    }
    return true;
}

static bool read_one(const struct reader *reader, enum direction direction,
                     const struct coll_buffer *given)
{
    return read_buffer(reader, direction, given->address, given->count, given->type);
}

static bool read_blocks(const struct reader *reader, enum direction direction,
                        const struct coll_buffer *given)
{
    const struct neighbors *neighbors = reader->pattern->neighbors;
    struct side *side = &reader->pattern->sides[direction];
    if (given->displacement_width == 0 && !neighbors) {
        MPI_Count count;
        return !__builtin_mul_overflow(given->count, reader->comm->peer_count, &count) &&
               read_buffer(reader, direction, given->address, count, given->type);
    }
    struct blocks blocks = coll_blocks((struct coll_buffer *) given);
    side->given = given;
    side->partners = neighbors ? (struct partners){neighbors->sides[direction].count,
                                                   neighbors->sides[direction].absent}
                               : (struct partners){reader->comm->peer_count, NULL};
    return given->address != MPI_IN_PLACE &&
           (side->partners.count == 0 ||
            call_survey_blocks(reader->call, &blocks, side->partners, &side->size,
                               reader->may_query ? &side->buffer.context : NULL));
}

/* The input of an allgather in place, once the output has been read. */
static bool read_own_block(const struct reader *reader, const struct coll_buffer *given)
{
    struct blocks blocks = coll_blocks((struct coll_buffer *) given);
    struct peer_block own;
    return call_read_block(reader->call, &blocks, reader->comm->rank, &own) &&
           read_buffer(reader, INPUT, address_plus(given->address, own.user_offset), own.count,
                       given->type);
}

/* Whether a rank would send itself a block of another size than it receives. */
static bool has_odd_block(const struct pattern *pattern, int ranks)
{
    const struct side *input = &pattern->sides[INPUT], *output = &pattern->sides[OUTPUT];
    return !input->given && !output->given &&
           (pattern->to == EACH ? input->size / ranks : input->size) !=
               (pattern->from == EACH ? output->size / ranks : output->size);
}

static bool read_exchange(const struct reader *reader, const struct coll_args *args, bool sends,
                          bool receives)
{
    struct pattern *pattern = reader->pattern;
    bool is_own_peer = sends && receives && !reader->comm->is_inter && !pattern->neighbors;
    bool scatters = pattern->type == COLL_SCATTER;
    sends &= !pattern->neighbors || pattern->neighbors->sides[INPUT].count > 0;
    pattern->is_in_place =
        is_own_peer && (scatters ? args->receive.address : args->send.address) == MPI_IN_PLACE;
    if (receives && !(scatters && pattern->is_in_place) &&
        !(scatters ? read_one : read_blocks)(reader, OUTPUT, &args->receive)) {
        return false;
    }
    if (pattern->is_in_place && !scatters) {
        return pattern->to == EACH ? read_blocks(reader, INPUT, &args->receive)
                                   : pattern->to != ALL || read_own_block(reader, &args->receive);
    }
    if (sends && !(pattern->to == EACH ? read_blocks : read_one)(reader, INPUT, &args->send)) {
        return false;
    }
    pattern->is_odd =
        is_own_peer && !pattern->is_in_place && has_odd_block(pattern, reader->comm->peer_count);
    return true;
}

static bool read_reduction(const struct reader *reader, const struct coll_args *args, bool sends,
                           bool receives)
{
    struct pattern *pattern = reader->pattern;
    const struct comm *comm = reader->comm;
    MPI_Datatype handle = args->send.type;
    if (!handle || handle == MPI_DATATYPE_NULL) {
        return pattern->to == NO_RANK;
    }
    const struct datatype *type = datatype_of(handle);
    if (!type) {
        return call_out_of_memory(reader->call);
    }
    /* A rank that has no part need not have the operator, so the ranks count the call anyway. */
    pattern->lacks_arithmetic = !arithmetic_of(type, args->op, &pattern->arithmetic);
    if (pattern->lacks_arithmetic && !reader->is_thorough && !has_idle_ranks(args, comm)) {
        return false;
    }
    struct scattered counts = {args->send.count, 0, args->send.count};
    if (pattern->to == EACH && !coll_count_scattered(args, comm->size, comm->rank, &counts)) {
        return false;
    }
    pattern->counts = coll_counts(&args->receive);
    pattern->type_size = type->size;
    pattern->may_convert = !datatype_is_plain(type);
    pattern->origin = (size_t) counts.before * type->size;
    pattern->is_in_place = receives && !comm->is_inter && args->send.address == MPI_IN_PLACE;
    receives &= pattern->from != BELOW_OWN || comm->rank > 0;
    return (!receives || read_buffer(reader, OUTPUT, args->receive.address, counts.own, handle)) &&
           (!sends || read_buffer(reader, INPUT,
                                  pattern->is_in_place ? args->receive.address : args->send.address,
                                  counts.total, handle));
}

enum { ROOT = 0 };

static const struct {
    int from, to;
} flows[COLL_TYPES] = {
    [COLL_BCAST] = {ROOT, ALL},
    [COLL_GATHER] = {EACH, ROOT},
    [COLL_SCATTER] = {ROOT, EACH},
    [COLL_ALLGATHER] = {EACH, ALL},
    [COLL_ALLTOALL] = {EACH, EACH},
    [COLL_NEIGHBOR_ALLGATHER] = {EACH, ALL},
    [COLL_NEIGHBOR_ALLTOALL] = {EACH, EACH},
    [COLL_REDUCE] = {ALL, ROOT},
    [COLL_ALLREDUCE] = {ALL, ALL},
    [COLL_SCAN] = {UP_TO_OWN, ALL},
    [COLL_EXSCAN] = {BELOW_OWN, ALL},
    [COLL_REDUCE_SCATTER] = {ALL, EACH},
};

/* Field by field, since a host program's every collective comes this way. */
static void clear(struct pattern *pattern, enum coll_type type)
{
    pattern->type = type;
    pattern->neighbors = NULL;
    pattern->arithmetic = (struct arithmetic){0};
    pattern->counts = (struct numbers){0};
    pattern->origin = 0;
    pattern->is_root = pattern->may_convert = false;
    pattern->is_well_formed = type == COLL_BARRIER;
    pattern->is_in_place = pattern->is_odd = pattern->lacks_arithmetic = false;
    for (struct side *side = pattern->sides; side < pattern->sides + DIRECTIONS; side++) {
        side->size = 0;
        side->given = NULL;
        side->blocks = NULL;
        side->buffer.context = (struct context){0};
        side->buffer.region.layout = NULL;
    }
}

static bool read_sides(const struct reader *reader, const struct coll_args *args)
{
    struct pattern *pattern = reader->pattern;
    const struct comm *comm = reader->comm;
    int from = flows[args->type].from, to = flows[args->type].to, root = args->root;
    bool has_part = true;
    if (from == ROOT || to == ROOT) {
        pattern->is_root = root == (comm->is_inter ? MPI_ROOT : comm->rank);
        has_part = !comm->is_inter || (!pattern->is_root && root != MPI_PROC_NULL);
        if (has_part && (root < 0 || root >= comm->peer_count)) {
            return false;
        }
        root = has_part ? root : pattern->is_root ? comm->rank : NO_RANK;
    }
    pattern->from = from == ROOT ? root : from;
    pattern->to = to == ROOT ? root : to;
    bool sends = from == ROOT ? pattern->is_root : has_part;
    bool receives = to == ROOT ? pattern->is_root : has_part;
    if (args->type == COLL_BCAST) {
        return !(sends || receives) || read_one(reader, sends ? INPUT : OUTPUT, &args->send);
    }
    return is_reduction(from)
               ? (!comm->is_inter || from == ALL) && read_reduction(reader, args, sends, receives)
               : read_exchange(reader, args, sends, receives);
}

static inline bool read_call(struct pattern *pattern, struct call *call,
                             const struct coll_args *args, struct comm *comm, bool is_thorough)
{
    enum coll_type type = args->type;
    clear(pattern, type);
    if (coll_is_among_neighbors(type) && !(pattern->neighbors = neighbors_of(call, comm))) {
        return false;
    }
    pattern->is_persistent = args->mode == COLL_PERSISTENT;
    pattern->pairs_in_order = type == COLL_NEIGHBOR_ALLTOALL && pattern->neighbors->has_twins &&
                              !args->is_queued && library_pairs_twins_in_order(args);
    struct reader reader = {pattern, call, comm, call_may_have_device_buffers(call), is_thorough};
    if (type == COLL_BARRIER || !read_sides(&reader, args)) {
        return false;
    }
    const struct side *input = &pattern->sides[INPUT], *output = &pattern->sides[OUTPUT];
    pattern->is_well_formed = true;
    pattern->size = MAX(input->size, output->size);
    pattern->context = (input->buffer.context.device ? input : output)->buffer.context;

    /* Only in these does a rank know that the others have no data either. */
    return pattern->size > 0 || comm->is_inter || input->given || output->given ||
           type == COLL_GATHER || type == COLL_SCATTER;
}

__attribute__((flatten)) bool pattern_read(struct pattern *pattern, struct call *call,
                                           const struct coll_args *args, struct comm *comm)
{
    return read_call(pattern, call, args, comm, false);
}

bool pattern_read_thoroughly(struct pattern *pattern, struct call *call,
                             const struct coll_args *args, struct comm *comm)
{
    bool has_data = read_call(pattern, call, args, comm, true);
    if (args->type == COLL_BARRIER) {
        pattern->from = pattern->to = EACH;
        pattern->size = 0;
    }
    return has_data || args->type == COLL_BARRIER;
}

bool is_device_address(const void *address)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return address && address != MPI_IN_PLACE && !is_plain_memory(address) &&
           agate_pointer_query(address, &info) == AGATE_SUCCESS &&
           (!info.host_accessible || info.kind == AGATE_MEMORY_MANAGED);
}

bool pattern_wants_device(const struct pattern *pattern, const struct coll_args *args)
{
    return pattern->context.device ||
           (pattern->size == 0 && layer.inspects_buffers && !comm_is_host_only(args->comm) &&
            (gpu_latest() || is_device_address(args->send.address) ||
             is_device_address(args->receive.address)));
}

void pattern_report_host(const struct pattern *pattern)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        bool is_the_output =
            direction == INPUT && pattern->is_in_place && pattern->sides[OUTPUT].size > 0;
        if (pattern->sides[direction].size > 0 && !is_the_output) {
            report_add(ROUTE_HOST, pattern->sides[direction].size);
        }
    }
}
