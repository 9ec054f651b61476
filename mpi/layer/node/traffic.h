/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's point-to-point messages as a whole. */
#ifndef AGATE_MPI_NODE_TRAFFIC_H
#define AGATE_MPI_NODE_TRAFFIC_H

#include <stdbool.h>

/* Answers receivers, and fetches what has been matched. May wait for copies. */
void traffic_progress(void);

bool traffic_start(void);

/* Closes the route, while the library still works. The outbox stays, and the courier serves it. */
void traffic_conclude(void);

/* After the library's MPI_Finalize: closes the outbox, once no member can need it. */
void traffic_serve_to_the_end(void);

void traffic_stop(void);

#endif
