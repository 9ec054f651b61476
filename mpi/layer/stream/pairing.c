/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/pairing.h"

#include "core/engine.h"
#include "core/request.h"

/* A pair keeps its route, so a mapping is worth a longer wait than for one message. */
#define PATIENCE_NS (UINT64_C(10) * MAPPING_PATIENCE_NS)

enum answer {
    ANSWER_NONE,
    ANSWER_TOO_LONG,
    ANSWER_STAGED,
    ANSWER_PROXY,
    ANSWER_CHANNEL /* plus the channel's flags */
};

/* The sender chooses a pair's tags, and each goes only one way, so the two ranks' never clash. */
enum { TAG_ANSWER, TAG_DATA, TAG_SENDER_STOPS, TAG_RECEIVER_STOPS, TAGS };

static void drop_request(MPI_Request *request)
{
    if (*request != MPI_REQUEST_NULL) {
        REAL(MPI_Cancel)(request);
        REAL(MPI_Wait)(request, MPI_STATUS_IGNORE);
    }
}

static void give_up(struct pairing *pairing)
{
    drop_request(&pairing->incoming);
    if (pairing->outgoing != MPI_REQUEST_NULL) {
        REAL(MPI_Request_free)(&pairing->outgoing);
    }
    pairing->state = PAIRING_FAILED;
}

static void fail(struct pairing *pairing, int error_class, const char *reason)
{
    failure_set(&pairing->failure, error_class, reason);
    give_up(pairing);
}

static bool check(struct pairing *pairing, int error)
{
    if (error != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING] = "";
        REAL(MPI_Error_string)(error, text, &(int){0});
        fail(pairing, error_class_of(error), text);
    }
    return error == MPI_SUCCESS;
}

/* A stream that parks has to know its gate when the run is queued. */
static int member_for_channel(const struct pairing *pairing)
{
    return pairing->endpoint && !(pairing->parks && pairing->is_captured)
               ? comm_route(pairing->comm, pairing->message.peer)
               : NO_MEMBER;
}

void pairing_prepare(struct pairing *pairing)
{
    struct stream_comm *stream_comm = stream_comm_of(pairing->comm);
    struct pairing_offer *offer = &pairing->offer;
    pairing->incoming = pairing->outgoing = MPI_REQUEST_NULL;
    pairing->status = EMPTY_STATUS;
    if (!pairing->is_send) {
        return;
    }
    int member = member_for_channel(pairing);
    if (member != NO_MEMBER) {
        pairing->channel = channel_offer(stream_comm->stream, member, pairing->size,
                                         pairing->is_optional, &offer->channel);
    }
    offer->size = pairing->size;
    offer->tag = (int) (stream_comm->pairs++ % (unsigned) (engine.tag_bound / TAGS) * TAGS);
    offer->has_channel = pairing->channel != NULL;
    offer->gpu = pairing->gpu;
    offer->parks = pairing->parks;
    offer->has_rounds = pairing->has_rounds;
    offer->is_captured = pairing->is_captured;
    offer->is_on_device = pairing->is_on_device;
}

static void take_own_envelope(struct pairing *pairing)
{
    pairing->message.comm = stream_comm_of(pairing->comm)->inner;
    pairing->message.tag = pairing->offer.tag + TAG_DATA;
}

void pairing_begin(struct pairing *pairing)
{
    const struct stream_comm *stream_comm = stream_comm_of(pairing->comm);
    const struct message *message = &pairing->message;
    struct pairing_offer *offer = &pairing->offer;
    pairing->phase = PAIRING_LISTENS;
    if (!pairing->is_send) {
        check(pairing, REAL(MPI_Irecv)(offer, sizeof *offer, MPI_BYTE, message->peer, message->tag,
                                       stream_comm->offers, &pairing->incoming));
        return;
    }
    if (check(pairing, REAL(MPI_Irecv)(&pairing->answer, 1, MPI_INT, message->peer, offer->tag,
                                       stream_comm->inner, &pairing->incoming))) {
        check(pairing, REAL(MPI_Isend)(offer, sizeof *offer, MPI_BYTE, message->peer, message->tag,
                                       stream_comm->offers, &pairing->outgoing));
    }
    take_own_envelope(pairing);
}

/* A captured send has gone ahead, so one that is too long is truncated as any other would be. Both
 * ends of a channel must start on it with the same message. */
static void answer(struct pairing *pairing)
{
    const struct stream_comm *stream_comm = stream_comm_of(pairing->comm);
    const struct pairing_offer *offer = &pairing->offer;
    int member = member_for_channel(pairing);
    bool fits = offer->size <= pairing->size;
    if (fits && offer->has_channel && offer->is_captured == pairing->is_captured &&
        member != NO_MEMBER &&
        channel_accept(&pairing->channel, stream_comm->stream, member, offer->size, &offer->channel,
                       pairing->is_captured ? PATIENCE_NS : UINT64_MAX) == ATTACH_PENDING) {
        return;
    }
    int flags = (offer->parks || pairing->parks ? AGATE_CHANNEL_PARKS : 0) |
                (pairing->gpu != 0 && offer->gpu == pairing->gpu ? AGATE_CHANNEL_ONE_DEVICE : 0);
    pairing->answer = !fits && !offer->is_captured                 ? ANSWER_TOO_LONG
                      : !offer->has_rounds || !pairing->has_rounds ? ANSWER_STAGED
                      : !pairing->channel                          ? ANSWER_PROXY
                                                                   : ANSWER_CHANNEL + flags;
    pairing->phase = PAIRING_SENDS;
    check(pairing, REAL(MPI_Isend)(&pairing->answer, 1, MPI_INT, pairing->message.peer, offer->tag,
                                   stream_comm->inner, &pairing->outgoing));
}

static void settle(struct pairing *pairing)
{
    if (pairing->answer == ANSWER_TOO_LONG) {
        fail(pairing, MPI_ERR_TRUNCATE, "a send is longer than the receive that it matches");
        return;
    }
    pairing->size = MIN(pairing->size, pairing->offer.size);
    take_own_envelope(pairing);
    pairing->state = pairing->answer <= ANSWER_PROXY ? PAIRING_PROXY : PAIRING_CHANNEL;
    if (pairing->state == PAIRING_PROXY && pairing->channel) {
        channel_withdraw(pairing->channel);
        pairing->channel = NULL;
    }
}

void pairing_bind(struct pairing *pairing)
{
    if (pairing->state == PAIRING_CHANNEL &&
        !failure_check(&pairing->failure, channel_bind(pairing->channel, pairing->endpoint,
                                                       pairing->answer - ANSWER_CHANNEL))) {
        give_up(pairing);
    }
}

static bool test(struct pairing *pairing, MPI_Request *request, MPI_Status *status)
{
    int done = 0;
    bool is_lost = comm_has_lost(pairing->comm, pairing->message.peer);
    if (check(pairing, REAL(MPI_Test)(request, &done, status)) && !done && is_lost) {
        fail(pairing, MPI_ERR_OTHER, node_death_reason);
    }
    return done && pairing->state == PAIRING_PENDING;
}

static void take_incoming(struct pairing *pairing)
{
    MPI_Status status;
    if (!test(pairing, &pairing->incoming, &status)) {
        return;
    }
    pairing->phase = pairing->is_send ? PAIRING_SENDS : PAIRING_MAPS;
    if (!pairing->is_send) {
        pairing->message.peer = pairing->status.MPI_SOURCE = status.MPI_SOURCE;
        pairing->status.MPI_TAG = status.MPI_TAG;
        REAL(MPI_Status_set_elements_x)
        (&pairing->status, MPI_BYTE, (MPI_Count) MIN(pairing->offer.size, pairing->size));
    }
}

enum pairing_state pairing_poll(struct pairing *pairing)
{
    if (pairing->state == PAIRING_PENDING && pairing->phase == PAIRING_LISTENS) {
        take_incoming(pairing);
    }
    if (pairing->state == PAIRING_PENDING && pairing->phase == PAIRING_MAPS) {
        answer(pairing);
    }
    if (pairing->state == PAIRING_PENDING && pairing->phase == PAIRING_SENDS &&
        test(pairing, &pairing->outgoing, MPI_STATUS_IGNORE)) {
        settle(pairing);
    }
    return pairing->state;
}

/* An offer cannot be taken back. So once they have begun, both ends go on listening until finalize,
 * or a later receive would get the offer that was meant for this one. */
void pairing_abandon(struct pairing *pairing)
{
    if (pairing->state == PAIRING_PENDING &&
        (pairing->phase == PAIRING_PREPARED ||
         (pairing->phase == PAIRING_LISTENS && streams_are_stopping))) {
        give_up(pairing);
    }
}

static bool counts_rounds(const struct pairing *pairing)
{
    return pairing->state == PAIRING_PROXY && pairing->answer == ANSWER_PROXY;
}

static int stop_tag(const struct pairing *pairing, bool of_sender)
{
    return pairing->offer.tag + (of_sender ? TAG_SENDER_STOPS : TAG_RECEIVER_STOPS);
}

static bool is_complete(MPI_Request *request)
{
    int done = 0;
    return REAL(MPI_Test)(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

/* The receive is posted only now, so that it does not lengthen the library's search for others. */
bool pairing_peer_has_stopped(struct pairing *pairing, uint64_t *rounds)
{
    const struct message *message = &pairing->message;
    if (counts_rounds(pairing) && !pairing->awaits_stop) {
        pairing->awaits_stop = REAL(MPI_Irecv)(&pairing->their_rounds, 1, MPI_UINT64_T,
                                               message->peer, stop_tag(pairing, !pairing->is_send),
                                               message->comm, &pairing->incoming) == MPI_SUCCESS;
    }
    if (!pairing->awaits_stop || !is_complete(&pairing->incoming)) {
        return false;
    }
    *rounds = pairing->their_rounds;
    return true;
}

bool pairing_stop(struct pairing *pairing, uint64_t rounds)
{
    const struct message *message = &pairing->message;
    bool is_lost = comm_has_lost(pairing->comm, message->peer);
    if (counts_rounds(pairing) && !pairing->has_stopped && !is_lost) {
        pairing->own_rounds = rounds;
        REAL(MPI_Isend)
        (&pairing->own_rounds, 1, MPI_UINT64_T, message->peer, stop_tag(pairing, pairing->is_send),
         message->comm, &pairing->outgoing);
    }
    pairing->has_stopped = true;
    if (!counts_rounds(pairing) || (!is_lost && pairing_peer_has_stopped(pairing, &rounds) &&
                                    is_complete(&pairing->outgoing))) {
        return true;
    }
    if (is_lost || (streams_are_stopping && is_complete(&pairing->outgoing))) {
        give_up(pairing);
    }
    return pairing->state == PAIRING_FAILED;
}

/* A receiver that has not answered may yet map the channel, and must find it closed. */
void pairing_release(struct pairing *pairing)
{
    bool is_unanswered =
        pairing->is_send && pairing->phase != PAIRING_PREPARED && pairing->answer == ANSWER_NONE;
    channel_release(pairing->channel, pairing->answer >= ANSWER_CHANNEL || is_unanswered);
    pairing->channel = NULL;
    failure_clear(&pairing->failure);
}
