/* SPDX-License-Identifier: BSD-3-Clause */
/* Receives that a member may send to. The library matches them as always; when what it matched is
 * an empty message that stands for a device one, the layer gets the data. Those on host memory
 * too, since a sender cannot know. */
#ifndef AGATE_MPI_NODE_RECEIVE_H
#define AGATE_MPI_NODE_RECEIVE_H

#include "operation.h"

/* Describes a receive whose arguments have not been staged yet, and stages them. Returns NULL if
 * the call has failed. */
struct operation *receive_create(struct call *call, const struct half *half, struct peers *peers);

/* Gives it to the library. On failure it is destroyed. */
void receive_post(struct call *call, const struct half *half, struct operation *receive,
                  MPI_Request *request);

/* Notes where the data is to go. */
void receive_describe(struct operation *receive, struct original buffer, agate_device_t *device);

/* For a blocking receive that the library has just completed without error, and that no other
 * thread can have overtaken. */
void receive_conclude(struct call *call, agate_device_t *device);

/* Fetches the messages that have been matched, whichever requests the caller is waiting for. */
void receives_progress(void);

/* Whether a device message is on its way, which any posted receive may turn out to have matched. */
bool receives_have_device_messages(void);

/* Whether the library may report it. Call receives_progress() between polls. */
bool receive_is_ready(struct operation *receive);

/* MPI_Wait, or with `flag` MPI_Test, but for the status, which is still the library's. */
int receive_complete(struct operation *receive, int *flag, MPI_Status *status);

/* Copies the status that the library gave, but for its error field. */
void receive_recall_status(const struct operation *receive, MPI_Status *status);

/* Gives a status that the library has filled in the size of the real message. */
void receive_patch(const struct operation *receive, MPI_Status *status);

#endif
