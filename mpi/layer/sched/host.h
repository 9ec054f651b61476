/* SPDX-License-Identifier: BSD-3-Clause */
/* The host executor. It never blocks: it queues device steps on a stream of its own, and polls. */
#ifndef AGATE_MPI_SCHED_HOST_H
#define AGATE_MPI_SCHED_HOST_H

#include "sched/sched.h"

/* Runs as many steps as it can, and returns whether all are over. One thread at a time calls it. */
bool sched_poll(struct sched *sched);

/* Polls it, and all else, until it is over. */
void sched_wait(struct sched *sched);

#endif
