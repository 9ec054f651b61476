/* SPDX-License-Identifier: BSD-3-Clause */
#include "probe.h"

#include "match.h"
#include "receive.h"
#include "traffic.h"

/* Receives that have a ticket and no buffer yet, by their message's handle. */
static struct hash_table by_message;
static atomic_size_t matched_count;

static void keep(struct operation *receive, MPI_Message message)
{
    hash_insert(&by_message, &receive->by_request, (uintptr_t) message);
    matched_count++;
}

static int refuse(struct call *call)
{
    call_out_of_memory(call);
    call_skip(call);
    return call->error;
}

/* The message cannot be taken from the library until it is known that its record can be found. One
 * from outside the node may be gone by then, since other threads receive those without the lock. */
static int take_message(struct call *call, struct peers *peers, int member, struct ticket *ticket,
                        int *found, MPI_Message *message, MPI_Status *status)
{
    int source = status->MPI_SOURCE, tag = status->MPI_TAG;
    struct operation *receive = ticket ? operation_create(peers, source, tag) : NULL;
    if (ticket && !receive) {
        *found = 0;
        return refuse(call);
    }
    int error = REAL(MPI_Improbe)(source, tag, call->subject.comm, found, message, status);
    if (error != MPI_SUCCESS || !*found) {
        operation_destroy(receive);
        return error;
    }
    if (member != NO_MEMBER) {
        match_drop_oldest(peers, member, tag);
    }
    if (receive) {
        receive->delivery.ticket = ticket;
        keep(receive, *message);
    }
    return MPI_SUCCESS;
}

static int probe_once(struct call *call, struct peers *peers, int source, int tag, int *found,
                      MPI_Message *message, MPI_Status *status)
{
    int error = REAL(MPI_Iprobe)(source, tag, call->subject.comm, found, status);
    if (error != MPI_SUCCESS || !*found) {
        return error;
    }
    struct ticket *ticket = NULL;
    int member = match_empty_sender(peers, status);
    enum settlement settlement =
        member == NO_MEMBER ? SETTLEMENT_DONE : match_peek(peers, member, status->MPI_TAG, &ticket);
    *found = settlement == SETTLEMENT_DONE;
    if (settlement == SETTLEMENT_NO_MEMORY) {
        return refuse(call);
    }
    if (*found && message) {
        error = take_message(call, peers, member, ticket, found, message, status);
    }
    if (ticket) {
        REAL(MPI_Status_set_elements_x)(status, MPI_BYTE, (MPI_Count) ticket->size);
    }
    return error;
}

int probe_locally(struct call *call, struct peers *peers, int source, int tag, int *flag,
                  MPI_Message *message, MPI_Status *status)
{
    MPI_Status own_status = {0};
    status = status == MPI_STATUS_IGNORE ? &own_status : status;
    int found = 0, error;
    if (!status) {
        return REAL(MPI_Iprobe)(source, tag, call->subject.comm, &found, NULL); /* for its error */
    }
    int error_field = status->MPI_ERROR; /* which MPICH's MPI_Iprobe overwrites */
    for (struct wait wait = {0};; wait_pause(&wait)) {
        operations_lock();
        error = probe_once(call, peers, source, tag, &found, message, status);
        operations_unlock();
        traffic_progress();
        if (error != MPI_SUCCESS || found || flag) {
            break;
        }
    }
    status->MPI_ERROR = error_field;
    if (flag) {
        *flag = found;
    }
    if (message && !found) {
        *message = MPI_MESSAGE_NULL;
    }
    return error;
}

struct operation *probe_claim(const MPI_Message *message)
{
    if (!message || matched_count == 0) {
        return NULL;
    }
    operations_lock();
    struct hash_node *found = hash_find(&by_message, (uintptr_t) *message);
    if (found) {
        hash_remove(&by_message, found);
        matched_count--;
    }
    operations_unlock();
    return (struct operation *) found;
}

void probe_post(struct call *call, struct operation *receive, const struct operand *operand,
                MPI_Message *message, MPI_Request *request)
{
    struct place place = call_locate(call, operand);
    operations_lock();
    /* With the program's arguments, for the library to check: an empty message touches nothing. */
    if (call->error == MPI_SUCCESS) {
        call->error = WIDEST(MPI_Imrecv)((void *) *operand->address, (widest_count) operand->count,
                                         *operand->type, message, request);
    }
    if (call->error == MPI_SUCCESS) {
        receive_describe(receive, original_of(operand), place.device);
        operation_list(receive, *request);
        match_assign(receive, receive->member, receive->delivery.ticket);
    } else {
        keep(receive, *message);
        call_skip(call);
    }
    operations_unlock();
}

void probes_stop(void)
{
    for (struct hash_node *each = hash_take_all(&by_message), *next; each; each = next) {
        next = each->next;
        operation_destroy((struct operation *) each);
    }
    matched_count = 0;
}
