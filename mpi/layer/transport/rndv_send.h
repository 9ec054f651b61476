/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending end of device messages within a node. Nothing here calls MPI. */
#ifndef AGATE_MPI_TRANSPORT_RNDV_SEND_H
#define AGATE_MPI_TRANSPORT_RNDV_SEND_H

#include "transport/rndv_move.h"

enum rndv_flag {
    RNDV_BLOCKING = 1 << 0, /* the caller is about to wait for just this one */
    RNDV_EAGER = 1 << 1,    /* the data is moved out at once, and not left for the receiver */
    RNDV_REQUIRED = 1 << 2, /* it cannot be staged, so the limits do not hold */
};

/* Readies a slot for a range of a buffer, which must last until the send is released. Takes `fence`
 * over. Returns NULL, with the reason in the report, if the message must be staged. */
struct rndv_send *rndv_send_create(const struct buffer *buffer, struct range range, int member,
                                   enum node_route route, unsigned flags, struct fence *fence);

/* For a sender that must call no driver, and so moves the data and the slot on by itself. It may
 * still submit the send, once it has filled in its `source`. NULL if there is no slot to be had. */
struct rndv_send *rndv_send_create_bare(size_t size, int member, struct gpu gpu);

/* On what terms rndv_send_create() would expose a buffer to a member. For a send that
 * `is_repeated`, a new mapping is worth as much as for a buffer that has been sent before. */
enum admission rndv_send_admission(const struct buffer *buffer, int member, enum node_route route,
                                   bool is_repeated);

/* Hands it to the progress hook, before its RTS header is written or in one step with that. */
void rndv_send_submit(struct rndv_send *send);

/* For one that is waited for or buffered: starts its copy, or else asks about its fence. */
void rndv_send_start(struct rndv_send *send);

/* Whether that is best done once the RTS is on its way, since the receiver can start meanwhile. */
bool rndv_send_starts_after_rts(const struct rndv_send *send);

/* For one that was never submitted. NULL is ignored. */
void rndv_send_withdraw(struct rndv_send *send);

/* Whether the program may have its buffer back; `failure` is then final. If the receiver `is_late`,
 * which is to say that nothing else holds the send up, this in time moves the data out. */
bool rndv_send_poll(struct rndv_send *send, bool is_late);

/* Has the data moved out as soon as it can be read, unless the receiver gets there first. */
void rndv_send_urge(struct rndv_send *send);

/* The owner lets go. The rest goes when the receiver is done. */
void rndv_send_detach(struct rndv_send *send);

progress_hook rndv_sends_progress;

/* Waits until no member can need this one's data any more. */
void rndv_sends_drain(void);

/* Once the progress thread has stopped. The slots go only with the segment. */
void rndv_sends_stop(bool slots_too);

#endif
