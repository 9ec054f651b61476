/* SPDX-License-Identifier: BSD-3-Clause */
/* MPIX_Wait_enqueue and MPIX_Waitall_enqueue. */
#ifndef AGATE_MPI_STREAM_WAIT_H
#define AGATE_MPI_STREAM_WAIT_H

#include "base/call.h"

/* Does nothing if any of the requests is unfit. */
void enqueue_waits(struct call *call, int count, MPI_Request *requests, MPI_Status *statuses);

#endif
