/* SPDX-License-Identifier: BSD-3-Clause */
/* What makes a communicator a stream's. */
#ifndef AGATE_MPI_STREAM_STREAM_COMM_H
#define AGATE_MPI_STREAM_STREAM_COMM_H

#include "core/comm.h"
#include "stream/stream.h"

#include <agate/mpix.h>

struct stream_comm {
    struct comm_part part;
    MPIX_Stream handle;
    struct stream *stream; /* NULL unless the handle is the layer's */

    /* Private copies with no id, whose errors return. The first bears the program's tags, and so
     * nothing else. */
    MPI_Comm offers, inner;
    atomic_uint pairs;       /* how many sends were offered */
    atomic_int queued_count; /* each may have a request of the library's until it is reaped */
};

/* NULL for any other communicator, and for NULL. */
static inline struct stream_comm *stream_comm_of(const struct comm *comm)
{
    return comm ? (struct stream_comm *) comm->parts[PART_STREAM] : NULL;
}

/* Collective. `stream` is what `handle` stands for, if that is the layer's. */
void stream_comm_create(struct call *call, MPI_Comm parent, MPIX_Stream handle,
                        struct stream *stream, MPI_Comm *made);

/* Raises on the communicator an error that a private copy has returned. */
int stream_comm_raise(const struct comm *comm, const char *call, int error);

#endif
