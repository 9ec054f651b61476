/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective on a stream. Those of one communicator run one after the other, on the device if it
 * has a group there, and otherwise through the library, on the proxy. */
#ifndef AGATE_MPI_STREAM_COLLECTIVE_H
#define AGATE_MPI_STREAM_COLLECTIVE_H

#include "coll/args.h"
#include "stream/submission.h"

/* `args` are those of the nonblocking form. It raises its failure. */
void collective_enqueue(struct call *call, const struct submission *submission,
                        const struct coll_args *args);

#endif
