/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's copies: out of the program's buffer, to wherever the receiver can have the data.
 * Only the pass of rndv_send.c calls these. */
#ifndef AGATE_MPI_TRANSPORT_RNDV_MOVE_H
#define AGATE_MPI_TRANSPORT_RNDV_MOVE_H

#include "base/report.h"
#include "core/progress.h"
#include "mem/copy.h"
#include "transport/protocol.h"

/* How far the sender will go to be done with its buffer while the receiver has not come. */
enum urge { URGE_WAIT, URGE_MOVE, URGE_SPILL };

/* The sending end of a device message. Once it is submitted it is the pass's, but for the atomic
 * fields and those of its owner. */
struct rndv_send {
    TAILQ_ENTRY(rndv_send) link;
    struct slot *slot;
    uint64_t slot_offset;
    struct account account;
    int peer;
    struct traits traits;
    enum protocol protocol; /* the last one that it took */
    bool is_in_place;       /* the data stays in the buffer unless the receiver is late */
    bool is_blocking;       /* its call waits for it, so a stream may wait for the fence */
    struct fence fence;

    /* The program's buffer, or once that is released the pool's block. The message begins at
     * `source_offset`, and the layout is borrowed. */
    struct region source;
    size_t source_offset;
    struct context context;
    struct exposure in_place, on_device, on_host;

    /* While the slot is in SLOT_MOVING. */
    enum { MOVE_NONE, MOVE_ATTACHING, MOVE_CROWDED, MOVE_READY, MOVE_COPYING } move;
    bool was_asked; /* by the receiver, which will take it in fragments */
    bool may_spill;
    bool is_announced; /* the slot has gone on to SLOT_FILLING */
    struct fragment fragment;
    char *target;
    struct attachment pushed_to;
    struct device_work work; /* of the first of a batch */
    bool is_first_of_batch;
    struct rndv_send *next_in_batch;
    uint64_t crowded_since; /* when it first found the pool taken by other messages */
    uint64_t refused_at;    /* when a spill first found no memory */

    _Atomic enum urge urge;
    atomic_bool is_released; /* the program's buffer is no longer needed */
    atomic_bool is_detached; /* the owner has let go */
    struct failure failure;

    /* The owner's. */
    bool is_hastened;
    uint64_t late_since, waiting_since;
};

/* For one whose slot was just taken into SLOT_MOVING, or that has yet to reach MOVE_READY: finds
 * where to copy to, or else hands the slot on at once. */
void rndv_move_plan(struct rndv_send *send, enum progress_caller caller);

/* Launches the copy of one in MOVE_READY, together with those after it in its list that can join.
 */
void rndv_move_launch(struct rndv_send *first);

/* For one in MOVE_COPYING: hands on the slots of its batch, if it is the first and they are over.
 */
void rndv_move_poll(struct rndv_send *first);

#endif
