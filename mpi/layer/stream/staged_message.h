/* SPDX-License-Identifier: BSD-3-Clause */
/* A queued message that no endpoint can take: the device has no kernels, or they do not reach the
 * buffer, or no memory can be pinned. */
#ifndef AGATE_MPI_STREAM_STAGED_MESSAGE_H
#define AGATE_MPI_STREAM_STAGED_MESSAGE_H

#include "stream/staged.h"
#include "transport/message.h"

/* Starts it. NULL, with the error raised, on failure. For a matched pair, `paired` is the status of
 * its receive, and otherwise NULL. */
struct staged *staged_message_start(struct call *call, const struct submission *submission,
                                    const struct message *given, bool is_send,
                                    const MPI_Status *paired);

#endif
