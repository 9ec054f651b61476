/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests given to one call that reports completions. The wrapper opens a batch, calls the
 * library with the batch's `statuses`, says which requests that call reported, and closes it. */
#ifndef AGATE_MPI_BATCH_H
#define AGATE_MPI_BATCH_H

#include "library.h"

#include <stdbool.h>

enum { BATCH_INLINE = 16 };

enum {
    BATCH_ONE_STATUS = 1 << 0, /* the call takes one status, not an array */
    BATCH_PEEKS = 1 << 1,      /* it leaves the requests as they are */
    BATCH_WAITS = 1 << 2       /* it blocks until every request is complete */
};

struct batch {
    const char *call;
    unsigned flags;
    int count;
    const MPI_Request *requests;
    MPI_Status *statuses;        /* the user's, or the batch's own if it needs ignored ones */
    struct transfer **transfers; /* one for each request; NULL if none is staged */
    int error;                   /* the layer's own, raised already */

    void *heap;
    struct transfer *inline_transfers[BATCH_INLINE];
    MPI_Status inline_statuses[BATCH_INLINE];
};

/* Returns false, with `error` set, if the library must not be called. */
bool batch_open(struct batch *batch, const char *call, unsigned flags, int count,
                const MPI_Request *requests, MPI_Status *statuses);

/* Each takes the library's return value and the call's outputs (NULL for one it does not have),
 * delivers the data, closes the batch, and returns what the call should. */
int batch_close_all(struct batch *batch, int error, const int *flag);
int batch_close_any(struct batch *batch, int error, const int *index, const int *flag);
int batch_close_some(struct batch *batch, int error, const int *count, const int *indices);

#endif
