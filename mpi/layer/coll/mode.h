/* SPDX-License-Identifier: BSD-3-Clause */
/* How the ranks of a node agree on nonblocking and persistent collectives without waiting.
 *
 * Such a call cannot learn where the other ranks' buffers are, and the library needs its
 * collectives in order. So each kind of call on a communicator has a mode. At first the library
 * makes them. The first rank to bring a device buffer switches the mode for good, from the first
 * call that no rank has given to the library yet. From that call on, the layer makes them all. */
#ifndef AGATE_MPI_COLL_MODE_H
#define AGATE_MPI_COLL_MODE_H

#include "coll/node_comm.h"

/* Counts a call, and returns whether the layer makes it. The answer is the same on every rank. */
bool mode_count_call(struct node_comm *node_comm, enum coll_type type, bool is_persistent,
                     bool wants_device);

/* For a call that was refused, and has had no effect. */
void mode_forget_call(struct node_comm *node_comm);

/* Names the latest call, alike on every rank. */
uint64_t mode_call_number(const struct node_comm *node_comm);

#endif
