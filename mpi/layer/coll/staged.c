/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/staged.h"

#include "boot/network.h"
#include "coll/neighbors.h"
#include "coll/pattern.h"
#include "core/engine.h"
#include "sched/operators.h"
#include "transport/gpu_support.h"
#include "transport/reduction.h"

#include <limits.h>
#include <stdlib.h>

/* Libraries let an output block be longer than what is sent to it, and nothing says how much came.
 * So the host copy starts from the block's present contents. */
enum { STAGE_OUTPUT = STAGE_READ | STAGE_WRITE };

struct group {
    bool inter;
    int rank;
    int size;
    int peers; /* the size of the group that the blocks are for */
};

static bool find_group(MPI_Comm comm, struct group *group)
{
    int inter = 0;
    if (REAL(MPI_Comm_test_inter)(comm, &inter) != MPI_SUCCESS) {
        return false;
    }
    REAL(MPI_Comm_rank)(comm, &group->rank);
    REAL(MPI_Comm_size)(comm, &group->size);
    group->inter = inter;
    group->peers = group->size;
    if (inter) {
        REAL(MPI_Comm_remote_size)(comm, &group->peers);
    }
    return true;
}

static bool group_of(const struct call *call, struct group *group)
{
    return call_may_have_device_buffers(call) && find_group(call->subject.comm, group);
}

static bool is_root(struct group group, int root)
{
    return root == (group.inter ? MPI_ROOT : group.rank);
}

/* Whether this rank has a part of its own to give or get. In an intercommunicator the root's group
 * has none. */
static bool has_part(struct group group, int root)
{
    return !group.inter || (root != MPI_ROOT && root != MPI_PROC_NULL);
}

static bool in_place(const struct operand *operand)
{
    return *operand->address == MPI_IN_PLACE;
}

static struct partners all_of(struct group group)
{
    return (struct partners){group.peers, NULL};
}

static void stage_bcast(struct call *call, const struct operand *buffer, int root)
{
    struct group group;
    if (group_of(call, &group) && (is_root(group, root) || has_part(group, root))) {
        call_stage(call, buffer, is_root(group, root) ? STAGE_READ : STAGE_OUTPUT);
    }
}

/* Stages a block for each peer if this rank `has_all`, and the one that it `has_own`. */
static void stage_all_and_own(struct call *call, struct group group, const struct blocks *all,
                              unsigned all_how, bool has_all, const struct operand *own,
                              bool has_own)
{
    has_own &= !in_place(own);
    if (has_all && has_own && !group.inter) {
        has_own = !call_stage_blocks_with_own(call, all, all_of(group), all_how, own, group.rank);
    } else if (has_all) {
        call_stage_blocks(call, all, all_of(group), all_how);
    }
    if (has_own) {
        call_stage(call, own, all_how == STAGE_READ ? STAGE_OUTPUT : STAGE_READ);
    }
}

static void stage_gather(struct call *call, const struct blocks *send, const struct blocks *receive,
                         int root)
{
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, receive, STAGE_OUTPUT, is_root(group, root), &send->operand,
                          has_part(group, root));
    }
}

static void stage_allgather(struct call *call, const struct blocks *send,
                            const struct blocks *receive)
{
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, receive, STAGE_OUTPUT, true, &send->operand, true);
    }
}

static void stage_scatter(struct call *call, const struct blocks *send,
                          const struct blocks *receive, int root)
{
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, send, STAGE_READ, is_root(group, root), &receive->operand,
                          has_part(group, root));
    }
}

/* In place and after an empty block, Open MPI's nonblocking forms overwrite a long block while they
 * send it. So the library gets two buffers, if they are staged anyway or the call is queued. */
static void stage_alltoall_out_of_place(struct call *call, struct coll_args *args,
                                        struct group group)
{
    struct coll_buffer send = args->receive;
    const void *address = send.address;
    struct blocks input = coll_blocks(&send), output = coll_blocks(&args->receive);
    call_stage_blocks(call, &output, all_of(group), STAGE_OUTPUT);
    if (call->error == MPI_SUCCESS && (args->is_queued || args->receive.address != address)) {
        call_stage_blocks(call, &input, all_of(group), STAGE_READ | STAGE_HOST_TOO);
        args->send = send.address != address ? send : args->send;
    }
}

static void stage_alltoall(struct call *call, struct coll_args *args, const struct blocks *send,
                           const struct blocks *receive)
{
    struct group group;
    if (!group_of(call, &group)) {
        return;
    }
    call->may_be_direct &=
        LAYER_ABI != ABI_OPENMPI || args->mode == COLL_BLOCKING || !in_place(&send->operand);
    if (LAYER_ABI == ABI_OPENMPI && args->mode != COLL_BLOCKING && in_place(&send->operand) &&
        receive->displacements && !group.inter) {
        stage_alltoall_out_of_place(call, args, group);
    } else if (!call_stage_blocks_with_alias(call, receive, all_of(group), STAGE_OUTPUT, send) &&
               !in_place(&send->operand)) {
        call_stage_blocks(call, send, all_of(group), STAGE_READ);
    }
}

/* A neighbour that is MPI_PROC_NULL, as at the edge of a grid, has a block that is left alone. */
static void stage_neighbors(struct call *call, const struct blocks blocks[DIRECTIONS],
                            bool one_block_for_all)
{
    bool is_asked = call_may_have_device_buffers(call);
    struct comm *comm = is_asked ? comm_get(call->subject.comm) : NULL;
    const struct neighbors *neighbors = comm ? neighbors_of(call, comm) : NULL;
    if (is_asked && !comm) {
        call_out_of_memory(call);
    }
    for (enum direction direction = INPUT; neighbors && direction <= OUTPUT; direction++) {
        struct partners partners = {neighbors->sides[direction].count,
                                    neighbors->sides[direction].absent};
        if (partners.count > 0 && direction == INPUT && one_block_for_all) {
            call_stage(call, &blocks[INPUT].operand, STAGE_READ);
        } else if (partners.count > 0) {
            call_stage_blocks(call, &blocks[direction], partners,
                              direction == INPUT ? STAGE_READ : STAGE_OUTPUT);
        }
    }
}

struct reduction {
    struct operand send;
    struct operand receive;
    struct conversion conversion;
};

/* Stages both buffers; the result is the first `results` elements of the second. */
static void reduce_into(struct call *call, struct reduction reduction, MPI_Count results)
{
    /* One buffer given twice stays one, so that the library can object to it, or not, as ever. */
    bool aliased = *reduction.send.address == *reduction.receive.address;
    unsigned how = aliased || in_place(&reduction.send) ? STAGE_READ : 0;
    if (how == 0) {
        call_stage_reduced(call, &reduction.send, STAGE_READ, &reduction.conversion);
    } else {
        reduction.receive.count = reduction.send.count;
    }
    struct stage *stage = call_stage_reduced(call, &reduction.receive, how, &reduction.conversion);
    if (stage && results > 0 && stage->route != ROUTE_DIRECT) {
        stage->store.size = stage->user.region.size / reduction.receive.count * results;
    }
    if (aliased) {
        *reduction.send.address = *reduction.receive.address;
    }
}

/* MPICH 4.0 crashes in a long MPI_Reduce in place, unless the root is rank 0, and in a
 * reduce-scatter in place whose result overlaps its source. So the library gets two buffers, if
 * they are staged anyway. */
static void reduce_out_of_place(struct call *call, struct reduction reduction)
{
    *reduction.send.address = *reduction.receive.address;
    if (!call_stage_reduced(call, &reduction.send, STAGE_READ | STAGE_NEEDS_COPY,
                            &reduction.conversion)) {
        *reduction.send.address = MPI_IN_PLACE;
        return;
    }
    call_stage_reduced(call, &reduction.receive, STAGE_WRITE, &reduction.conversion);
}

static void stage_operands(struct call *call, const struct coll_args *args, struct group group,
                           struct reduction reduction)
{
    struct scattered counts;
    if (args->type == COLL_REDUCE_SCATTER) {
        if (coll_count_scattered(args, group.size, group.rank, &counts)) {
            reduction.send.count = counts.total;
            reduction.receive.count = counts.own;
            if (LAYER_ABI != ABI_OPENMPI && in_place(&reduction.send) && group.rank > 0 &&
                counts.before < counts.own) {
                reduce_out_of_place(call, reduction);
            } else {
                reduce_into(call, reduction, counts.own);
            }
        }
    } else if (args->type == COLL_REDUCE && LAYER_ABI != ABI_OPENMPI && in_place(&reduction.send) &&
               args->root > 0 && is_root(group, args->root)) {
        reduce_out_of_place(call, reduction);
    } else if (args->type != COLL_REDUCE || (is_root(group, args->root) && !group.inter)) {
        reduce_into(call, reduction,
                    args->type == COLL_EXSCAN && group.rank == 0 ? 0 : reduction.receive.count);
    } else if (is_root(group, args->root)) {
        call_stage_reduced(call, &reduction.receive, STAGE_WRITE, &reduction.conversion);
    } else if (has_part(group, args->root)) {
        call_stage_reduced(call, &reduction.send, STAGE_READ, &reduction.conversion);
    }
}

/* The new array of counts lasts as long as the staging. Without one, the counts are all 0. */
static void convert_arguments(struct call *call, struct coll_args *args, int ranks,
                              const struct conversion *conversion)
{
    MPI_Count most = args->is_large ? INT64_MAX : INT_MAX;
    struct numbers counts = coll_counts(&args->send);
    args->send.type = args->receive.type = conversion->type->handle;
    args->send.count = call_convert_count(call, args->send.count, most, conversion);
    if (!counts.values || !call->staging || call->error != MPI_SUCCESS) {
        return;
    }
    void *converted = call->staging->stages[0].displacements = calloc(ranks, counts.width);
    for (int i = 0; converted && i < ranks; i++) {
        MPI_Count count = call_convert_count(call, number_at(counts, i), most, conversion);
        if (args->is_large) {
            ((MPI_Count *) converted)[i] = count;
        } else {
            ((int *) converted)[i] = (int) count;
        }
    }
    args->send.counts = converted;
    if (!converted) {
        call_out_of_memory(call);
    }
}

/* The answer is the same on every rank. */
static bool all_run_the_layer(struct call *call, MPI_Comm handle)
{
    const struct comm *comm = comm_get(handle);
    if (!comm && layer.active) {
        return call_out_of_memory(call);
    }
    return comm && (comm_is_within_node(comm) || comm->parts[PART_STREAM] ||
                    (network.is_open && comm->is_id_global));
}

static void stage_reduction(struct call *call, struct coll_args *args, struct reduction reduction)
{
    struct group group;
    if (call->error != MPI_SUCCESS || !args->comm || args->comm == MPI_COMM_NULL) {
        return;
    }
    if (!datatype_is_known_plain(args->send.type)) {
        reduction.conversion =
            conversion_for(call, args->send.type, args->op, all_run_the_layer(call, args->comm));
    }
    if (!reduction.conversion.type ? !group_of(call, &group) : !find_group(args->comm, &group)) {
        return;
    }
    stage_operands(call, args, group, reduction);
    if (reduction.conversion.type) {
        convert_arguments(call, args, group.size, &reduction.conversion);
    }
}

void coll_stage_local(struct call *call, struct operand in, struct operand inout)
{
    struct reduction reduction = {.send = in, .receive = inout};
    if (*reduction.send.address == *reduction.receive.address) {
        reduce_into(call, reduction, reduction.receive.count);
        return;
    }
    call_stage(call, &reduction.send, STAGE_READ | STAGE_MIRROR);
    call_stage(call, &reduction.receive, STAGE_READ | STAGE_WRITE | STAGE_MIRROR);
}

/* UCC has no scans and no reduce-scatter with counts, and may leave a nonblocking call to Open MPI.
 * For the types that it reduces on the host, MPICH reads the input of a persistent call only once,
 * and writes past the output of a blocking reduce-scatter. On an intercommunicator it loses the
 * result of MPI_Ireduce, and UCC takes no call. MVAPICH crashes if threads start reductions at
 * once. */
bool coll_goes_direct(const struct coll_args *args)
{
    if (args->is_queued || args->type < COLL_REDUCE) {
        return !args->is_queued;
    }
    MPI_Datatype handle = args->send.type;
    const struct datatype *type =
        handle && handle != MPI_DATATYPE_NULL ? datatype_of(handle) : NULL;
    bool suits_ucc = args->mode == COLL_BLOCKING && args->type != COLL_SCAN &&
                     args->type != COLL_EXSCAN && args->receive.count_width == 0;
    bool has_threads = network.is_open ? network.is_thread_multiple : engine.is_threaded;
    bool suits_mpich =
        args->mode != COLL_PERSISTENT && args->type != COLL_REDUCE_SCATTER && !has_threads;
    enum reducer reducer = network.is_open ? (enum reducer) network.reducer : library_reducer();
    const struct comm *comm = comm_get(args->comm);
    return comm && !comm->is_inter && type && datatype_is_plain(type) &&
           datatype_is_contiguous(type, 2) &&
           arithmetic_of(type, args->op, &(struct arithmetic){0}) &&
           (reducer == REDUCES_BY_UCC ? suits_ucc : reducer == REDUCES_BY_MPICH && suits_mpich);
}

void coll_hide_unstaged(struct coll_args *args)
{
    static char nothing[DIRECTIONS];
    args->send.address =
        is_device_address(args->send.address) ? &nothing[INPUT] : args->send.address;
    args->receive.address =
        is_device_address(args->receive.address) ? &nothing[OUTPUT] : args->receive.address;
}

void coll_stage(struct call *call, struct coll_args *args)
{
    struct blocks blocks[DIRECTIONS] = {coll_blocks(&args->send), coll_blocks(&args->receive)};
    const struct blocks *send = &blocks[INPUT], *receive = &blocks[OUTPUT];
    switch (args->type) {
    case COLL_BARRIER:
        break;
    case COLL_BCAST:
        stage_bcast(call, &send->operand, args->root);
        break;
    case COLL_GATHER:
        stage_gather(call, send, receive, args->root);
        break;
    case COLL_SCATTER:
        stage_scatter(call, send, receive, args->root);
        break;
    case COLL_ALLGATHER:
        stage_allgather(call, send, receive);
        break;
    case COLL_ALLTOALL:
        stage_alltoall(call, args, send, receive);
        break;
    case COLL_NEIGHBOR_ALLGATHER:
    case COLL_NEIGHBOR_ALLTOALL:
        stage_neighbors(call, blocks, args->type == COLL_NEIGHBOR_ALLGATHER);
        break;
    default:
        stage_reduction(call, args,
                        (struct reduction){.send = send->operand, .receive = receive->operand});
    }
    /* MPICH copies even such a buffer of a reduction, with a datatype that it does not keep. */
    if (args->type >= COLL_REDUCE && !call->may_be_direct && call_may_have_device_buffers(call) &&
        library_reducer() == REDUCES_BY_MPICH && library_takes_any_device()) {
        coll_hide_unstaged(args);
    }
}
