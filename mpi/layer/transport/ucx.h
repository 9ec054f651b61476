/* SPDX-License-Identifier: BSD-3-Clause */
/* The UCX under the MPI library, which is built and configured apart from that library, and may
 * lack the GPU support that the library claims. */
#ifndef AGATE_MPI_TRANSPORT_UCX_H
#define AGATE_MPI_TRANSPORT_UCX_H

#include "mem/vendor.h"

bool ucx_is_loaded(void);

/* Whether the transports that UCX selects in this environment take the vendor's device
 * memory. With a `prefix`, UCX_<prefix>_TLS and its like count too. Opens and closes a UCX
 * context, so it is slow. */
bool ucx_takes(enum vendor vendor, const char *prefix);

/* UCX must be loaded. */
bool ucx_is_at_least(unsigned major, unsigned minor);

#endif
