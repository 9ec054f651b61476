/* SPDX-License-Identifier: BSD-3-Clause */
/* Persistent sends and receives. Each start makes an ordinary one, so it chooses its route anew,
 * and the request holds no memory in between. */
#ifndef AGATE_MPI_P2P_PERSISTENT_H
#define AGATE_MPI_P2P_PERSISTENT_H

#include "core/request.h"
#include "transport/message.h"

/* Whether the layer has to make that request itself. */
bool persistent_needs_layer(struct call *call, struct message *message, bool is_send);

/* One with no handle, or NULL with the error raised. */
struct request *persistent_create(struct call *call, const struct message *message, bool is_send);

#endif
