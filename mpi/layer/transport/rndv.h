/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two ends of a rendezvous have in common. Each end's messages are state machines, which a
 * progress hook advances in one pass, in a call of the program's or on the progress thread.
 *
 * A rendezvous is not a schedule, because either rank may take its next step, and because the
 * copies of many messages share one launch. */
#ifndef AGATE_MPI_TRANSPORT_RNDV_H
#define AGATE_MPI_TRANSPORT_RNDV_H

#include "core/progress.h"

#include <stdatomic.h>

/* Lets one thread at a time make a pass. No thread ever waits for it. */
struct pass {
    atomic_flag is_running;
    bool call_has_run, thread_is_polling;
};

/* Shows the others that this member is in MPI, so that they need not wake its progress thread. */
void rndv_heartbeat(void);

bool pass_begin(struct pass *pass);

/* The progress thread sees copies through, unless the program's calls have taken over. */
enum progress_need pass_end(struct pass *pass, enum progress_caller caller, bool has_copies);

/* For an end that has waited for `member` since `*since`, which starts as 0: wakes that member's
 * progress thread if it has made no pass for a while. Returns the nanoseconds waited. */
uint64_t rndv_wait_for(int member, uint64_t *since);

#endif
