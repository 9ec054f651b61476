/* SPDX-License-Identifier: BSD-3-Clause */
#include "dispatch.h"

#include "gpu.h"
#include "wait.h"

/* A piece costs a round trip and two waits, so much smaller ones are slower than a spill. */
enum { MOST_HALVINGS_OF_A_STORE = 3 };

/* The program may reset the device once its send is complete, which plain memory would not survive.
 * So a receiver that maps no other gets the pool only while it is there to take the data, and the
 * send lasts until it has. */
static bool needs_host_memory(const struct job *job)
{
    const struct outgoing *outgoing = job->outgoing;
    return job->was_asked
               ? outgoing->traits.reach == REACH_NONE || outgoing->ticket->wish.needs_host_memory
               : outgoing->traits.reach < REACH_VMM;
}

/* The way for data that the receiver cannot or will not read where it is. */
static enum way way_out(const struct job *job)
{
    struct traits traits = job->outgoing->traits;
    traits.is_mappable = false;
    return needs_host_memory(job) || choose_way(&traits) != WAY_POOL ? WAY_RING : WAY_POOL;
}

static bool may_go_by(const struct job *job, enum way way)
{
    return needs_host_memory(job) ? way == WAY_RING : choose_allows(way);
}

static bool take_room(struct job *job, enum way way, size_t size)
{
    job->parcel.way = way;
    job->parcel.size = size;
    job->target = store_take(&job->outgoing->store, job->outgoing->source.device,
                             job->outgoing->traits.reach, &job->parcel);
    return job->target != NULL;
}

static bool take_piece(struct job *job, enum way way, size_t size)
{
    size_t piece = way == WAY_RING ? layer.ring_size : pool_size();
    for (int i = 0; i <= MOST_HALVINGS_OF_A_STORE && piece > 0; i++, piece /= 2) {
        if (piece < size && take_room(job, way, piece)) {
            return true;
        }
    }
    return false;
}

static bool find_room(struct job *job, size_t size, enum store_thread thread)
{
    enum way best = way_out(job);
    const enum way ways[] = {best, best == WAY_RING ? WAY_POOL : WAY_RING};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (!may_go_by(job, ways[i])) {
            continue;
        }
        if (thread == STORE_ON_CALLER) {
            store_prepare(ways[i], job->outgoing->source.device, size, job->outgoing->traits.reach);
        }
        if (take_room(job, ways[i], size) || (job->was_asked && take_piece(job, ways[i], size))) {
            return true;
        }
    }
    return (job->was_asked || job->may_spill) && take_room(job, WAY_SPILL, size);
}

/* The courier would have to map the buffer in a context of its own. */
static bool open_target(struct job *job, enum store_thread thread)
{
    const struct outgoing *outgoing = job->outgoing;
    const struct wish *wish = &outgoing->ticket->wish;
    if (!job->was_asked || !wish->has_target || thread == STORE_ON_COURIER ||
        (outgoing->way != WAY_PEER && way_out(job) == WAY_RING) || !choose_allows(WAY_PEER) ||
        agate_mapping_open(outgoing->source.device, &wish->target, sizeof wish->target,
                           &job->mapping) != AGATE_SUCCESS) {
        job->mapping = NULL;
        return false;
    }
    agate_mapping_get_range(job->mapping, &job->target, NULL);
    job->parcel.way = WAY_PEER;
    job->parcel.size = wish->size;
    return true;
}

/* The receiver may yet come and need none, but it may also be waiting for this send to end. */
static bool has_lacked_memory_long(struct outgoing *outgoing)
{
    uint64_t now = wait_clock();
    outgoing->refused_at = outgoing->refused_at ? outgoing->refused_at : now;
    return now - outgoing->refused_at > choose_patience_for_memory();
}

/* A receiver that uses a device asks for host memory only if it could not map the last parcel. */
static void learn_from_wish(const struct outgoing *outgoing)
{
    const struct ticket *ticket = outgoing->ticket;
    enum way way = ticket->parcel.way;
    if (ticket->wish.needs_host_memory && (way == WAY_PEER || way == WAY_POOL) &&
        !node.members[outgoing->peer].is_host_only) {
        gpu_note_mapping_failure(node.rank, outgoing->peer,
                                 way == WAY_PEER ? outgoing->source.reach
                                                 : pool_reach_needed(&outgoing->store.block));
    }
}

/* Finds the job a target, or else hands its ticket on at once. */
static bool plan(struct job *job, enum store_thread thread)
{
    struct outgoing *outgoing = job->outgoing;
    struct ticket *ticket = outgoing->ticket;
    size_t size = job->was_asked ? ticket->wish.size : ticket->size;
    job->parcel.first = job->was_asked ? ticket->wish.first : 0;
    if (job->was_asked) {
        learn_from_wish(outgoing);
    }

    /* The receiver is done with the last piece, unless it asks for it to be sent another way. */
    store_release_host_memory(&outgoing->store);
    if (!outgoing->is_released) {
        pool_return(&outgoing->store.block);
    }
    if (open_target(job, thread)) {
        return true;
    }
    bool can_pull = ticket->parcel.way == WAY_PEER && !ticket->wish.needs_host_memory;
    if (!(job->was_asked && can_pull) && find_room(job, size, thread)) {
        return true;
    }
    if (job->was_asked ? !can_pull : job->may_spill && has_lacked_memory_long(outgoing)) {
        if (!outgoing->is_released) {
            failure_set(&outgoing->failure, MPI_ERR_NO_MEM, "out of host memory");
        }
        outgoing->is_released = true;
        ticket_set(ticket, TICKET_FAILED);
        return false;
    }
    agate_status_t status =
        job->follows_default ? gpu_await_default_stream(outgoing->source.anchor) : AGATE_SUCCESS;
    if (status != AGATE_SUCCESS) {
        outgoing_fail(outgoing, status);
    }
    ticket_set(ticket, status == AGATE_SUCCESS ? TICKET_OFFERED : TICKET_FAILED);
    return false;
}

static void report_detour(const struct job *job)
{
    const struct outgoing *outgoing = job->outgoing;
    enum way best = way_out(job);
    size_t size = outgoing->traits.size;
    if (job->parcel.first > 0 || job->mapping) {
        return;
    }
    if (job->was_asked && outgoing->ticket->wish.needs_host_memory) {
        report_count(ROUTE_UNMAPPED, size);
    } else if (outgoing->way == WAY_PEER || (outgoing->is_offered_in_place && !job->was_asked)) {
        report_count(ROUTE_LATE, size);
    }
    if (job->parcel.way != best ||
        (job->was_asked && job->parcel.size < outgoing->ticket->wish.size)) {
        report_count(best == WAY_RING ? ROUTE_RING_FULL : ROUTE_POOL_FULL, size);
    }
}

/* From here on the message is read from the pool, should the receiver fail to map that. */
static void adopt_block(struct outgoing *outgoing, const struct parcel *parcel)
{
    struct site *source = &outgoing->source;
    region_release(&source->region);
    source->region = (struct region){.base = outgoing->store.block.memory, .size = parcel->size};
    source->anchor = source->region.base;
    source->context_id = 0;
    outgoing->source_first = parcel->first;
}

static void hand_on(struct job *job, agate_status_t status)
{
    struct outgoing *outgoing = job->outgoing;
    struct ticket *ticket = outgoing->ticket;
    const struct parcel *parcel = &job->parcel;
    enum ticket_state state = job->mapping ? TICKET_PUSHED : TICKET_MOVED;
    bool is_last = !job->was_asked || parcel->size == ticket->wish.size;
    if (status != AGATE_SUCCESS) {
        state = TICKET_FAILED;
    }
    agate_mapping_close_idle(job->mapping);
    if (!outgoing->is_released) {
        report_detour(job);
        outgoing->way = parcel->way;
        if (parcel->way == WAY_POOL && outgoing->traits.reach < REACH_VMM) {
            is_last = false; /* see needs_host_memory() */
        } else if (is_last && parcel->way == WAY_POOL) {
            adopt_block(outgoing, parcel);
        }
        outgoing->is_released = is_last || state == TICKET_FAILED;
    }
    ticket->parcel = *parcel;
    ticket_set(ticket, state);
}

/* Runs the first job and those that go with it, and returns how many are left, at the front. */
static size_t run_batch(struct job *jobs, size_t count)
{
    struct job batch[COPIES_AT_ONCE];
    struct copies copies;
    size_t taken = 0, left = 0;
    copies_begin(&copies, jobs->follows_default ? COPIES_FOLLOW_DEFAULT : COPIES_AT_LIBERTY);
    for (size_t i = 0; i < count; i++) {
        const struct outgoing *outgoing = jobs[i].outgoing;
        if (taken > 0 && !sites_go_together(&batch->outgoing->source, &outgoing->source)) {
            jobs[left++] = jobs[i];
            continue;
        }
        const struct parcel *parcel = &jobs[i].parcel;
        copies_read(&copies, &outgoing->source,
                    (struct range){parcel->first - outgoing->source_first, parcel->size},
                    jobs[i].target, outgoing->traits.takes_turns && parcel->way >= WAY_RING);
        batch[taken++] = jobs[i];
    }
    agate_status_t status = copies_end(&copies);
    for (size_t i = 0; i < taken && status != AGATE_SUCCESS; i++) {
        if (!batch[i].outgoing->is_released) {
            failure_set_agate(&batch[i].outgoing->failure, status);
        }
    }
    for (size_t i = 0; i < taken; i++) {
        hand_on(&batch[i], status);
    }
    return left;
}

void dispatch(struct job *jobs, size_t count, enum store_thread thread)
{
    size_t planned = 0;
    for (size_t i = 0; i < count; i++) {
        if (plan(&jobs[i], thread)) {
            jobs[planned++] = jobs[i];
        }
    }
    while (planned > 0) {
        planned = run_batch(jobs, planned);
    }
}
