/* SPDX-License-Identifier: BSD-3-Clause */
/* Strided copies without a kernel, made by walking the runs of both sides. */
#ifndef OPAL_DATATYPE_WALK_H
#define OPAL_DATATYPE_WALK_H

#include "accelerator/stream.h"
#include "datatype/side.h"

/* Copies bytes [begin, end) of the packed form. */
struct transfer {
    struct side dst, src;
    uint64_t begin, end;
};

/* Both sides are on the host, and nothing queued uses them. */
void walk_on_host(const struct transfer *transfer);

/* One copy for each run, so it takes any memory. Without a stream, blocking. */
agate_status_t walk_by_copies(const struct transfer *transfer, agate_stream_t *stream);

/* Both sides are reachable from the stream, and one is contiguous. */
agate_status_t walk_by_2d_copies(const struct transfer *transfer, agate_stream_t *stream);

#endif
