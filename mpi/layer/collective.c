/* SPDX-License-Identifier: BSD-3-Clause */
#include "collective.h"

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

void collective_bcast(struct call *call, const struct operand *buffer, int root)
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

void collective_gather(struct call *call, const struct blocks *send, const struct blocks *receive,
                       int root)
{
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, receive, STAGE_OUTPUT, is_root(group, root), &send->operand,
                          has_part(group, root));
    }
}

void collective_allgather(struct call *call, const struct blocks *send,
                          const struct blocks *receive, int root)
{
    (void) root;
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, receive, STAGE_OUTPUT, true, &send->operand, true);
    }
}

void collective_scatter(struct call *call, const struct blocks *send, const struct blocks *receive,
                        int root)
{
    struct group group;
    if (group_of(call, &group)) {
        stage_all_and_own(call, group, send, STAGE_READ, is_root(group, root), &receive->operand,
                          has_part(group, root));
    }
}

void collective_alltoall(struct call *call, const struct blocks *send, const struct blocks *receive,
                         int root)
{
    (void) root;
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

/* Returns false if memory ran out. */
static bool find_neighbors(MPI_Comm comm, struct neighbors *found)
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

void collective_neighbor_allgather(struct call *call, const struct blocks *send,
                                   const struct blocks *receive, int root)
{
    (void) root;
    neighbor_exchange(call, send, receive, true);
}

void collective_neighbor_alltoall(struct call *call, const struct blocks *send,
                                  const struct blocks *receive, int root)
{
    (void) root;
    neighbor_exchange(call, send, receive, false);
}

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
        stage->store.size = stage->user.size / reduction.receive.count * results;
    }
    if (aliased) {
        *reduction.send.address = *reduction.receive.address;
    }
}

void collective_reduce(struct call *call, struct reduction reduction)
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

void collective_allreduce(struct call *call, struct reduction reduction)
{
    reduce_into(call, reduction, reduction.receive.count);
}

void collective_exscan(struct call *call, struct reduction reduction)
{
    struct group group;
    if (group_of(call, &group)) {
        reduce_into(call, reduction, group.rank == 0 ? 0 : reduction.receive.count);
    }
}

bool reduction_count_blocks(struct reduction *reduction, int ranks, int rank)
{
    struct numbers counts = reduction->counts;
    if (counts.width > 0 && !counts.values) {
        return false;
    }
    MPI_Count total = 0, own = 0;
    for (int i = 0; i < ranks; i++) {
        MPI_Count count = counts.values ? number_at(counts, i) : reduction->receive.count;
        if (count < 0 || __builtin_add_overflow(total, count, &total)) {
            return false;
        }
        own = i == rank ? count : own;
    }
    reduction->send.count = total;
    reduction->receive.count = own;
    return true;
}

void collective_reduce_scatter(struct call *call, struct reduction reduction)
{
    struct group group;
    if (group_of(call, &group) && reduction_count_blocks(&reduction, group.size, group.rank)) {
        reduce_into(call, reduction, reduction.receive.count);
    }
}

void collective_reduce_local(struct call *call, struct reduction reduction)
{
    if (*reduction.send.address == *reduction.receive.address) {
        reduce_into(call, reduction, reduction.receive.count);
        return;
    }
    call_stage(call, &reduction.send, STAGE_READ | STAGE_MIRROR);
    call_stage(call, &reduction.receive, STAGE_READ | STAGE_WRITE | STAGE_MIRROR);
}
