/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and frees streams, and all that belongs to them. */
#ifndef AGATE_MPI_STREAM_LIFETIME_H
#define AGATE_MPI_STREAM_LIFETIME_H

#include "stream/stream.h"

#include <agate/mpix.h>

/* These raise their failures. stream_create() takes over a wrapped stream even then. */
struct stream *stream_create(struct call *call, agate_stream_t *agate, bool is_wrapped);
struct stream *stream_find(struct call *call, MPIX_Stream handle);

/* Raises its failure. */
bool streams_start_proxy(struct call *call);

/* Returns the error that the program has yet to be told of. */
int stream_free(struct stream *stream);

/* For MPI_Comm_disconnect: sees the communicator's queued operations through and frees their
 * requests, which MPICH would wait for without end. */
void streams_drain(MPI_Comm comm);

/* Lets go of whatever is no longer in use, of any stream. Never waits for one. */
void streams_tidy(void);

/* Before the library's MPI_Finalize: sees the queued messages through, and ends the proxy. */
void streams_conclude(void);

/* After it, before and after the communicators go. */
void streams_release_all(void);
void streams_stop(void);

#endif
