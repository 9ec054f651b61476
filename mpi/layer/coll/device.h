/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and runs the schedule of a collective on the device, which begins with the ranks'
 * agreement. */
#ifndef AGATE_MPI_COLL_DEVICE_H
#define AGATE_MPI_COLL_DEVICE_H

#include "coll/node_comm.h"

/* `pattern` is located, or is NULL on a rank whose buffers are all in host memory. Returns whether
 * the call is over on all the ranks; if it is not, this may give a better reason in `fallback`. */
bool coll_try_on_device(struct call *call, struct node_comm *node_comm, struct pattern *pattern,
                        enum route *fallback);

#endif
