/* SPDX-License-Identifier: BSD-3-Clause */
/* One collective on floats whose sum depends on the order, checked bit for bit against the order
 * that the manual gives. Any number of ranks may run it. */
#ifndef AGATE_TEST_TRIAL_H
#define AGATE_TEST_TRIAL_H

#include "behaviour.h"

enum collective {
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    BCAST,
    ALLGATHER,
    ALLTOALL,
    COLLECTIVES
};

enum placement { ON_DEVICE, ON_LAST_DEVICE, FROM_POOL, MANAGED, ON_HOST };

struct trial {
    enum collective collective;
    MPI_Comm comm;
    int count; /* of floats in a block */
    int root;
    unsigned seed;
    bool in_place;
    bool whole_numbers; /* so that any order of reduction gives the same */

    /* These may differ between the ranks. */
    enum placement input, output;
    bool strided_input, strided_output; /* reductions ignore these */
    bool wide;
};

/* Returns the collective's error, and sets `wrong` to the number of floats that are not as they
 * should be, gaps and the input included. Threads may call it. */
int trial_run(const struct trial *trial, size_t *wrong);

void assert_trial(const struct trial *trial);

#endif
