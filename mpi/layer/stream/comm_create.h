/* SPDX-License-Identifier: BSD-3-Clause */
/* MPIX_Stream_comm_create. */
#ifndef AGATE_MPI_STREAM_COMM_CREATE_H
#define AGATE_MPI_STREAM_COMM_CREATE_H

#include "stream/stream.h"

/* Collective. `stream` is what `handle` stands for, if that is the layer's. */
void stream_comm_create(struct call *call, MPI_Comm parent, MPIX_Stream handle,
                        struct stream *stream, MPI_Comm *made);

#endif
