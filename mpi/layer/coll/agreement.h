/* SPDX-License-Identifier: BSD-3-Clause */
/* How all the ranks of a communicator that spans nodes agree: a bitwise or by dissemination, in
 * which round k sends to the rank 2^k ahead.
 *
 * A rank whose call is refused may skip an agreement that the others are in. So it sends each of
 * its successors a notice, which stands in for its message to any that has had fewer refusals.
 * Every rank then finds that they are out of step, and none agrees on that communicator again. */
#ifndef AGATE_MPI_COLL_AGREEMENT_H
#define AGATE_MPI_COLL_AGREEMENT_H

#include "coll/network.h"
#include "core/comm.h"

enum veto {
    VETO_NO_MATCH = 1 << 0, /* a rank is not on the device, or has other arguments */
    VETO_NO_ROOM = 1 << 1,
    VETO_FAILED = 1 << 2,
    VETO_OUT_OF_STEP = 1 << 3,
};

/* One control message out, and one in. A zeroed one is idle. */
struct control_exchange {
    struct control out, in;
    MPI_Request request;
    bool is_sending, has_received;
    int error; /* the library's, once it is over */
};

enum { MOST_ROUNDS = 31 };

/* A zeroed one is ready for use. */
struct agreement {
    uint64_t refusals;
    int rounds;                             /* 0 until the partners are known */
    int to[MOST_ROUNDS], from[MOST_ROUNDS]; /* in MPI_COMM_WORLD */
    int round;
    struct control_exchange exchange;
};

/* The second is repeated until it returns true. It then gives the vetoes of all ranks, with
 * VETO_NO_MATCH unless they all gave the same `signature`, or else the library's error. */
void agreement_begin(struct agreement *agreement, const struct comm *comm, uint64_t signature,
                     unsigned vetoes);
bool agreement_poll(struct agreement *agreement, unsigned *vetoes, int *error);

/* After a refused call. If it `is_last`, this rank takes part in no further agreement. */
void agreement_note_refusal(struct agreement *agreement, const struct comm *comm, bool is_last);

/* Gives the `value` of this rank to one other, and replaces it with that of a third. It is repeated
 * until it returns true. Every rank must have reached the latest agreement without a veto. */
bool agreement_shift(struct control_exchange *exchange, const struct comm *comm, int to, int from,
                     uint64_t *value);

#endif
