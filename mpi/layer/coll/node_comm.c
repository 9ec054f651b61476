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

void node_comm_destroy(struct node_comm *node_comm)
{
    if (!node_comm) {
        return;
    }
    if (node_comm->record) {
        directory_leave(node_comm->record);
    }
    inbox_release(&node_comm->inbox);
    free(node_comm);
}

static void destroy(struct comm_part *part)
{
    node_comm_destroy((struct node_comm *) part);
}

/* Of an intercommunicator's groups, the one whose first member came first goes first. */
static void list_members(struct node_comm *node_comm, const struct comm *comm)
{
    bool is_own_first =
        comm->is_inter && comm->local[comm->local_count].member < comm->local[0].member;
    node_comm->first_peer = is_own_first ? comm->own_count : 0;
    for (int i = 0; i < node_comm->ranks; i++) {
        int local_rank = (node_comm->first_peer + i) % node_comm->ranks;
        node_comm->locals[local_rank].member = comm->local[i].member;
        if (comm->local[i].member == node.self) {
            node_comm->local_rank = local_rank;
        }
    }
}

struct node_comm *node_comm_create(struct call *call, struct comm *comm, uint64_t number)
{
    int ranks = comm->local_count + comm->own_count;
    struct node_comm *node_comm = calloc(1, sizeof *node_comm + ranks * sizeof *node_comm->locals);
    if (!node_comm) {
        call_out_of_memory(call);
        return NULL;
    }
    node_comm->part.destroy = destroy;
    node_comm->comm = comm;
    node_comm->ranks = ranks;
    node_comm->is_binding = number != PART_BLOCKING;
    list_members(node_comm, comm);

    /* The communicators of one split share an id, but no rank. */
    uint64_t name = digest_add(digest_add(comm->id, node_comm->locals[0].member), number);
    if (directory_enter(name, node_comm->local_rank, ranks, &node_comm->record) == ENTRY_FAILED) {
        free(node_comm);
        call_fail(call, MPI_ERR_OTHER, "the node's shared memory is out of reach");
        return NULL;
    }
    return node_comm;
}

void node_comm_share_failure(struct node_comm *node_comm)
{
    failure_set(&node_comm->sched->failure, MPI_ERR_OTHER, "the collective failed on another rank");
}

void node_comm_fail_mismatch(struct node_comm *node_comm)
{
    failure_set(
        &node_comm->sched->failure, MPI_ERR_ARG,
        "the ranks made different collective calls: they must be of the same kind and in the same "
        "order, with the same root, size, operator and type of element");
}

static void note_death(struct node_comm *node_comm)
{
    node_comm->is_broken = true;
    failure_set(&node_comm->sched->failure, MPI_ERR_OTHER, node_death_reason);
}

/* It waits for all even after a death, since the living may still be writing to this rank's memory.
 */
static bool leave_barrier(void *argument)
{
    struct node_comm *node_comm = argument;
    for (; node_comm->arrived_count < node_comm->ranks; node_comm->arrived_count++) {
        const struct control_block *other = &node_comm->record->blocks[node_comm->arrived_count];
        /* In this order: a rank that has come and then died has still come. */
        bool has_died = node_has_died(node_comm->locals[node_comm->arrived_count].member);
        if (!barrier_test(&other->barrier, node_comm->barriers, &node_comm->heard)) {
            if (!has_died) {
                activity_await(node_comm->locals[node_comm->arrived_count].member);
                return false;
            }
            note_death(node_comm);
            node_comm->heard |= FLAG_FAILURE;
        }
    }
    activity_await(NO_MEMBER);
    order_threads_through_peers();
    if (node_comm->heard & FLAG_FAILURE) {
        node_comm_share_failure(node_comm);
    }
    return true;
}

void node_comm_enter_barrier(struct node_comm *node_comm)
{
    struct control_block *own = &node_comm->record->blocks[node_comm->local_rank];
    unsigned flags =
        node_comm->flags | (failure_is_set(&node_comm->sched->failure) ? FLAG_FAILURE : 0);
    node_comm->flags = node_comm->heard = 0;
    node_comm->arrived_count = 0;
    order_threads_through_peers();
    barrier_arrive(&own->barrier, ++node_comm->barriers, flags);
}

static bool enter_barrier(void *argument)
{
    struct node_comm *node_comm = argument;
    node_comm_enter_barrier(node_comm);
    sched_add_call(node_comm->sched, leave_barrier, node_comm);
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

/* After an assembly that a rank with host buffers has joined or has spoilt, which `was_mixed` if
 * another had the call on the device. The ranks may overwrite each other's counts. */
static void adjust_credit(struct node_comm *node_comm, bool was_mixed)
{
    enum { CALLS_IN_VAIN = 16 };
    atomic_int *credit = &node_comm->record->mixed_credit;
    int before = *credit, after = was_mixed ? CALLS_IN_VAIN * node_comm->ranks : MAX(before - 1, 0);
    if (after != before && !node_comm->is_binding) {
        *credit = after;
    }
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
    uint64_t signature = ANY_SIGNATURE;
    unsigned brought = 0;
    node_comm->largest = 0;
    for (int i = 0; i < node_comm->ranks; i++) {
        const struct control_block *block = &node_comm->record->blocks[i];
        if (node_comm->locals[i].offset != block->workspace || !node_comm->locals[i].workspace) {
            node_comm->all_know_workspaces = false;
            node_comm->locals[i].offset = block->workspace;
            node_comm->locals[i].workspace = map_workspace(block);
        }
        signature = signature == ANY_SIGNATURE ? block->signature : signature;
        bool matches = block->signature == signature || block->signature == ANY_SIGNATURE;
        node_comm->flags |= (node_comm->locals[i].workspace ? 0 : FLAG_NO_WORKSPACE) |
                            (matches ? 0 : FLAG_NO_MATCH);
        node_comm->largest = MAX(node_comm->largest, block->size);
        brought |= block->arrival_flags;
    }
    node_comm->brought = brought;
    if (!(brought & FLAG_HAS_DEVICE_DATA) || (brought & FLAG_HAS_HOST_DATA)) {
        adjust_credit(node_comm, brought & FLAG_HAS_DEVICE_DATA);
    }
    node_comm->flags |= brought & FLAG_FAILURE ? FLAG_NO_MATCH : 0;
    node_comm->flags |=
        brought & FLAG_HAS_DEVICE_DATA || node_comm->is_binding ? 0 : FLAG_ALL_ON_HOST;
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
    const struct control_block *own = &blocks[node_comm->local_rank];
    uint64_t refusals = own->refusals;
    for (; node_comm->arrived_count < node_comm->ranks; node_comm->arrived_count++) {
        const struct control_block *other = &blocks[node_comm->arrived_count];
        bool has_died = node_has_died(node_comm->locals[node_comm->arrived_count].member);
        if (other->position <= node_comm->position_before && !has_other_refusals(other, refusals)) {
            if (has_died) {
                note_death(node_comm);
            }
            activity_await(node_comm->locals[node_comm->arrived_count].member);
            return has_died;
        }
        if (other->refusals != refusals) {
            node_comm_retire(node_comm);
            return true;
        }
        if (other->joined != node_comm->position) {
            adjust_credit(node_comm, own->arrival_flags & FLAG_HAS_DEVICE_DATA);
            if (node_comm->is_binding) {
                node_comm_share_failure(node_comm);
            }
            return true;
        }
    }
    activity_await(NO_MEMBER);
    report_note_match();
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

static bool take_workspace(struct node_comm *node_comm, size_t size)
{
    return pool_take(&node_comm->own_workspace, POOL_SHARED, NULL, size, true) ||
           (node_comm->is_binding &&
            pool_take(&node_comm->own_workspace, POOL_SHARED_NEEDED, NULL, size, true));
}

void node_comm_join(struct node_comm *node_comm, struct arrival arrival)
{
    node_comm->signature = arrival.signature;
    node_comm->fallback = node_comm->record ? ROUTE_COLL_MIXED : ROUTE_COLL_NO_SHARED;
    if (!node_comm->record) {
        return;
    }
    struct control_block *own = &node_comm->record->blocks[node_comm->local_rank];
    const struct block *workspace = &node_comm->own_workspace;
    own->workspace = 0;
    if (take_workspace(node_comm, arrival.workspace_size)) {
        own->workspace = block_extent(workspace)->offset + workspace->span.offset;
        own->workspace_start = (uint32_t) workspace->span.offset;
        own->extent_size = (uint32_t) block_extent(workspace)->size;
    }
    if (own->workspace != 0 && arrival.inbox) {
        ((struct workspace *) workspace->memory)->inbox = *arrival.inbox;
    }
    own->signature = arrival.signature;
    own->size = arrival.size;
    own->arrival_flags = arrival.flags | (arrival.inbox ? 0 : FLAG_NO_INBOX);
    node_comm->position_before = node_comm->position;
    node_comm->arrived_count = 0;
    atomic_store_explicit(&own->joined, node_comm_count_call(node_comm), memory_order_release);
    atomic_store_explicit(&own->position, node_comm->position, memory_order_release);
    sched_add_call(node_comm->sched, await_others, node_comm);
}
