/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds what is behind the requests that the stream calls take. That of a queued send or receive
 * is a generalized request, so the ordinary completion calls work on it too. */
#ifndef AGATE_MPI_STREAM_HANDLES_H
#define AGATE_MPI_STREAM_HANDLES_H

#include "../call.h"
#include "../completion.h"

/* Part of one of the two. */
struct handle {
    MPI_Request request;
    struct errand *errand;
    struct persistent *persistent;
};

/* Returns false if memory ran out. */
bool handle_add(struct handle *handle);
void handle_remove(struct handle *handle);
struct handle *handle_find(MPI_Request request);

/* Gives an errand that is yet to be posted its request. Raises its failure. */
bool handle_create(struct call *call, struct errand *errand);

/* Takes back the request of one that could not be posted. */
void handle_withdraw(struct errand *errand);

/* For MPI_Request_free. Returns true, with any error raised, if that is all there is to do. */
bool handle_free(MPI_Request *request, int *error);

/* Whether an ordinary completion call must go through handles_complete(). */
bool handles_may_be_among(const struct completion *completion);

/* gate_complete(), and for the queued messages that it completes, their data and their errors. */
int handles_complete(const struct completion *completion);

/* Lets go of the requests that the user has left. */
void handles_conclude(void);

#endif
