/* SPDX-License-Identifier: BSD-3-Clause */
#include "receive.h"

#include "chooser.h"
#include "match.h"

/* What is wrong with the buffer is an error only if a device message comes. */
void receive_describe(struct operation *receive, struct original buffer, agate_device_t *device)
{
    struct delivery *delivery = &receive->delivery;
    delivery->site.device = device;
    if (buffer.count <= 0 || !buffer.type || buffer.type == MPI_DATATYPE_NULL) {
        return;
    }
    const struct datatype *type = datatype_of(buffer.type);
    if (!type || type->size > 0) {
        receive->layout_status =
            !type          ? AGATE_ERR_NO_MEMORY
            : type->layout ? region_init(&delivery->site.region, buffer.address, buffer.count, type)
                           : AGATE_ERR_UNSUPPORTED;
        delivery->is_scattered = (type && type->scattered) || buffer.address == MPI_BOTTOM;
    }
}

struct operation *receive_create(struct call *call, const struct half *half, struct peers *peers)
{
    struct original buffer = original_of(&half->operand);
    agate_device_t *device = message_receive_from_member(call, &half->operand);
    message_note_envelope(call, half);
    struct operation *receive =
        call->error == MPI_SUCCESS ? operation_create(peers, half->peer, half->tag) : NULL;
    if (!receive) {
        call_out_of_memory(call);
        return NULL;
    }
    receive_describe(receive, buffer, device);
    return receive;
}

void receive_post(struct call *call, const struct half *half, struct operation *receive,
                  MPI_Request *request)
{
    bool posted = false;
    if (receive && call_begin(call)) {
        operations_lock();
        call->error = HALF_CALL(MPI_Irecv, half, call->subject.comm, request);
        posted = call->error == MPI_SUCCESS;
        if (posted) {
            operation_list(receive, *request);
            match_post(receive);
        }
        operations_unlock();
    }
    if (!posted) {
        operation_destroy(receive);
        call_skip(call);
    }
}

static void fetch_all(struct operation **receives, size_t count)
{
    struct delivery *deliveries[COPIES_AT_ONCE];
    bool is_truncated[COPIES_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        struct delivery *delivery = deliveries[i] = &receives[i]->delivery;
        is_truncated[i] = delivery->ticket->size > delivery->site.region.size;
        if (receives[i]->layout_status == AGATE_ERR_NO_MEMORY) {
            failure_set(&delivery->failure, MPI_ERR_NO_MEM, match_lost_message);
        } else if (receives[i]->layout_status != AGATE_SUCCESS) {
            failure_set(&delivery->failure, MPI_ERR_TYPE,
                        "the message comes from device memory, and the receive's datatype has too "
                        "many blocks, or was made by a constructor that the layer does not know");
        }
    }
    fetch(deliveries, count);
    for (size_t i = 0; i < count; i++) {
        if (deliveries[i]->postponed_at > 0) {
            operations_lock();
            match_postpone(receives[i]);
            operations_unlock();
            continue;
        }
        if (is_truncated[i]) {
            failure_set(&deliveries[i]->failure, MPI_ERR_TRUNCATE,
                        "the message is longer than the receive's buffer");
        }
        match_finish(receives[i]);
    }
}

static size_t collect(struct operation **receives, size_t most)
{
    operations_lock();
    match_poll();
    size_t count = match_collect(receives, most);
    bool is_held_up = count == 0 && match_has_uncollected();
    operations_unlock();
    /* The library takes such a receive for complete, so no call on it would make progress; yet the
     * sender's stream may be waiting for another of this rank's messages. */
    if (is_held_up) {
        wait_drive_library();
    }
    return count;
}

/* A copy takes longer to start than the next message takes to come, so a batch stays open while
 * its latest sender is in the middle of a burst. */
static size_t fill_batch(struct operation **receives, size_t count)
{
    size_t counted = 0, bytes = 0;
    uint64_t since = 0;
    while (count < COPIES_AT_ONCE && match_posted_count() > 0) {
        bool is_bursting = node.members[receives[count - 1]->delivery.sender].is_offering;
        uint64_t now = wait_clock();
        for (since = counted < count ? now : since; counted < count; counted++) {
            bytes += receives[counted]->delivery.ticket->size;
        }
        if (now - since >= choose_patience_to_batch(bytes)) {
            break;
        }
        count += collect(receives + count, COPIES_AT_ONCE - count);
        if (!is_bursting) {
            break;
        }
    }
    return count;
}

void receives_progress(void)
{
    struct operation *receives[COPIES_AT_ONCE];
    size_t count;
    do {
        count = collect(receives, COPIES_AT_ONCE);
        if (count > 0) {
            node_self()->deliveries++;
            count = fill_batch(receives, count);
            fetch_all(receives, count);
            node_self()->deliveries--;
        }
    } while (count == COPIES_AT_ONCE);
}

bool receives_have_device_messages(void)
{
    operations_lock();
    bool any = node.is_open && match_has_tickets();
    operations_unlock();
    return any;
}

static bool poll_receive(struct operation *receive, bool consumes)
{
    if (receive->phase == PHASE_POSTED) {
        operations_lock();
        /* Looked for first: the message of a rank that sent it and then died still counts. */
        bool is_orphaned = operation_is_orphaned(receive);
        if (consumes && !receive->has_arrived) {
            match_consume(receive);
        }
        if (receive->phase == PHASE_POSTED && (!consumes || receive->has_arrived)) {
            match_examine(receive);
        }
        if (is_orphaned && !receive->has_arrived) {
            failure_set(&receive->delivery.failure, MPI_ERR_OTHER, wait_failure);
            REAL(MPI_Cancel)(&receive->request);
        }
        operations_unlock();
    }
    return receive->phase == PHASE_READY;
}

bool receive_is_ready(struct operation *receive)
{
    return poll_receive(receive, false);
}

void receive_recall_status(const struct operation *receive, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE) {
        int error = status->MPI_ERROR;
        *status = receive->status;
        status->MPI_ERROR = error;
    }
}

static void consume(struct operation *receive)
{
    operations_lock();
    if (!receive->is_consumed) {
        match_consume(receive);
    }
    operations_unlock();
}

/* A test that has consumed the request cannot answer "not yet" any more, so it had better only
 * look. But MPICH then raises errors elsewhere, so it consumes if nothing could keep it waiting. */
static bool test_may_consume(void)
{
#ifdef OPEN_MPI
    return false;
#else
    return match_posted_count() == 1 && !receives_have_device_messages();
#endif
}

int receive_complete(struct operation *receive, int *flag, MPI_Status *status)
{
    struct wait wait = {0};
    while (!poll_receive(receive, !flag || test_may_consume())) {
        if (flag && wait.steps > 0 && receive->request != MPI_REQUEST_NULL) {
            *flag = 0;
            return MPI_SUCCESS;
        }
        wait_step(&wait, NO_MEMBER);
    }
    for (consume(receive); !receive->is_consumed; consume(receive)) {
        wait_pause(&wait);
    }
    if (flag) {
        *flag = 1;
    }
    receive_recall_status(receive, status);
    return receive->library_error;
}

void receive_patch(const struct operation *receive, MPI_Status *status)
{
    if (receive->has_ticket && status != MPI_STATUS_IGNORE) {
        REAL(MPI_Status_set_elements_x)(status, MPI_BYTE, (MPI_Count) receive->delivery.size);
    }
}

void receive_conclude(struct call *call, agate_device_t *device)
{
    MPI_Status *status = call->status;
    if (!match_is_empty(status)) {
        return;
    }
    struct peers *peers = operation_peers(call->subject.comm);
    int member = peers_member(peers, status->MPI_SOURCE);
    if (member == NO_MEMBER) {
        return;
    }
    struct ticket *ticket;
    enum settlement settlement = match_take(peers, member, status, &ticket);
    for (struct wait wait = {0}; settlement == SETTLEMENT_NOT_YET;) {
        wait_step(&wait, NO_MEMBER);
        settlement = match_take(peers, member, status, &ticket);
    }
    if (settlement == SETTLEMENT_NO_MEMORY) {
        call_fail(call, MPI_ERR_NO_MEM, match_lost_message);
    }
    if (!ticket) {
        return;
    }
    struct operation receive;
    operation_init(&receive, peers, status->MPI_SOURCE, status->MPI_TAG);
    receive_describe(&receive, call->original, device);
    match_assign(&receive, member, ticket);
    receives_progress();
    for (struct wait wait = {0}; receive.phase != PHASE_READY;) {
        wait_step(&wait, NO_MEMBER);
    }
    receive_patch(&receive, status);
    call->error = operation_raise(&receive, call->name);
    operation_deinit(&receive);
}
