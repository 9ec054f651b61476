/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/inter.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { EVERY_NODE = -1, NO_NODE = -2 };

/* Without blocks, each node has an equal share of the elements to reduce. */
static void share_evenly(const struct pattern *pattern, struct leaders *leaders)
{
    size_t unit = pattern->from == ALL ? pattern->arithmetic.element_size : 1;
    size_t elements = pattern->size / unit;
    for (int i = 0; i < leaders->count; i++) {
        leaders->offsets[i] = (int) (elements * i / leaders->count * unit);
        leaders->counts[i] =
            (int) (elements * (i + 1) / leaders->count * unit) - leaders->offsets[i];
    }
}

/* With blocks, its share is those of its ranks, which need not be neighbours in the program's
 * order. Then `layout` maps that order to this one. */
static bool share_by_blocks(const struct pattern *pattern, int ranks, struct leaders *leaders,
                            agate_layout_t **layout)
{
    const int *node_of = leaders->node_of_rank;
    memset(leaders->counts, 0, leaders->count * sizeof(int));
    bool in_order = true;
    for (int rank = 0; rank < ranks; rank++) {
        leaders->counts[node_of[rank]] +=
            (int) pattern_block_size(pattern, pattern->size, ranks, rank);
        in_order &= rank == 0 || node_of[rank] >= node_of[rank - 1];
    }
    for (int i = 0, offset = 0; i < leaders->count; offset += leaders->counts[i++]) {
        leaders->offsets[i] = leaders->ends[i] = offset;
    }
    agate_block_t *blocks = in_order ? NULL : calloc(ranks, sizeof *blocks);
    for (int rank = 0; blocks && rank < ranks; rank++) {
        int *end = &leaders->ends[node_of[rank]];
        blocks[rank] =
            (agate_block_t){*end, pattern_block_size(pattern, pattern->size, ranks, rank)};
        *end += (int) blocks[rank].size;
    }
    bool done = in_order || (blocks && agate_layout_blocks(blocks, ranks, layout) == AGATE_SUCCESS);
    free(blocks);
    return done;
}

bool inter_prepare(struct inter *inter, struct sched *sched, const struct pattern *pattern,
                   const struct comm *comm, struct leaders *leaders)
{
    *inter = (struct inter){sched, pattern, comm, leaders,
                            .side = {pattern->size, .buffer.region.size = pattern->size}};
    struct region *region = &inter->side.buffer.region;
    bool is_alltoall = pattern->from == EACH && pattern->to == EACH;
    if (!is_alltoall && !leaders->is_leader) {
        return true;
    }
    if (pattern->size > INT_MAX) {
        return false;
    }
    if (pattern->from != EACH && pattern->to != EACH) {
        share_evenly(pattern, leaders);
    } else if (!is_alltoall &&
               !share_by_blocks(pattern, comm->peer_count, leaders, &region->layout)) {
        return false;
    }
    size_t received = is_alltoall ? pattern->size
                      : pattern->from == ALL
                          ? (size_t) leaders->counts[leaders->own] * leaders->count
                          : 0;
    agate_device_t *device = pattern->context.device;
    if (received > INT_MAX || !pool_take_host(&inter->data, device, pattern->size) ||
        (received > 0 && !pool_take_host(&inter->received, device, received))) {
        return false;
    }
    region->base = inter->data.memory;
    return true;
}

void inter_release(struct inter *inter)
{
    region_release(&inter->side.buffer.region);
    pool_discard(&inter->data);
    pool_return(&inter->data);
    pool_discard(&inter->received);
    pool_return(&inter->received);
}

void inter_check(struct sched *sched, int error)
{
    if (error != MPI_SUCCESS) {
        failure_set(&sched->failure, error_class_of(error),
                    "the MPI library failed between the nodes");
    }
}

static struct share share_of(const struct inter *inter, int owner)
{
    return (struct share){inter->data.memory + inter->leaders->offsets[owner],
                          inter->leaders->counts[owner]};
}

/* Each starts with its neighbour, so that they do not all send to one at once. */
static int other_node(const struct leaders *leaders, int step)
{
    return (leaders->own + step) % leaders->count;
}

static int source_node(const struct inter *inter)
{
    return inter->pattern->type == COLL_BCAST ? inter->leaders->node_of_rank[inter->pattern->from]
                                              : NO_NODE;
}

static bool finish_exchanges(void *argument)
{
    struct inter *inter = argument;
    bool is_over = leaders_poll_exchanges(inter->leaders, &inter->error);
    inter_check(inter->sched, inter->error);
    return is_over;
}

/* Folds the parts that have come, in order, into this node's share. */
static bool fold(void *argument)
{
    struct inter *inter = argument;
    struct share own = share_of(inter, inter->leaders->own);
    struct arithmetic how = inter->pattern->arithmetic;
    void *result = own.memory;
    for (int part = 0; own.size > 0 && part < inter->leaders->count;) {
        const void *sources[AGATE_REDUCE_MAX_BUFFERS] = {result};
        size_t count = part > 0;
        while (count < AGATE_REDUCE_MAX_BUFFERS && part < inter->leaders->count) {
            sources[count++] = inter->received.memory + (size_t) own.size * part++;
        }
        failure_check(&inter->sched->failure,
                      agate_reduce_many_host(&result, 1, sources, count,
                                             own.size / how.element_size, how.type, how.op));
    }
    return true;
}

/* The library only moves the data, so that the order of reduction is not its choice. */
static bool reduce_own_share(void *argument)
{
    struct inter *inter = argument;
    struct leaders *leaders = inter->leaders;
    struct share own = share_of(inter, leaders->own);
    for (int step = 1; step < leaders->count; step++) {
        int other = other_node(leaders, step);
        struct share in = {address_plus(inter->received.memory, (MPI_Count) other * own.size),
                           own.size};
        leaders_begin_exchange(leaders, other, share_of(inter, other), in, &inter->error);
    }
    if (own.size > 0) {
        memcpy(inter->received.memory + (size_t) leaders->own * own.size, own.memory, own.size);
    }
    sched_add_call(inter->sched, finish_exchanges, inter);
    sched_add_call(inter->sched, fold, inter);
    return true;
}

static bool scatter_shares(void *argument)
{
    struct inter *inter = argument;
    struct leaders *leaders = inter->leaders;
    const struct share none = {0};
    int source = source_node(inter);
    for (int step = 1; step < leaders->count; step++) {
        int other = other_node(leaders, step);
        leaders_begin_exchange(
            leaders, other, leaders->own == source ? share_of(inter, other) : none,
            other == source ? share_of(inter, leaders->own) : none, &inter->error);
    }
    sched_add_call(inter->sched, finish_exchanges, inter);
    return true;
}

/* On the root's node, or on every node but the source, which has them all. */
static bool gather_shares(void *argument)
{
    struct inter *inter = argument;
    struct leaders *leaders = inter->leaders;
    const struct share none = {0};
    int source = source_node(inter),
        target = inter->pattern->to < 0 ? EVERY_NODE : leaders->node_of_rank[inter->pattern->to];
    bool gathers = target == EVERY_NODE ? leaders->own != source : leaders->own == target;
    for (int step = 1; step < leaders->count; step++) {
        int other = other_node(leaders, step);
        bool other_gathers = target == EVERY_NODE ? other != source : other == target;
        leaders_begin_exchange(leaders, other, other_gathers ? share_of(inter, leaders->own) : none,
                               gathers ? share_of(inter, other) : none, &inter->error);
    }
    sched_add_call(inter->sched, finish_exchanges, inter);
    return true;
}

void inter_add_leaders(struct inter *inter)
{
    if (inter->pattern->from == ALL || source_node(inter) != NO_NODE) {
        sched_add_call(inter->sched,
                       inter->pattern->from == ALL ? reduce_own_share : scatter_shares, inter);
    }
    if (inter->pattern->to != EACH) {
        sched_add_call(inter->sched, gather_shares, inter);
    }
}

/* Adds as many runs of blocks as there is room for, and returns whether that was all. */
static bool add_remote_blocks(struct inter *inter, enum direction direction)
{
    const struct buffer *user = &inter->pattern->sides[direction].buffer;
    struct region host =
        region_at(direction == INPUT ? inter->data.memory : inter->received.memory, 0);
    int ranks = inter->comm->peer_count, *rank = &inter->next_rank;
    size_t block = inter->pattern->size / ranks;
    for (; *rank < ranks; ++*rank) {
        if (sched_room(inter->sched) == 0) {
            return false;
        }
        int first = *rank;
        while (*rank < ranks && inter->leaders->node_of_rank[*rank] != inter->leaders->own) {
            ++*rank;
        }
        sched_add_copy(inter->sched, &user->context, direction == INPUT ? host : user->region,
                       direction == INPUT ? user->region : host,
                       (struct range){first * block, (*rank - first) * block});
    }
    *rank = 0;
    return true;
}

static bool load_remote_blocks(void *argument)
{
    return add_remote_blocks(argument, INPUT);
}

static bool store_remote_blocks(void *argument)
{
    return add_remote_blocks(argument, OUTPUT);
}

void inter_add_loads(struct inter *inter)
{
    sched_add_call(inter->sched, load_remote_blocks, inter);
}

void inter_add_stores(struct inter *inter)
{
    sched_add_call(inter->sched, store_remote_blocks, inter);
}

static bool finish_alltoall(void *argument)
{
    struct inter *inter = argument;
    int done = 0, error = REAL(MPI_Test)(&inter->request, &done, MPI_STATUS_IGNORE);
    failure_set_raised(&inter->sched->failure, error);
    return done || error != MPI_SUCCESS;
}

static bool begin_alltoall(void *argument)
{
    struct inter *inter = argument;
    struct leaders *leaders = inter->leaders;
    int block = (int) (inter->pattern->size / inter->comm->peer_count);
    for (int rank = 0; rank < inter->comm->peer_count; rank++) {
        leaders->counts[rank] = leaders->node_of_rank[rank] == leaders->own ? 0 : block;
        leaders->offsets[rank] = rank * block;
    }
    int error = REAL(MPI_Ialltoallv)(
        inter->data.memory, leaders->counts, leaders->offsets, MPI_BYTE, inter->received.memory,
        leaders->counts, leaders->offsets, MPI_BYTE, inter->comm->handle, &inter->request);
    failure_set_raised(&inter->sched->failure, error);
    if (error == MPI_SUCCESS) {
        sched_add_call(inter->sched, finish_alltoall, inter);
    }
    return true;
}

void inter_add_alltoall(struct inter *inter)
{
    sched_add_call(inter->sched, begin_alltoall, inter);
}
