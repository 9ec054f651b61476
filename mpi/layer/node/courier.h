/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread that answers receivers while the program is outside the layer, so that no receive
 * depends on what its sender does next. It sleeps until one of them tires of waiting, and never
 * calls MPI. */
#ifndef AGATE_MPI_NODE_COURIER_H
#define AGATE_MPI_NODE_COURIER_H

#include <stdbool.h>

bool courier_start(void);
void courier_stop(void);

/* Wakes a member's, whose doorbell has been rung. */
void courier_wake(int member);

#endif
