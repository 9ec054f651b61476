/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving end of device messages within a node: gets the data into the program's buffer.
 * Nothing here calls MPI. */
#ifndef AGATE_MPI_TRANSPORT_RNDV_RECV_H
#define AGATE_MPI_TRANSPORT_RNDV_RECV_H

#include "base/report.h"
#include "core/progress.h"
#include "core/request.h"
#include "mem/copy.h"
#include "transport/slot.h"

/* Takes the data in the CPU's place, for a receive that `is_on_cpu`. */
struct rndv_copier {
    bool may_claim; /* a buffer of the sender's, which then has to wait for the copy */
    bool may_copy;  /* from a bounce buffer */

    /* Each is called again until it is through. The first is for device memory. */
    enum attach_result (*attach)(struct rndv_copier *copier, const struct slot *slot, int sender,
                                 char **memory);
    bool (*copy)(struct rndv_copier *copier, char *from, bool is_on_host, struct range range);
};

struct rndv_recv {
    /* The owner's to fill in, before rndv_recv_start(). */
    const struct buffer *buffer;
    struct fence *fence; /* may be NULL */
    bool is_on_cpu;      /* its owner polls it with rndv_recv_poll(), and must call no driver */
    struct rndv_copier *copier; /* may be NULL */
    struct failure failure;     /* if it is set at the start, the message is dropped */

    size_t size; /* how much of the message fits the buffer */
    bool is_truncated;
    atomic_bool is_done; /* publishes all of the above */
    atomic_bool is_sent; /* the sender may have completed */

    TAILQ_ENTRY(rndv_recv) link;
    struct account account;
    int sender;
    struct slot *slot;
    size_t offset; /* in the buffer */
    size_t received;
    enum protocol protocol;
    enum { FETCH_NONE, FETCH_WAITING, FETCH_ATTACHING, FETCH_READY, FETCH_COPYING } fetch;
    bool has_begun, takes_turns, shares_gpu, has_asked, is_first_of_batch;
    enum { EARLY_UNTRIED, EARLY_UNDER_WAY, EARLY_TRIED } early; /* a copy in SLOT_FILLING */
    int rivals;
    uint64_t waiting_since;
    struct exposure target; /* the buffer, while the sender may write to it */
    struct attachment source;
    struct device_work work;
    struct rndv_recv *next_in_batch;
};

/* With the engine's lock held. `expects_more` says that other receives are posted. */
void rndv_recv_start(struct rndv_recv *recv, int sender, struct slot *slot, bool expects_more);

/* For its owner. */
enum request_progress rndv_recv_poll(struct rndv_recv *recv);

/* Once it is done: passes on its failure, a truncation included, and returns the bytes received. */
size_t rndv_recv_conclude(struct rndv_recv *recv, struct failure *failure);

/* Whether any is under way. */
bool rndv_recvs_any(void);

progress_hook rndv_recvs_progress;

/* Once the progress thread has stopped: gives up those that the program has left unfinished. */
void rndv_recvs_stop(void);

#endif
