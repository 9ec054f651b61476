/* SPDX-License-Identifier: BSD-3-Clause */
#include "fetch.h"

#include "courier.h"
#include "gpu.h"
#include "inbox.h"
#include "outbox.h"
#include "wait.h"

static const char sender_failure[] = "the sender could not copy the message out of its buffer";

/* A postponed message is tried again now and then in any case, since its sender may have died. */
enum { RETRY_AFTER_NS = 50000000 };

static void let_go(struct delivery *delivery)
{
    agate_registration_release(delivery->registration);
    delivery->registration = NULL;
    delivery->is_over = true;
}

static void finish(struct delivery *delivery)
{
    if (delivery->failure.error_class == MPI_SUCCESS && delivery->size > 0) {
        report_count(route_of_way(delivery->way), delivery->size);
    }
    let_go(delivery);
    ticket_set(delivery->ticket, TICKET_DONE);
    /* A spill may be large, and should not be kept until the next send. */
    if (delivery->way == WAY_SPILL) {
        node.members[delivery->sender].doorbell++;
        courier_wake(delivery->sender);
    }
}

static void fail(struct delivery *delivery, int error_class, const char *reason)
{
    failure_set(&delivery->failure, error_class, reason);
    finish(delivery);
}

/* The sender's stream knows nothing of the work that this buffer must follow. All the receives of
 * a fetch were posted before it began, so one wait serves those of a context. */
static bool follow_default(struct delivery *delivery)
{
    const struct delivery *before = delivery->before;
    delivery->has_followed =
        (before && before->has_followed && sites_go_together(&before->site, &delivery->site)) ||
        gpu_await_default_stream(delivery->site.anchor) == AGATE_SUCCESS;
    return delivery->has_followed;
}

static void close_parcel(struct delivery *delivery)
{
    agate_mapping_close_idle(delivery->mapping);
    segment_unmap(&delivery->spill);
    delivery->mapping = NULL;
    delivery->data = NULL;
}

/* Before anything was asked for or copied: leaves the ticket as it was found. */
static void postpone(struct delivery *delivery)
{
    close_parcel(delivery);
    if (node_peer_died(delivery->sender)) {
        fail(delivery, MPI_ERR_OTHER, wait_failure);
        return;
    }
    let_go(delivery);
    delivery->postponed_at = wait_clock();
    ticket_take(delivery->ticket, TICKET_CLAIMED, TICKET_OFFERED);
}

static bool has_lost_patience(const struct wait *wait)
{
    return wait->now - wait->started > choose_patience_to_postpone();
}

/* Returns false, with the delivery over, if the sender's buffer cannot be read yet or at all. */
static bool await_buffer(struct delivery *delivery)
{
    const struct ticket *ticket = delivery->ticket;
    for (struct wait wait = {0}; ticket->readiness == BUFFER_BUSY; wait_pause(&wait)) {
        if (has_lost_patience(&wait)) {
            postpone(delivery);
            return false;
        }
    }
    if (ticket->readiness == BUFFER_FAILED) {
        close_parcel(delivery);
        fail(delivery, MPI_ERR_OTHER, sender_failure);
        return false;
    }
    return true;
}

bool fetch_is_postponed(const struct delivery *delivery)
{
    const struct ticket *ticket = delivery->ticket;
    return delivery->postponed_at > 0 &&
           (ticket->readiness == BUFFER_BUSY || ticket_state(ticket) == TICKET_MOVING) &&
           wait_clock() - delivery->postponed_at < RETRY_AFTER_NS;
}

static bool export_buffer(struct delivery *delivery, agate_descriptor_t *target)
{
    const struct site *site = &delivery->site;
    return site->anchor && site->is_worth_mapping && !site->region.layout && !delivery->has_asked &&
           delivery->sender != node.rank &&
           gpu_export(NULL, site->anchor, delivery->size, &delivery->registration, target) &&
           follow_default(delivery);
}

static void ask(struct delivery *delivery, bool has_target, bool needs_host_memory)
{
    if (!await_buffer(delivery)) {
        return;
    }
    struct wish *wish = &delivery->ticket->wish;
    wish->first = delivery->received;
    wish->size = delivery->size - delivery->received;
    wish->has_target = has_target;
    wish->needs_host_memory |= needs_host_memory;
    delivery->has_asked = true;
    delivery->asked_at = 0;
    ticket_set(delivery->ticket, TICKET_ASKED);
    node.members[delivery->sender].doorbell++;
}

static agate_device_t *device_to_map_on(const struct delivery *delivery)
{
    agate_device_t *device = delivery->site.device ? delivery->site.device : gpu_latest();
    if (!device) {
        node_self()->is_host_only = true;
    }
    return device;
}

static void map_parcel(struct delivery *delivery, const struct parcel *parcel)
{
    if (delivery->sender == node.rank) {
        delivery->data = (const void *) (uintptr_t) parcel->offset;
        return;
    }
    agate_device_t *device = device_to_map_on(delivery);
    void *data = NULL;
    if (!device) {
        return;
    }
    agate_status_t status = agate_mapping_open(device, &parcel->descriptor,
                                               sizeof parcel->descriptor, &delivery->mapping);
    if (status == AGATE_SUCCESS) {
        agate_mapping_get_range(delivery->mapping, &data, NULL);
    } else {
        delivery->mapping = NULL;
    }
    delivery->data = data;
}

/* Sets `data`, or else asks for the parcel by another way, or fails. */
static void open_parcel(struct delivery *delivery)
{
    const struct parcel *parcel = &delivery->ticket->parcel;
    if (parcel->way == WAY_RING) {
        const char *ring = inbox_ring(delivery->sender, delivery->site.device);
        delivery->data = ring ? ring + parcel->offset : NULL;
    } else if (parcel->way == WAY_SPILL) {
        segment_map(parcel->offset, parcel->size, &delivery->spill);
        delivery->data = delivery->spill.memory;
    } else {
        map_parcel(delivery, parcel);
    }
    if (delivery->data) {
        delivery->way = parcel->way;
    } else if (parcel->way >= WAY_RING) {
        fail(delivery, MPI_ERR_NO_MEM, "cannot map the sender's shared memory");
    } else {
        report_count(ROUTE_UNMAPPED, delivery->size);
        ask(delivery, false, true);
    }
}

static void take_offer(struct delivery *delivery)
{
    struct ticket *ticket = delivery->ticket;
    if (ticket->parcel.way == WAY_NONE) {
        ask(delivery, export_buffer(delivery, &ticket->wish.target), !device_to_map_on(delivery));
    } else if (choose_push(delivery->takes_turns, delivery->sender, node.rank,
                           wait_clock() - node.members[delivery->sender].pulled_at) &&
               export_buffer(delivery, &ticket->wish.target)) {
        ask(delivery, true, false);
    } else {
        open_parcel(delivery);
    }
}

static void await_answer(struct delivery *delivery)
{
    uint64_t now = wait_clock();
    delivery->asked_at = delivery->asked_at ? delivery->asked_at : now;
    uint64_t waited = now - delivery->asked_at;
    struct ticket *ticket = delivery->ticket;
    if (delivery->way == WAY_PEER && !ticket->wish.needs_host_memory) {
        if (waited > choose_patience_to_pull() &&
            ticket_take(ticket, TICKET_ASKED, TICKET_CLAIMED)) {
            open_parcel(delivery);
        }
    } else if (waited > choose_patience_to_wake()) {
        courier_wake(delivery->sender);
        delivery->asked_at = now;
    }
}

static void advance(struct delivery *delivery, const struct wait *wait)
{
    struct ticket *ticket = delivery->ticket;
    bool is_wanted = delivery->size > 0 && delivery->failure.error_class == MPI_SUCCESS;
    enum ticket_state state = ticket_state(ticket);
    if (state == TICKET_ASKED) {
        await_answer(delivery);
    } else if (state == TICKET_MOVING && !delivery->has_asked && has_lost_patience(wait)) {
        postpone(delivery);
    } else if (state == TICKET_FAILED) {
        fail(delivery, MPI_ERR_OTHER, sender_failure);
    } else if (state == TICKET_PUSHED) {
        delivery->way = WAY_PEER;
        finish(delivery);
    } else if (state == TICKET_MOVED) {
        (is_wanted ? open_parcel : finish)(delivery);
    } else if (ticket_take(ticket, TICKET_OFFERED, TICKET_CLAIMED)) {
        delivery->way = ticket->parcel.way;
        (is_wanted ? take_offer : finish)(delivery);
    }
}

static struct range range_of_parcel(const struct delivery *delivery)
{
    struct range range = {delivery->received, delivery->ticket->parcel.size};
    range_limit(&range, delivery->size - delivery->received);
    return range;
}

static void count_parcel(struct delivery *delivery)
{
    close_parcel(delivery);
    delivery->received += range_of_parcel(delivery).size;
    if (delivery->received == delivery->size || delivery->failure.error_class != MPI_SUCCESS) {
        finish(delivery);
    } else {
        ask(delivery, false, false);
    }
}

/* Copies the first one's parcel, and those of the later ones that go with it. */
static void copy_batch(struct delivery **deliveries, size_t count)
{
    struct delivery *batch[COPIES_AT_ONCE];
    struct copies copies;
    size_t taken = 0;
    copies_begin(&copies, COPIES_FOLLOW_DEFAULT);
    for (size_t i = 0; i < count; i++) {
        struct delivery *each = deliveries[i];
        if (each->data && (i == 0 || sites_go_together(&deliveries[0]->site, &each->site))) {
            copies_expect(&copies, &each->site);
            if (await_buffer(each)) {
                copies_write(&copies, &each->site, range_of_parcel(each), each->data,
                             each->takes_turns && each->way >= WAY_RING);
                batch[taken++] = each;
            }
        }
    }
    agate_status_t status = copies_end(&copies);
    for (size_t i = 0; i < taken && status != AGATE_SUCCESS; i++) {
        failure_set_agate(&batch[i]->failure, status);
    }
    if (deliveries[0]->takes_turns && deliveries[0]->way < WAY_RING) {
        atomic_store_explicit(&node_self()->pulled_at, wait_clock(), memory_order_relaxed);
    }
    for (size_t i = 0; i < taken; i++) {
        count_parcel(batch[i]);
    }
}

static void begin(struct delivery *delivery)
{
    const struct ticket *ticket = delivery->ticket;
    struct site *site = &delivery->site;
    delivery->size = ticket->size < site->region.size ? ticket->size : site->region.size;
    delivery->received = 0;
    delivery->postponed_at = 0;
    delivery->way = WAY_NONE;
    delivery->has_asked = delivery->has_followed = delivery->is_over = false;
    delivery->takes_turns =
        site->device && gpu_takes_turns(gpu_use(site->device), delivery->sender, ticket->gpu);
    agate_status_t status = site_locate(site, delivery->is_scattered);
    if (status != AGATE_SUCCESS) {
        failure_set_agate(&delivery->failure, status);
    }
}

void fetch(struct delivery **deliveries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        begin(deliveries[i]);
        deliveries[i]->before = i > 0 ? deliveries[i - 1] : NULL;
    }
    struct wait wait = {0};
    for (bool check = false;; check = wait_pause(&wait)) {
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (!deliveries[i]->is_over) {
                advance(deliveries[i], &wait);
            }
        }
        for (size_t i = 0; i < count; i++) {
            struct delivery *each = deliveries[i];
            if (each->data) {
                copy_batch(&deliveries[i], count - i);
            } else if (check && !each->is_over && node_peer_died(each->sender)) {
                fail(each, MPI_ERR_OTHER, wait_failure);
            }
            left += !each->is_over;
        }
        if (left == 0) {
            break;
        }
        outbox_serve(STORE_ON_CALLER); /* the sender may be waiting here for us too */
    }
}
