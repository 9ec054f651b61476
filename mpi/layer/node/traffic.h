/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's point-to-point messages as a whole. */
#ifndef AGATE_MPI_NODE_TRAFFIC_H
#define AGATE_MPI_NODE_TRAFFIC_H

#include <stdbool.h>

/* Answers receivers, and fetches what has been matched. May wait for copies. */
void traffic_progress(void);

bool traffic_start(void);

/* Waits until every member has reached finalize, since until then any of them may need this one's
 * outbox, and closes the route. The library still works. */
void traffic_conclude(void);

void traffic_stop(void);

#endif
