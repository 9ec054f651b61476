/* SPDX-License-Identifier: BSD-3-Clause */
/* What a queued send and a queued receive have in common: an endpoint, whose kernel moves the data
 * as the proxy commands. Most have one run of it in a round. See <agate/endpoint.h>. */
#ifndef AGATE_MPI_STREAM_MESSAGE_H
#define AGATE_MPI_STREAM_MESSAGE_H

#include "stream/pairing.h"
#include "stream/queued.h"
#include "stream/submission.h"

/* The stream parks for a longer message, so that no wide kernel waits on the device. */
enum { LONGEST_POLLED = 1 << 20 };

enum { MOST_IN_A_LAUNCH = 8 };

/* Memory at the other end of a copy. */
enum memory_kind { MEMORY_ON_DEVICE, MEMORY_PINNED, MEMORY_PAGEABLE };

struct queued_message {
    struct queued queued;
    struct message given;   /* by the program, but for its packed datatype */
    struct message message; /* as the library gets it, but for its address */
    struct comm *leader_comm;
    struct buffer buffer;
    size_t size;
    int member; /* at the other end, or NO_MEMBER */
    bool holds_type;
    bool is_pageable;  /* no kernel reaches the buffer */
    bool is_on_device; /* a send to a member, and so by a rendezvous if it can be */
    bool is_in_place;  /* the receiver may copy straight from the buffer */
    bool parks;
    bool has_mark; /* its start sets the signal's `reached` */
    int runs;      /* of a round; a send's first is at its start, and any other at the wait */
    struct signal *signal;
    agate_endpoint_t *endpoint;
    struct pairing *pairing;         /* of a repeating one */
    struct stream_persistent *owner; /* of a persistent one, for the calls on that request */

    atomic_bool is_started;   /* a persistent one, until its wait is queued */
    atomic_bool is_abandoned; /* a run could not be queued */
    atomic_bool wants_run;    /* which MPI_Wait must then queue, since no stream awaits it */
    atomic_bool is_awaited_by_host;
    atomic_bool ignores_status; /* it is awaited on the stream, with no status */
    bool has_host_run;
    _Atomic(const char *) failure; /* why a repeating one cannot go on */

    /* The proxy's. */
    uint64_t rounds; /* a send's that are over, or a receive's that have been posted */
    int runs_left;
    size_t copied, in_flight;
    bool is_copying;
    enum { PAIR_NEW, PAIR_UNLAUNCHED, PAIR_BEGUN, PAIR_ADDRESSED, PAIR_SETTLED } pair_phase;
    TAILQ_ENTRY(queued_message) unlaunched_link;
    bool is_stalled; /* as of the last look */
};

/* Whether an endpoint can take a message, which is described in `buffer` if so. It raises what is
 * wrong with the arguments. */
bool message_suits_endpoint(struct call *call, const struct submission *submission,
                            struct message *given, bool is_send, struct buffer *buffer);

/* For a zeroed one. It takes the buffer over. If it fails with no error, the message must be
 * staged. Either way it pairs with queued_release(). */
bool message_init(struct call *call, struct queued_message *message, const struct queued_ops *ops,
                  const struct submission *submission, const struct message *given,
                  struct buffer *buffer, bool is_send);

/* Takes room for all of it, and raises its failure. */
bool message_take_pageable(struct call *call, const struct queued_message *message,
                           struct block *block);

/* For a persistent one, whose route is known before it is queued. */
static inline bool message_is_on_channel(const struct queued_message *message)
{
    return message->queued.is_persistent && message->pairing->state == PAIRING_CHANNEL;
}

/* Says that its wait is about to be queued, unless it is persistent. */
void message_note_wait(struct queued_message *message, MPI_Status *status);

/* NULL if it is of another kind. */
struct queued_message *queued_message_of(struct queued *queued);

/* Queues a run of each, all of one communicator and alike in `parks`. Raises its failure. */
bool messages_launch(struct call *call, struct queued_message *const *messages, size_t count,
                     agate_stream_t *stream);

/* For one that no stream will run again, although it may be parked for it. */
void message_open_gate(struct queued_message *message);

/* The rest is the proxy's. */

/* Raises an error that names the message's peer and tag, and returns it. */
int message_raise(const struct queued_message *message, int error_class, const char *reason);

/* Whether its runs have got to the one that could not be queued. */
bool message_is_abandoned(const struct queued_message *message);

/* Whether a run waits for a command, whether the last command has yet to be done, and whether the
 * stream has got to the start of a round. */
bool message_is_asking(const struct queued_message *message);
bool message_is_busy(const struct queued_message *message);
bool message_is_reached(const struct queued_message *message);

/* Copies a range of the buffer's packed form to or from `memory`, and is called again until it
 * returns true. If it `may_end_run`, it does so where that saves a command. */
bool message_copy(struct queued_message *message, char *memory, enum memory_kind kind,
                  struct range range, bool may_end_run);

/* Ends runs until so many are left, and returns whether it has. */
bool message_end_runs(struct queued_message *message, int left);

/* What one that has no round under way needs. */
enum step_result message_rest(const struct queued_message *message);

/* Ends a round that the stream will never take further. */
void message_give_up(struct queued_message *message);

bool message_is_stalled(struct queued *queued, struct stall *stall);
enum request_progress message_progress(struct queued *queued);
bool message_is_passed(const struct queued *queued);
void message_release(struct queued *queued);
void message_destroy(struct queued *queued);

#endif
