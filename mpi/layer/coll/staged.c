/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/staged.h"

#include "core/comm.h"
#include "transport/blocks.h"

#include <stdlib.h>
#include <string.h>

/* Libraries let an output block be longer than what is sent to it, and nothing says how much came.
 * So the host copy starts from the block's present contents. */
enum { STAGE_OUTPUT = STAGE_READ | STAGE_WRITE };

struct group {
    bool inter;
    int rank;
    int size;
    int peers; /* the size of the group that the blocks are for */
};

static bool group_of(const struct call *call, struct group *group)
{
    int inter = 0;
    MPI_Comm comm = call->subject.comm;
    if (!call_may_have_device_buffers(call) ||
        REAL(MPI_Comm_test_inter)(comm, &inter) != MPI_SUCCESS) {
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

static void stage_alltoall(struct call *call, const struct blocks *send,
                           const struct blocks *receive)
{
    struct group group;
    if (group_of(call, &group) &&
        !call_stage_blocks_with_alias(call, receive, all_of(group), STAGE_OUTPUT, send) &&
        !in_place(&send->operand)) {
        call_stage_blocks(call, send, all_of(group), STAGE_READ);
    }
}

/* The ranks of the sources, then those of the destinations. */
struct neighbors {
    int sources;
    int destinations;
    int *ranks;
};

/* Leaves room after the ranks for their weights. */
static bool make_room_for(struct neighbors *neighbors)
{
    size_t count = (size_t) neighbors->sources + neighbors->destinations;
    neighbors->ranks = calloc(2 * count + 1, sizeof(int));
    return neighbors->ranks != NULL;
}

/* Returns the kind of topology. */
static int count_neighbors(MPI_Comm comm, struct neighbors *found)
{
    int topology = MPI_UNDEFINED, number = 0;
    REAL(MPI_Topo_test)(comm, &topology);
    if (topology == MPI_CART) {
        REAL(MPI_Cartdim_get)(comm, &number);
        found->sources = found->destinations = 2 * number;
    } else if (topology == MPI_GRAPH) {
        REAL(MPI_Comm_rank)(comm, &number);
        REAL(MPI_Graph_neighbors_count)(comm, number, &found->sources);
        found->destinations = found->sources;
    } else if (topology == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors_count)(comm, &found->sources, &found->destinations, &number);
    }
    return topology;
}

/* Returns false if memory ran out. */
static bool find_neighbors(MPI_Comm comm, struct neighbors *found)
{
    int topology = count_neighbors(comm, found), number;
    if (!make_room_for(found)) {
        return false;
    }

    int *from = found->ranks, *to = from + found->sources, *weights = to + found->destinations;
    if (topology == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors)
        (comm, found->sources, from, weights, found->destinations, to, weights + found->sources);
        return true;
    }
    if (topology == MPI_GRAPH) {
        REAL(MPI_Comm_rank)(comm, &number);
        REAL(MPI_Graph_neighbors)(comm, number, found->sources, from);
    }
    for (int i = 0; topology == MPI_CART && i < found->sources; i += 2) {
        REAL(MPI_Cart_shift)(comm, i / 2, 1, &from[i], &from[i + 1]);
    }
    memcpy(to, from, found->sources * sizeof *to);
    return true;
}

/* A neighbour that is MPI_PROC_NULL, as at the edge of a grid, has a block that is left alone. */
static void stage_neighbors(struct call *call, const struct blocks *blocks, const int *ranks,
                            int count, unsigned how)
{
    bool *absent = NULL;
    for (int i = 0; i < count; i++) {
        if (ranks[i] != MPI_PROC_NULL) {
            continue;
        }
        absent = absent ? absent : calloc(count, sizeof *absent);
        if (!absent) {
            call_out_of_memory(call);
            return;
        }
        absent[i] = true;
    }
    if (count > 0) {
        call_stage_blocks(call, blocks, (struct partners){count, absent}, how);
    }
    free(absent);
}

static void neighbor_exchange(struct call *call, const struct blocks *send,
                              const struct blocks *receive, bool one_block_for_all)
{
    struct neighbors neighbors = {0};
    if (!call_may_have_device_buffers(call)) {
        return;
    }
    if (!find_neighbors(call->subject.comm, &neighbors)) {
        call_out_of_memory(call);
        return;
    }
    if (!one_block_for_all) {
        stage_neighbors(call, send, neighbors.ranks + neighbors.sources, neighbors.destinations,
                        STAGE_READ);
    } else if (neighbors.destinations > 0) {
        call_stage(call, &send->operand, STAGE_READ);
    }
    stage_neighbors(call, receive, neighbors.ranks, neighbors.sources, STAGE_OUTPUT);
    free(neighbors.ranks);
}

struct reduction {
    struct operand send;
    struct operand receive;
    int root;
};

/* Stages both buffers; the result is the first `results` elements of the second. */
static void reduce_into(struct call *call, struct reduction reduction, MPI_Count results)
{
    /* One buffer given twice stays one, so that the library can object to it, or not, as ever. */
    bool aliased = *reduction.send.address == *reduction.receive.address;
    if (!aliased && !in_place(&reduction.send)) {
        call_stage(call, &reduction.send, STAGE_READ | STAGE_MIRROR);
    } else {
        reduction.receive.count = reduction.send.count;
    }
    unsigned how = STAGE_MIRROR | (aliased || in_place(&reduction.send) ? STAGE_READ : 0);
    struct stage *stage = call_stage(call, &reduction.receive, how);
    if (stage && results > 0) {
        stage->store.size = stage->user.region.size / reduction.receive.count * results;
    }
    if (aliased) {
        *reduction.send.address = *reduction.receive.address;
    }
}

static void stage_reduce(struct call *call, struct reduction reduction)
{
    struct group group;
    if (!group_of(call, &group)) {
        return;
    }
    if (is_root(group, reduction.root) && group.inter) {
        call_stage(call, &reduction.receive, STAGE_WRITE | STAGE_MIRROR);
    } else if (is_root(group, reduction.root)) {
        reduce_into(call, reduction, reduction.receive.count);
    } else if (has_part(group, reduction.root)) {
        call_stage(call, &reduction.send, STAGE_READ | STAGE_MIRROR);
    }
}

static void stage_exscan(struct call *call, struct reduction reduction)
{
    struct group group;
    if (group_of(call, &group)) {
        reduce_into(call, reduction, group.rank == 0 ? 0 : reduction.receive.count);
    }
}

bool coll_count_scattered(const struct coll_args *args, int ranks, int rank, MPI_Count *total,
                          MPI_Count *own)
{
    struct numbers counts = coll_counts(&args->receive);
    if (counts.width > 0 && !counts.values) {
        return false;
    }
    *total = *own = 0;
    for (int i = 0; i < ranks; i++) {
        MPI_Count count = counts.values ? number_at(counts, i) : args->receive.count;
        if (count < 0 || __builtin_add_overflow(*total, count, total)) {
            return false;
        }
        *own = i == rank ? count : *own;
    }
    return true;
}

static void stage_reduce_scatter(struct call *call, const struct coll_args *args,
                                 struct reduction reduction)
{
    struct group group;
    if (group_of(call, &group) &&
        coll_count_scattered(args, group.size, group.rank, &reduction.send.count,
                             &reduction.receive.count)) {
        reduce_into(call, reduction, reduction.receive.count);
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

void coll_count_peers(const struct coll_args *args, int *sources, int *destinations)
{
    struct neighbors neighbors = {0};
    if (args->type == COLL_NEIGHBOR_ALLTOALL) {
        count_neighbors(args->comm, &neighbors);
    } else {
        neighbors.sources = neighbors.destinations = comm_find(args->comm)->peer_count;
    }
    *sources = neighbors.sources;
    *destinations = neighbors.destinations;
}

static struct blocks blocks_of(struct coll_buffer *buffer)
{
    return (struct blocks){.operand = {&buffer->address, buffer->count, &buffer->type},
                           .counts = coll_counts(buffer),
                           .displacements =
                               buffer->displacement_width > 0 ? &buffer->displacements : NULL,
                           .displacement_width = buffer->displacement_width,
                           .types = buffer->has_types ? &buffer->types : NULL};
}

void coll_stage(struct call *call, struct coll_args *args)
{
    if (!layer.inspects_buffers) {
        return;
    }
    struct blocks send = blocks_of(&args->send), receive = blocks_of(&args->receive);
    struct reduction reduction = {send.operand, receive.operand, args->root};
    switch (args->type) {
    case COLL_BARRIER:
        break;
    case COLL_BCAST:
        stage_bcast(call, &send.operand, args->root);
        break;
    case COLL_GATHER:
        stage_gather(call, &send, &receive, args->root);
        break;
    case COLL_SCATTER:
        stage_scatter(call, &send, &receive, args->root);
        break;
    case COLL_ALLGATHER:
        stage_allgather(call, &send, &receive);
        break;
    case COLL_ALLTOALL:
        stage_alltoall(call, &send, &receive);
        break;
    case COLL_NEIGHBOR_ALLGATHER:
    case COLL_NEIGHBOR_ALLTOALL:
        neighbor_exchange(call, &send, &receive, args->type == COLL_NEIGHBOR_ALLGATHER);
        break;
    case COLL_REDUCE:
        stage_reduce(call, reduction);
        break;
    case COLL_ALLREDUCE:
    case COLL_SCAN:
        reduce_into(call, reduction, reduction.receive.count);
        break;
    case COLL_EXSCAN:
        stage_exscan(call, reduction);
        break;
    case COLL_REDUCE_SCATTER:
        stage_reduce_scatter(call, args, reduction);
        break;
    }
}
