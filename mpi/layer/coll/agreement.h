/* SPDX-License-Identifier: BSD-3-Clause */
/* How all the ranks of a communicator that spans nodes agree: a bitwise or by dissemination, in
 * which round k sends to the rank 2^k ahead.
 *
 * A rank whose call is refused may skip an agreement that the others are in. So it sends each of
 * its successors a notice, which stands in for its message to any that has had fewer refusals.
 * Every rank then finds that they are out of step, and none agrees on that communicator again. */
#ifndef AGATE_MPI_COLL_AGREEMENT_H
#define AGATE_MPI_COLL_AGREEMENT_H

#include "../node/peers.h"

enum objection {
    OBJECTION_NO_MATCH = 1 << 0, /* a rank is not on the device, or has other arguments */
    OBJECTION_NO_ROOM = 1 << 1,
    OBJECTION_FAILED = 1 << 2,
    OBJECTION_OUT_OF_STEP = 1 << 3,
};

enum { MOST_ROUNDS = 31 };

/* A zeroed one is ready for use. */
struct agreement {
    uint64_t refusals;
    int rounds;                             /* 0 until the partners are known */
    int to[MOST_ROUNDS], from[MOST_ROUNDS]; /* in MPI_COMM_WORLD */
};

/* Replaces `objections` with those of all ranks, and adds OBJECTION_NO_MATCH unless they all gave
 * the same `signature`. Returns the library's error. */
int agreement_reach(struct agreement *agreement, const struct peers *peers, uint64_t signature,
                    unsigned *objections);

/* After a refused call. If it `is_last`, this rank takes part in no further agreement. */
void agreement_note_refusal(struct agreement *agreement, const struct peers *peers, bool is_last);

/* Gives the `value` of this rank to one other, and replaces it with that of a third. Every rank
 * must have reached the latest agreement without objection. */
int agreement_shift(const struct peers *peers, int to, int from, uint64_t *value);

#endif
