/* SPDX-License-Identifier: BSD-3-Clause */
/* Stages the buffers of file reads and writes. */
#ifndef AGATE_MPI_IO_ACCESS_H
#define AGATE_MPI_IO_ACCESS_H

#include "transport/stage.h"

void io_stage_read(struct call *call, const struct operand *operand);
void io_stage_write(struct call *call, const struct operand *operand);

/* MPICH advances nonblocking file access only in a call that is given its request, and the layer
 * shows it none while it waits for its own. So there such a request is the layer's, staged or not.
 */
void io_note_request(struct call *call);

/* The end of a split collective, which `end` makes in the library. Returns the call's error. */
int io_end_split(struct call *call, int (*end)(MPI_File, void *, MPI_Status *), void *buffer,
                 MPI_Status *status);

#endif
