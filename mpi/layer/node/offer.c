/* SPDX-License-Identifier: BSD-3-Clause */
#include "offer.h"

#include "dispatch.h"
#include "gpu.h"

static struct traits traits_of(const struct site *site, int member, struct gpu gpu, bool is_alone)
{
    enum reach reach = gpu_reach_of(member);
    return (struct traits){.size = site->region.size,
                           .needs_kernel = site->region.layout || site->is_managed,
                           .is_mappable = !site->region.layout && reach >= site->reach &&
                                          (site->is_worth_mapping || member == node.rank),
                           .is_familiar = gpu_buffer_is_familiar(site->buffer_id),
                           .is_alone = is_alone,
                           .takes_turns = gpu_takes_turns(gpu, member, node.members[member].gpu),
                           .reach = reach};
}

/* A rank needs no mapping to reach its own memory. */
static bool offer_in_place(struct outgoing *outgoing, const struct region *region)
{
    struct parcel *parcel = &outgoing->ticket->parcel;
    parcel->offset = (uintptr_t) region->base;
    return outgoing->peer == node.rank || gpu_export(NULL, region->base, region->size,
                                                     &outgoing->registration, &parcel->descriptor);
}

static enum way choose_and_prepare(struct outgoing *outgoing, const struct site *site)
{
    struct traits *traits = &outgoing->traits;
    enum way way = choose_way(traits);
    if (way == WAY_PEER && !offer_in_place(outgoing, &site->region)) {
        traits->is_mappable = false;
        way = choose_way(traits);
    }
    if (way == WAY_NONE) {
        report_count(ROUTE_UNMAPPED, traits->size);
    } else if (!store_prepare(way, site->device, traits->size, traits->reach)) {
        report_count(way == WAY_RING ? ROUTE_NO_SHARED : ROUTE_POOL_FULL, traits->size);
        return WAY_NONE;
    }
    return way;
}

/* The copy itself follows the default stream, which is quicker than waiting for that first. */
static void move_now(struct outgoing *outgoing)
{
    dispatch(&(struct job){.outgoing = outgoing, .follows_default = true}, 1, STORE_ON_CALLER);
}

agate_status_t offer_make(struct delivery *buffer, int member, enum offer_manner manner,
                          struct outgoing **made)
{
    struct site *site = &buffer->site;
    struct gpu gpu = gpu_use(site->device);
    agate_status_t status = site_locate(site, buffer->is_scattered);
    if (status == AGATE_SUCCESS && site->anchor && manner == OFFER_AMONG_OTHERS) {
        status = gpu_await_default_stream(site->anchor);
    }
    struct outgoing *outgoing =
        status == AGATE_SUCCESS && site->anchor ? outbox_take(site->region.size) : NULL;
    *made = NULL;
    if (!outgoing) {
        return status;
    }
    outgoing->peer = member;
    outgoing->traits = traits_of(site, member, gpu, manner != OFFER_AMONG_OTHERS);
    if (manner == OFFER_COPY) {
        outgoing->traits.is_mappable = false;
        outgoing->traits.reach = outgoing->traits.reach == REACH_VMM ? REACH_VMM : REACH_NONE;
    }
    outgoing->way = choose_and_prepare(outgoing, site);
    if (outgoing->way == WAY_NONE) {
        offer_withdraw(outgoing);
        return AGATE_SUCCESS;
    }
    outgoing->is_offered_in_place =
        outgoing->way == WAY_PEER ||
        (outgoing->way == WAY_POOL && outgoing->traits.reach < REACH_VMM);
    outgoing->source = *site;
    site->region.layout = NULL;

    struct ticket *ticket = outgoing->ticket;
    ticket->size = ticket->parcel.size = site->region.size;
    ticket->gpu = gpu.name;
    ticket->parcel.first = 0;
    ticket->parcel.way = outgoing->way == WAY_PEER ? WAY_PEER : WAY_NONE;
    ticket->wish.needs_host_memory = false;
    bool is_busy = manner == OFFER_ALONE && outgoing->is_offered_in_place;
    atomic_store_explicit(&ticket->readiness, is_busy ? BUFFER_BUSY : BUFFER_READY,
                          memory_order_relaxed);
    if (manner == OFFER_COPY) {
        move_now(outgoing);
        if (ticket_state(ticket) != TICKET_MOVED) {
            offer_withdraw(outgoing);
            return AGATE_SUCCESS;
        }
    } else if (manner == OFFER_ALONE) {
        outgoing->awaits_follow_up = true;
        ticket_set(ticket, is_busy ? TICKET_OFFERED : TICKET_MOVING);
    } else {
        ticket_set(ticket, TICKET_OFFERED);
        atomic_store_explicit(&node_self()->is_offering, true, memory_order_relaxed);
    }
    *made = outgoing;
    return AGATE_SUCCESS;
}

void offer_follow_up(struct outgoing *outgoing)
{
    if (!outgoing->awaits_follow_up) {
        return;
    }
    if (!outgoing->is_offered_in_place) {
        move_now(outgoing);
        return;
    }
    agate_status_t status = gpu_await_default_stream(outgoing->source.anchor);
    if (status != AGATE_SUCCESS) {
        outgoing_fail(outgoing, status);
    }
    atomic_store_explicit(&outgoing->ticket->readiness,
                          status == AGATE_SUCCESS ? BUFFER_READY : BUFFER_FAILED,
                          memory_order_release);
}

void offer_withdraw(struct outgoing *outgoing)
{
    outgoing->is_counted = true;
    ticket_set(outgoing->ticket, TICKET_DONE);
    outgoing_detach(outgoing);
}
