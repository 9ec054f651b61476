/* SPDX-License-Identifier: BSD-3-Clause */
/* A receive that the layer completes. If it may get an RTS, the library matches it as always,
 * and when what it matched is an RTS, the layer gets the data. That holds for receives into host
 * memory too, since a sender cannot know. */
#ifndef AGATE_MPI_TRANSPORT_RECV_H
#define AGATE_MPI_TRANSPORT_RECV_H

#include "transport/match.h"
#include "transport/message.h"

enum recv_flag {
    RECV_IS_BLOCKING = 1 << 0,
    RECV_ON_CPU = 1 << 1, /* into host memory, by a thread that must call no driver */
    RECV_NOT_DIRECT = 1 << 2,
    RECV_IS_CHECKED = 1 << 3,    /* the library has accepted its arguments before */
    RECV_EXPECTS_RTS = 1 << 4,   /* it is for a message that a probe has matched */
    RECV_IS_PERSISTENT = 1 << 5, /* it stands for a round of a persistent request, or is queued */
};

struct recv {
    struct request base;
    struct message message;  /* as the library gets it */
    struct staging *staging; /* of a device buffer, unless that goes direct */
    unsigned flags;
    bool is_watched; /* it may get an RTS */
    bool may_be_pipelined;
    int member;               /* that it is from, or NO_MEMBER */
    uint64_t order;           /* grows with each staged one that is posted */
    struct buffer own_buffer; /* unless it is staged */
    struct match match;
    struct rndv_recv rndv;
};

/* Whether a receive from that rank may get an RTS. `comm` may be NULL. */
static inline bool recv_is_watched(const struct comm *comm, int source)
{
    return comm && comm->id != 0 && node.is_open &&
           (source == MPI_ANY_SOURCE || comm_sender(comm, source) != NO_MEMBER);
}

static inline bool message_is_watched(const struct message *message)
{
    return node.is_open && recv_is_watched(comm_find(message->comm), message->peer);
}

/* Readies a receive into `buffer`. It raises its failure, and pairs with recv_deinit() either way.
 * `comm` is NULL for a message that a probe has matched, unless that is an RTS. */
bool recv_init(struct recv *recv, struct call *call, const struct message *message,
               struct comm *comm, struct buffer *buffer, unsigned flags);
void recv_deinit(struct recv *recv);

/* The same on the heap, for request_destroy(). NULL on failure. */
struct recv *recv_create(struct call *call, const struct message *message, struct comm *comm,
                         struct buffer *buffer, unsigned flags);

/* Each gives it to the library, and returns that one's error. */
int recv_post(struct recv *recv);
int recv_post_matched(struct recv *recv, MPI_Message *message, int member, struct rts rts);

/* After the post of a nonblocking one: begins a long message from another node that has come
 * already, as the library would. */
void recv_answer_if_matched(struct recv *recv);

/* In their place, for one that the caller has had the library's blocking call complete. No other
 * thread may have been in the library meanwhile. */
void recv_set_received(struct recv *recv, int error, const MPI_Status *status);

/* NULL if the request is of another kind. */
struct recv *recv_of(const struct request *request);

/* Tells the report how much of a host buffer of `posted` bytes the library has filled. */
void recv_report_on_host(size_t posted, const MPI_Status *status);

#endif
