/* SPDX-License-Identifier: BSD-3-Clause */
/* Gathers the figures of a job at its end, and writes the forms that were asked for. */
#ifndef AGATE_MPI_REPORT_JOB_H
#define AGATE_MPI_REPORT_JOB_H

#include "base/failure.h"

/* When the layer starts. */
void job_report_start(void);

/* In MPI_Init, once the ranks have met. A file that cannot be written is a failure now, and not
 * after the job's time has been spent. */
void job_report_agree(struct failure *failure);

/* In MPI_Finalize, after the program's last callback. It is collective if every rank is known to
 * report. */
void job_report_gather(void);

/* When the layer stops: a rank that has not been part of a gather reports by itself. */
void job_report_stop(void);

#endif
