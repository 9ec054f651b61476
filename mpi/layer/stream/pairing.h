/* SPDX-License-Identifier: BSD-3-Clause */
/* Pairs a repeating send with a repeating receive, once. The send makes an offer with its own tag,
 * so that the library does the matching; the receive that gets it answers with the route that both
 * can take. Nothing here waits.
 *
 * A captured pair begins when its graph is first launched, so a capture that is thrown away has no
 * effect. The proxy carries its first message, which the sender can then post with no answer. */
#ifndef AGATE_MPI_STREAM_PAIRING_H
#define AGATE_MPI_STREAM_PAIRING_H

#include "stream/channel.h"
#include "stream/stream_comm.h"
#include "transport/message.h"

enum pairing_state {
    PAIRING_PENDING,
    PAIRING_PROXY,   /* its messages go as any others, by `message` */
    PAIRING_CHANNEL, /* the endpoint is then to be bound */
    PAIRING_FAILED
};

struct pairing_offer {
    uint64_t size, gpu;
    int tag; /* the first of the pair's own, on `inner` */
    bool has_channel, parks, has_rounds, is_captured, is_on_device;
    struct channel_offer channel;
};

struct pairing {
    /* The owner's to fill in. The message then gets the pair's own communicator, peer and tag. */
    struct comm *comm;
    struct message message;
    size_t size; /* which becomes that of what is sent */
    bool is_send;
    agate_endpoint_t *endpoint; /* NULL if this end can have no channel */
    uint64_t gpu;               /* the name of the stream's, or 0 if the host can read the buffer */
    bool is_optional; /* this end does well enough without a channel; see channel_offer() */
    bool parks;       /* this end's stream would park for a channel's message */
    bool is_captured;
    bool is_on_device; /* a send's data stays there even with no channel */
    bool has_rounds;   /* the proxy counts them, and can tell the peer when they are over */

    enum pairing_state state;
    MPI_Status status;      /* of its receive */
    struct failure failure; /* not yet raised */
    struct channel *channel;

    enum { PAIRING_PREPARED, PAIRING_LISTENS, PAIRING_MAPS, PAIRING_SENDS } phase;
    struct pairing_offer offer;
    int answer;
    MPI_Request incoming, outgoing;
    uint64_t own_rounds, their_rounds;
    bool has_stopped, awaits_stop;
};

/* In a call, since it may allocate on the device. The peer sees nothing of this yet. */
void pairing_prepare(struct pairing *pairing);

/* One thread at a time may call the rest, and until pairing_release() they call no driver. Pairs of
 * one envelope match in the order in which they begin. A send's `message` is then the pair's own.
 */
void pairing_begin(struct pairing *pairing);

/* After the second, which is for an end that will run no more, the first is still called until it
 * is no longer pending. */
enum pairing_state pairing_poll(struct pairing *pairing);
void pairing_abandon(struct pairing *pairing);

/* Once it is no longer pending: lets the endpoint's runs go on, if it has a channel. */
void pairing_bind(struct pairing *pairing);

/* For a pair whose messages the proxy carries. The first says whether the peer has stopped, after
 * how many rounds. The second tells it that this end has, and is called until it returns true. */
bool pairing_peer_has_stopped(struct pairing *pairing, uint64_t *rounds);
bool pairing_stop(struct pairing *pairing, uint64_t rounds);

/* On a thread of the program's, once it is not pending and its endpoint's runs have ended. */
void pairing_release(struct pairing *pairing);

#endif
