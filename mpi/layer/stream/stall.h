/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the user of a stream that has waited for mpi_stream_stall_ms, since a deadlock on a stream
 * shows in no call. */
#ifndef AGATE_MPI_STREAM_STALL_H
#define AGATE_MPI_STREAM_STALL_H

#include "stream/queued.h"

/* For the proxy, at each look. `stall` is NULL unless the stream has been in one wait since the
 * last, and `*since` starts as 0. It prints once for each stream, and again when the user asks. */
void stall_note(struct stream *stream, const struct comm *comm, const char *call,
                const struct stall *stall, uint64_t *since);

#endif
