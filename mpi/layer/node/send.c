/* SPDX-License-Identifier: BSD-3-Clause */
#include "send.h"

#include "offer.h"
#include "queue.h"

/* The program needs a handle that is its send's alone, which a token's is not: sends that are
 * complete at once may share one. It gets an inactive persistent request, and these are kept. */
enum { MOST_SPARE_HANDLES = 256 };
static MPI_Request spare_handles[MOST_SPARE_HANDLES];
static int spare_count;

static int take_handle(MPI_Request *handle)
{
    if (spare_count == 0) {
        return REAL(MPI_Send_init)(NULL, 0, MPI_BYTE, 0, 0, node.self, handle);
    }
    *handle = spare_handles[--spare_count];
    return MPI_SUCCESS;
}

static void return_handle(MPI_Request handle)
{
    if (spare_count < MOST_SPARE_HANDLES) {
        spare_handles[spare_count++] = handle;
    } else {
        REAL(MPI_Request_free)(&handle);
    }
}

void send_destroy(struct operation *send)
{
    operations_lock();
    operation_unlist(send);
    return_handle(send->request);
    operations_unlock();
    operation_destroy(send);
}

void sends_stop(void)
{
    while (spare_count > 0) {
        REAL(MPI_Request_free)(&spare_handles[--spare_count]);
    }
}

/* The record goes first, so that it is there by the time the message is. With the lock held. */
static bool announce(const struct operation *send, int ticket)
{
    return queue_push(send->member, (struct record){send->peers->id, send->tag, ticket});
}

static int withdraw_if(int error, const struct operation *send)
{
    if (error != MPI_SUCCESS) {
        announce(send, WITHDRAWN);
    }
    return error;
}

static int out_of_memory(const struct operation *send, const char *call)
{
    return error_raise(ON_COMM(send->peers->comm), call, MPI_ERR_NO_MEM, "out of host memory");
}

static int post_empty(const struct operation *send, const char *call, const struct half *half,
                      MPI_Request *request)
{
    MPI_Comm comm = send->peers->comm;
    operations_lock();
    bool announced = announce(send, NO_TICKET);
    int error = !announced                       ? MPI_SUCCESS
                : send->mode == SEND_BUFFERED    ? HALF_CALL(MPI_Ibsend, half, comm, request)
                : send->mode == SEND_SYNCHRONOUS ? HALF_CALL(MPI_Issend, half, comm, request)
                                                 : HALF_CALL(MPI_Isend, half, comm, request);
    withdraw_if(error, send);
    operations_unlock();
    return announced ? error : out_of_memory(send, call);
}

/* Posts the token of a send that has its `outgoing`. Gives that up on failure. */
static int post_token(struct operation *send, const char *call)
{
    struct outgoing *outgoing = send->outgoing;
    bool is_synchronous =
        send->mode == SEND_SYNCHRONOUS || choose_rendezvous(outgoing->traits.size);
    operations_lock();
    bool announced = announce(send, outgoing->index);
    int error = MPI_SUCCESS;
    if (announced) {
        error = withdraw_if(
            (is_synchronous ? REAL(MPI_Issend) : REAL(MPI_Isend))(
                NULL, 0, MPI_BYTE, send->rank, send->tag, send->peers->comm, &send->token),
            send);
    }
    operations_unlock();
    if (announced && error == MPI_SUCCESS) {
        send->is_hastened = false;
        send->waiting_since = 0;
        atomic_store_explicit(&send->phase, PHASE_POSTED, memory_order_relaxed);
        return MPI_SUCCESS;
    }
    offer_withdraw(outgoing);
    send->outgoing = NULL;
    return announced ? error : out_of_memory(send, call);
}

void send_hasten(struct operation *send)
{
    struct outgoing *outgoing = send->outgoing;
    if (outgoing && !send->is_hastened && !outgoing->is_offered_in_place) {
        outgoing_urge(outgoing, URGE_MOVE);
    }
    send->is_hastened = true;
}

static bool token_is_complete(struct operation *send)
{
    int done = 0;
    return REAL(MPI_Request_get_status)(send->token, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
           done;
}

static void detach(struct operation *send)
{
    if (send->outgoing) {
        outgoing_detach(send->outgoing);
    }
    send->outgoing = NULL;
}

/* The token may never complete, so the library is given one to report that has. */
static void give_up(struct operation *send)
{
    failure_set(&send->delivery.failure, MPI_ERR_OTHER, wait_failure);
    REAL(MPI_Request_free)(&send->token);
    REAL(MPI_Isend)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, node.self, &send->token);
    if (send->outgoing) {
        outgoing_recall(send->outgoing);
    }
    detach(send);
}

bool send_is_ready(struct operation *send)
{
    if (send->phase == PHASE_READY) {
        return true;
    }
    bool is_orphaned = operation_is_orphaned(send);
    struct outgoing *outgoing = send->outgoing;
    if (outgoing && outgoing_is_released(outgoing)) {
        if (outgoing->failure.error_class != MPI_SUCCESS) {
            failure_set(&send->delivery.failure, outgoing->failure.error_class,
                        failure_reason(&outgoing->failure));
        }
        detach(send);
    }
    if (send->outgoing || !token_is_complete(send)) {
        if (!is_orphaned) {
            return false;
        }
        give_up(send);
    }
    atomic_store_explicit(&send->phase, PHASE_READY, memory_order_relaxed);
    return true;
}

void send_stop_waiting(struct operation *send)
{
    struct outgoing *outgoing = send->outgoing;
    if (!outgoing || ticket_state(outgoing->ticket) != TICKET_OFFERED) {
        return;
    }
    uint64_t now = wait_clock();
    if (send->waiting_since == 0 || node.members[send->member].deliveries > 0 ||
        !token_is_complete(send)) {
        send->waiting_since = now;
    }
    uint64_t waited = now - send->waiting_since;
    size_t size = outgoing->traits.size;
    if (waited > choose_patience_to_spill(size)) {
        outgoing_urge(outgoing, URGE_SPILL);
    } else if (waited > choose_patience_to_move(size) && outgoing->is_offered_in_place) {
        outgoing_urge(outgoing, URGE_MOVE);
    }
}

void send_abandon(struct operation *send)
{
    struct outgoing *outgoing = send->outgoing;
    for (struct wait wait = {0}; outgoing && !outgoing_is_released(outgoing);) {
        outgoing_urge(outgoing, URGE_SPILL);
        if (!wait_step(&wait, send->member)) {
            outgoing_recall(outgoing);
        }
    }
    detach(send);
    REAL(MPI_Request_free)(&send->token);
}

static int await(struct operation *send, const char *call)
{
    for (struct wait wait = {0}; !send_is_ready(send); wait_step(&wait, NO_MEMBER)) {
        if (wait_is_long(&wait)) {
            send_stop_waiting(send);
        }
    }
    int error = REAL(MPI_Wait)(&send->token, MPI_STATUS_IGNORE);
    int own = operation_error(send, call);
    return own == MPI_SUCCESS ? error : operation_raise(send, call, own);
}

static bool is_empty(const struct operand *operand, struct place place)
{
    MPI_Datatype handle = *operand->type;
    if (place.type || operand->count <= 0) {
        return operand->count == 0;
    }
    const struct datatype *type =
        handle && handle != MPI_DATATYPE_NULL ? datatype_of(handle) : NULL;
    return type && type->size == 0;
}

/* A buffered send is staged, so that the program's buffer bounds it as it does a host one. */
static struct peers *peers_for(struct call *call, const struct half *half, struct place place,
                               enum send_mode mode)
{
    bool is_ours = place.device ? mode != SEND_BUFFERED : is_empty(&half->operand, place);
    struct peers *peers = is_ours && call->error == MPI_SUCCESS && half->tag >= 0
                              ? operation_peers(call->subject.comm)
                              : NULL;
    return peers && peers_member(peers, half->peer) != NO_MEMBER ? peers : NULL;
}

bool send_is_local(struct call *call, const struct half *half, struct place place,
                   enum send_mode mode)
{
    return peers_for(call, half, place, mode) != NULL;
}

static bool describe(struct call *call, struct operation *send, const struct half *half,
                     struct place place)
{
    const void *address = *half->operand.address;
    send->delivery.site.device = place.device;
    send->delivery.is_scattered = place.type->scattered || address == MPI_BOTTOM;
    return call_accepts_type(call, place.type) &&
           call_check(call, region_init(&send->delivery.site.region, address, half->operand.count,
                                        place.type));
}

/* Moves a send from the stack to the table, and gives the program its handle. */
static void hand_over(struct call *call, struct operation *send, MPI_Request *request)
{
    struct operation *kept = malloc(sizeof *kept);
    operations_lock();
    int error = kept ? take_handle(request) : MPI_ERR_NO_MEM;
    if (error == MPI_SUCCESS) {
        *kept = *send;
        peers_retain(kept->peers);
        operation_list(kept, *request);
    }
    operations_unlock();
    if (error != MPI_SUCCESS) {
        free(kept);
        send_abandon(send);
        call_out_of_memory(call);
    }
}

static void send_empty(struct call *call, struct operation *send, const struct half *half,
                       MPI_Request *request)
{
    call->error = post_empty(send, call->name, half, request ? request : &send->token);
    if (call->error == MPI_SUCCESS && !request) {
        call->error = await(send, call->name);
    }
}

static bool send_data(struct call *call, struct operation *send, MPI_Request *request,
                      bool must_copy)
{
    enum offer_manner manner = must_copy        ? OFFER_COPY
                               : call->is_alone ? OFFER_ALONE
                                                : OFFER_AMONG_OTHERS;
    if (!call_check(call, offer_make(&send->delivery, send->member, manner, &send->outgoing))) {
        return true;
    }
    if (!send->outgoing) {
        return false;
    }
    call->error = post_token(send, call->name);
    if (call->error != MPI_SUCCESS) {
        return true;
    }
    offer_follow_up(send->outgoing);
    if (must_copy) {
        detach(send);
        *request = send->token;
    } else if (request) {
        hand_over(call, send, request);
    } else {
        call->error = await(send, call->name);
    }
    return true;
}

bool send_locally(struct call *call, const struct half *half, struct place place,
                  enum send_mode mode, MPI_Request *request, bool must_copy)
{
    struct peers *peers = peers_for(call, half, place, mode);
    if (!peers) {
        return false;
    }
    struct operation send;
    operation_init(&send, peers, half->peer, half->tag);
    send.is_send = true;
    send.mode = mode;
    bool is_done = true;
    if (!place.device) {
        send_empty(call, &send, half, request);
    } else if (describe(call, &send, half, place)) {
        is_done = send_data(call, &send, request, must_copy);
    }
    operation_deinit(&send);
    return is_done;
}

struct operation *send_create_persistent(struct call *call, const struct half *half,
                                         struct place place, enum send_mode mode)
{
    struct peers *peers = peers_for(call, half, place, mode);
    struct operation *send = peers ? operation_create(peers, half->peer, half->tag) : NULL;
    if (!send) {
        if (peers) {
            call_out_of_memory(call);
        }
        return NULL;
    }
    send->is_send = true;
    send->mode = mode;
    if (place.device && !describe(call, send, half, place)) {
        operation_destroy(send);
        return NULL;
    }
    return send;
}

/* The library's own request carries an empty message, so it needs only the record. */
static int start_empty(struct operation *send, const char *call, MPI_Request *request)
{
    operations_lock();
    bool announced = announce(send, NO_TICKET);
    int error = announced ? withdraw_if(operation_start(send, request), send) : MPI_SUCCESS;
    operations_unlock();
    return announced ? error : error_raise(ON_NOTHING, call, MPI_ERR_NO_MEM, "out of host memory");
}

bool send_start(struct operation *send, const char *call, MPI_Request *request, int *error)
{
    const struct site *site = &send->delivery.site;
    if (send->phase != PHASE_INACTIVE) {
        *error = error_raise(ON_NOTHING, call, MPI_ERR_REQUEST, "the request is active already");
        return true;
    }
    if (!site->device) {
        *error = start_empty(send, call, request);
        return true;
    }
    /* A token needs the communicator's handle, which the program may have freed. */
    struct delivery copy = {.site = *site, .is_scattered = send->delivery.is_scattered};
    if (send->peers->comm == MPI_COMM_NULL ||
        (site->region.layout &&
         agate_layout_repeat(site->region.layout, 1, 0, &copy.site.region.layout))) {
        return false;
    }
    agate_status_t status = offer_make(&copy, send->member, OFFER_AMONG_OTHERS, &send->outgoing);
    region_release(&copy.site.region);
    if (status != AGATE_SUCCESS) {
        *error = error_raise_agate(ON_NOTHING, call, status);
        return true;
    }
    if (!send->outgoing) {
        return false;
    }
    *error = post_token(send, call);
    return true;
}
