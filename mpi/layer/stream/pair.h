/* SPDX-License-Identifier: BSD-3-Clause */
/* What a repeating message does as one end of a pair, beside sending or receiving. */
#ifndef AGATE_MPI_STREAM_PAIR_H
#define AGATE_MPI_STREAM_PAIR_H

#include "stream/message.h"

/* Gives it a pairing, which is yet to be prepared. Raises its failure. */
bool pair_add(struct call *call, struct queued_message *message);

/* For a persistent one, once its pairing is no longer pending. */
void pair_settle(struct queued_message *message);

/* The rest is the proxy's. */

/* For one between its rounds. Returns true if there is no message for the proxy to carry now, and
 * then says what the operation needs. */
bool pair_step(struct queued_message *message, enum step_result *result);

/* Whether it waits for a round that its peer will never run. It has then failed. This and the next
 * also take a message that is no end of a pair. */
bool pair_is_starved(struct queued_message *message);

/* For one that will run no more rounds: is called until it has made the operation over. */
enum step_result pair_conclude(struct queued_message *message);

#endif
