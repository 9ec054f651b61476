/* SPDX-License-Identifier: BSD-3-Clause */
/* Answers a signal by printing what this rank waits for; see mpi_pending_signal. */
#ifndef AGATE_MPI_REPORT_PENDING_H
#define AGATE_MPI_REPORT_PENDING_H

/* Before the library starts, and after. A handler that the library sets in between is still called.
 */
void pending_prepare(void);
void pending_start(void);
void pending_stop(void);

/* In a forked child, which has no thread to answer with. */
void pending_disown(void);

#endif
