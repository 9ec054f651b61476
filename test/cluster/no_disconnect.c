/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded under MPICH 4.0, which over UCX's TCP often hangs in MPI_Finalize, without the layer
 * too: closing an endpoint waits for a peer that has stopped making progress. This leaves the
 * endpoints to be closed with their worker. */
#include <stddef.h>

void *ucp_disconnect_nb(void *endpoint);
void *ucp_disconnect_nb(void *endpoint)
{
    (void) endpoint;
    return NULL;
}
