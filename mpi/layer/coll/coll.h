/* SPDX-License-Identifier: BSD-3-Clause */
/* The collectives in their three modes. Each returns the call's error. docs/node-collectives.md
 * says which stay on the device. */
#ifndef AGATE_MPI_COLL_COLL_H
#define AGATE_MPI_COLL_COLL_H

#include "base/call.h"
#include "coll/args.h"

int coll_blocking(struct call *call, struct coll_args *args);
int coll_async(struct call *call, struct coll_args *args, MPI_Request *handle);

#endif
