/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the transfer behind a request. The user holds the library's own handle, so requests on
 * host memory cost nothing here, and mix freely with staged ones. */
#ifndef AGATE_MPI_REQUESTS_H
#define AGATE_MPI_REQUESTS_H

#include "transfer.h"

extern atomic_size_t requests_listed;

static inline bool requests_any(void)
{
    return atomic_load_explicit(&requests_listed, memory_order_relaxed) > 0;
}

/* Lists `transfer` under `request`, which then owns it. */
void requests_add(struct transfer *transfer, MPI_Request request);
void requests_remove(struct transfer *transfer);

/* NULL for a request that is not staged. */
struct transfer *requests_find(MPI_Request request);

/* For use before a call that may free the request. The library can give the handle to another
 * thread the moment it is freed, so a transfer that is not persistent is unlisted first; the
 * caller lists it again if it is still pending. */
struct transfer *requests_claim(MPI_Request request);

void requests_stop(void);

#endif
