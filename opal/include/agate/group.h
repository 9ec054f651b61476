/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives among the streams of several processes, with no CPU in the path. Include
 * <agate/agate.h>.
 *
 * Each party has one buffer of device memory that the others have mapped, and all data goes through
 * those. The counts of the protocol are on the device too, so a collective may be captured into a
 * graph. All parties must run the same collectives in the same order, and one at a time: see
 * agate_sequence_t. Queueing one never waits, allocates or loads a kernel. */
#ifndef AGATE_GROUP_H
#define AGATE_GROUP_H

#include <agate/base.h>
#include <agate/reduce.h>

enum { AGATE_GROUP_MAX_PARTIES = 16, AGATE_GROUP_MAX_FLAGGED_SIZE = 64 << 10 };

typedef struct agate_group agate_group_t;

/* The library's own. Each party has one in pinned memory that they all share. */
typedef struct agate_group_control {
    uint32_t abort;
    uint32_t mismatch;     /* 1 + the party whose collective differs from this one's */
    uint32_t has_given_up; /* a kernel has ended early */
    uint32_t waiting;      /* 1 + the party that the stream waits for */
    /* A stream parks on these. They have a byte for each slot of the FIFO from, and to, a party. */
    uint32_t filled[AGATE_GROUP_MAX_PARTIES], vacant[AGATE_GROUP_MAX_PARTIES];
} agate_group_control_t;

/* All but `own` and the addresses must be the same for every party. */
typedef struct agate_group_options {
    size_t struct_size;
    size_t parties, own;
    void *const *buffers; /* 256-byte aligned; these and the controls must start as zero */
    agate_group_control_t *const *controls;
    size_t buffer_size;
    size_t lanes;        /* the blocks of threads of a launch, which must all fit on the device */
    size_t flagged_size; /* reductions up to here are as in <agate/flagged_reduce.h> */
    bool parks;          /* streams park between short kernels, as a time-sliced device needs */
} agate_group_options_t;

/* For any stream in the context of this one. Answers AGATE_ERR_UNSUPPORTED if that lacks kernels or
 * AGATE_CAP_STREAM_VALUES, or does not reach the memory. The memory must outlast the queued work of
 * every party. Pairs with agate_group_destroy(), which does not wait, and ignores NULL. */
AGATE_API agate_status_t agate_group_create(agate_stream_t *stream,
                                            const agate_group_options_t *options,
                                            agate_group_t **group);
AGATE_API agate_status_t agate_group_destroy(agate_group_t *group);

typedef struct agate_group_block {
    void *memory; /* the block's byte `offset` of the collective; a kernel must reach it */
    size_t size;  /* of the whole block, which both ends must agree on */
} agate_group_block_t;

typedef struct agate_group_collective {
    size_t struct_size;
    uint32_t signature; /* parties whose signatures differ have a mismatch */

    /* By party. The two masks say which are meant, and an empty block still synchronises. With its
     * own bit in `to`, a party copies its own block of `sends` to that of `receives`. */
    agate_group_block_t sends[AGATE_GROUP_MAX_PARTIES], receives[AGATE_GROUP_MAX_PARTIES];
    uint32_t to, from;

    /* The party's own block of `receives` gets the reduction of what the first so many parties send
     * it, and these are not in `from`. Its own operand is its own block of `sends`, which is not in
     * `to`. The order and the arithmetic are agate_reduce_many()'s, with no long double. */
    size_t operands;
    agate_type_t type;
    agate_op_t op;
    bool forwards; /* the result is then sent on to all the others, who list it in `from` */

    /* Every party has one operand of this size, and the same one for all that it sends to; or 0. */
    size_t vector_size;

    /* This call moves only these bytes of each block. All of them must be moved, in order. Both are
     * multiples of agate_group_window_size(), unless `size` is 0, which stands for all the rest. */
    size_t offset, size;
} agate_group_collective_t;

/* A block that is received may be the very one that is sent to the same party, or that is reduced.
 * No other blocks may overlap one that is written. After a failure, abort the group. */
AGATE_API agate_status_t agate_group_collective_async(agate_group_t *group,
                                                      const agate_group_collective_t *collective,
                                                      agate_stream_t *stream);

AGATE_API agate_status_t agate_group_window_size(const agate_group_t *group, size_t *size);

typedef struct agate_group_state {
    size_t struct_size;
    int mismatch;   /* a party that runs another collective, or -1; this one waits until aborted */
    int stalled_on; /* the party that one wait has been for since the last call, or -1 */
    bool has_given_up; /* since the last call, a collective has been ended by the abort */
} agate_group_state_t;

/* These two call no driver. The second ends this party's waits, now and from now on; what such a
 * collective writes is undefined. */
AGATE_API agate_status_t agate_group_poll(agate_group_t *group, agate_group_state_t *state);
AGATE_API agate_status_t agate_group_abort(agate_group_t *group);

#endif
