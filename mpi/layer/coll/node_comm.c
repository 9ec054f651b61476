/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/node_comm.h"

#include "base/digest.h"
#include "mem/view.h"

#include <stdlib.h>

static const uint64_t retired = UINT64_C(1) << 63; /* a position that no rank reaches */

/* A control block's `refusals` is this many times their number, plus a digest of their positions.
 */
#define ONE_REFUSAL (UINT64_C(1) << 32)

/* A peer may lend one workspace to the collectives of two threads in turn. The peer's barriers then
 * order those threads, but ThreadSanitizer sees only one process. */
static void order_threads_through_peers(void)
{
#ifdef __SANITIZE_THREAD__
    static atomic_uint barriers;
    barriers++;
#endif
}

static void destroy(struct comm_part *part)
{
    struct node_comm *node_comm = (struct node_comm *) part;
    if (node_comm->record) {
        directory_leave(node_comm->record);
    }
    leaders_destroy(node_comm->leaders);
    free(node_comm);
}

struct node_comm *node_comm_create(struct call *call, struct comm *comm)
{
    struct node_comm *node_comm =
        calloc(1, sizeof *node_comm + comm->local_count * sizeof *node_comm->locals);
    if (!node_comm) {
        call_out_of_memory(call);
        return NULL;
    }
    node_comm->part.destroy = destroy;
    node_comm->comm = comm;
    node_comm->local_rank = local_rank_of(comm, comm->rank);

    /* The communicators of one split share an id, but no rank. */
    uint64_t name = digest_add(comm->id, comm->local[0].member);
    if (directory_enter(name, node_comm->local_rank, comm->local_count, &node_comm->record) ==
        ENTRY_FAILED) {
        free(node_comm);
        call_fail(call, MPI_ERR_OTHER, "the node's shared memory is out of reach");
        return NULL;
    }
    comm->parts[PART_COLLECTIVES] = &node_comm->part;
    return node_comm;
}

void node_comm_share_failure(struct node_comm *node_comm)
{
    failure_set(&node_comm->sched->failure, MPI_ERR_OTHER, "the collective failed on another rank");
}

static bool leave_barrier(void *argument)
{
    struct node_comm *node_comm = argument;
    const struct control_block *blocks = node_comm->record->blocks;
    order_threads_through_peers();
    node_comm->is_broken |= node_comm->sched->has_lost_peer;
    node_comm->heard = 0;
    for (int i = 0; i < node_comm->comm->local_count; i++) {
        bool has_come = flag_is_reached(&blocks[i].barriers, node_comm->barriers);
        node_comm->heard |= has_come ? blocks[i].flags[node_comm->barriers % 2] : FLAG_FAILURE;
    }
    if (node_comm->heard & FLAG_FAILURE) {
        node_comm_share_failure(node_comm);
    }
    return true;
}

/* No rank can be more than one barrier ahead of another, so two words of flags are enough. It waits
 * for all even after a death, since the living may still be writing to this rank's memory. */
static bool enter_barrier(void *argument)
{
    struct node_comm *node_comm = argument;
    struct sched *sched = node_comm->sched;
    struct control_block *blocks = node_comm->record->blocks, *own = &blocks[node_comm->local_rank];
    uint32_t number = ++node_comm->barriers;
    own->flags[number % 2] =
        node_comm->flags | (failure_is_set(&sched->failure) ? FLAG_FAILURE : 0);
    node_comm->flags = 0;
    order_threads_through_peers();
    sched_add_signal(sched, &own->barriers, number);
    for (int i = 0; i < node_comm->comm->local_count; i++) {
        if (&blocks[i] != own) {
            sched_add_wait(sched, &blocks[i].barriers, number, node_comm->comm->local[i].member);
        }
    }
    sched_add_call(sched, leave_barrier, node_comm);
    return true;
}

void node_comm_add_barrier(struct node_comm *node_comm)
{
    sched_add_call(node_comm->sched, enter_barrier, node_comm);
}

static uint64_t add_refusal(uint64_t refusals, uint64_t position)
{
    return (refusals / ONE_REFUSAL + 1) * ONE_REFUSAL +
           digest_add(refusals, position) % ONE_REFUSAL;
}

/* Whether a rank that is behind this one has skipped a call, and so may never catch up. */
static bool has_other_refusals(const struct control_block *other, uint64_t own)
{
    uint64_t refusals = other->refusals;
    return refusals != own && refusals / ONE_REFUSAL >= own / ONE_REFUSAL;
}

static bool conclude_assembly(void *argument)
{
    struct node_comm *node_comm = argument;
    node_comm->all_know_workspaces = node_comm->is_assembled = node_comm->heard == 0;
    node_comm->fallback =
        node_comm->heard & FLAG_NO_WORKSPACE ? ROUTE_COLL_NO_SHARED : ROUTE_COLL_MIXED;
    return true;
}

static struct workspace *map_workspace(const struct control_block *block)
{
    char *extent = block->workspace ? view_of(block->workspace - block->workspace_start,
                                              block->extent_size, NULL)
                                    : NULL;
    return extent ? (struct workspace *) (extent + block->workspace_start) : NULL;
}

/* All ranks see the same control blocks. So if those are as they were last time, they need no
 * barrier. */
static void inspect_blocks(struct node_comm *node_comm)
{
    for (int i = 0; i < node_comm->comm->local_count; i++) {
        const struct control_block *block = &node_comm->record->blocks[i];
        if (node_comm->locals[i].offset != block->workspace || !node_comm->locals[i].workspace) {
            node_comm->all_know_workspaces = false;
            node_comm->locals[i].offset = block->workspace;
            node_comm->locals[i].workspace = map_workspace(block);
        }
        node_comm->flags |= node_comm->locals[i].workspace ? 0 : FLAG_NO_WORKSPACE;
        node_comm->flags |= block->signature == node_comm->signature ? 0 : FLAG_NO_MATCH;
    }
    node_comm->is_assembled = node_comm->flags == 0 && node_comm->all_know_workspaces;
    if (!node_comm->is_assembled) {
        node_comm_add_barrier(node_comm);
        sched_add_call(node_comm->sched, conclude_assembly, node_comm);
    }
}

/* A rank that has gone on to a later call either passed, or saw another pass. */
static bool await_others(void *argument)
{
    struct node_comm *node_comm = argument;
    const struct control_block *blocks = node_comm->record->blocks;
    uint64_t refusals = blocks[node_comm->local_rank].refusals;
    for (; node_comm->joined_count < node_comm->comm->local_count; node_comm->joined_count++) {
        const struct control_block *other = &blocks[node_comm->joined_count];
        bool has_died = node_has_died(node_comm->comm->local[node_comm->joined_count].member);
        if (other->position <= node_comm->position_before && !has_other_refusals(other, refusals)) {
            if (has_died) {
                node_comm->is_broken = true;
                failure_set(&node_comm->sched->failure, MPI_ERR_OTHER, node_death_reason);
            }
            return has_died;
        }
        if (other->refusals != refusals) {
            node_comm_retire(node_comm);
            return true;
        }
        if (other->joined != node_comm->position) {
            return true;
        }
    }
    inspect_blocks(node_comm);
    return true;
}

bool node_comm_is_retired(const struct node_comm *node_comm)
{
    return node_comm->position >= retired;
}

void node_comm_retire(struct node_comm *node_comm)
{
    node_comm->position = retired;
    node_comm_pass(node_comm);
}

void node_comm_note_refusal(struct node_comm *node_comm, bool has_passed)
{
    if (node_comm_is_retired(node_comm)) {
        return;
    }
    bool retires = has_passed || ++node_comm->position % CALL_STEP == CALL_STEP - 1;
    if (node_comm->record) {
        struct control_block *own = &node_comm->record->blocks[node_comm->local_rank];
        own->refusals = add_refusal(own->refusals, node_comm->position);
        own->position = node_comm->position;
    }
    if (retires) {
        node_comm_retire(node_comm);
    }
    if (network.is_open && node_comm->comm->local_count < node_comm->comm->peer_count) {
        agreement_note_refusal(&node_comm->agreement, node_comm->comm, retires);
    }
}

void node_comm_begin(struct node_comm *node_comm, struct sched *sched)
{
    node_comm->sched = sched;
    node_comm->is_assembled = false;
    node_comm->flags = 0;
}

void node_comm_end(struct node_comm *node_comm)
{
    pool_return(&node_comm->own_workspace);
    node_comm->sched = NULL;
}

bool node_comm_join(struct node_comm *node_comm, uint64_t signature)
{
    node_comm->signature = signature;
    node_comm->fallback = node_comm->record ? ROUTE_COLL_MIXED : ROUTE_COLL_NO_SHARED;
    if (!node_comm->record) {
        return false;
    }
    struct control_block *own = &node_comm->record->blocks[node_comm->local_rank];
    const struct block *workspace = &node_comm->own_workspace;
    own->workspace = 0;
    if (pool_take(&node_comm->own_workspace, POOL_SHARED, NULL, sizeof(struct workspace), true)) {
        own->workspace = block_extent(workspace)->offset + workspace->span.offset;
        own->workspace_start = (uint32_t) workspace->span.offset;
        own->extent_size = (uint32_t) block_extent(workspace)->size;
    }
    own->signature = signature;
    node_comm->position_before = node_comm->position;
    node_comm->joined_count = 0;
    atomic_store_explicit(&own->joined, node_comm_count_call(node_comm), memory_order_release);
    atomic_store_explicit(&own->position, node_comm->position, memory_order_release);
    return own->workspace != 0;
}

void node_comm_add_assembly(struct node_comm *node_comm)
{
    if (node_comm->record) {
        sched_add_call(node_comm->sched, await_others, node_comm);
    }
}
