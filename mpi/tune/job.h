/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks that take part, and their devices. */
#ifndef AGATE_TUNE_JOB_H
#define AGATE_TUNE_JOB_H

#include <agate/agate.h>
#include <mpi.h>

enum route { ROUTE_DEFAULT, ROUTE_PEER, ROUTE_POOL, ROUTE_RING, ROUTE_STAGED, ROUTES };

extern struct job {
    int rank, size;
    agate_device_t *device;
    agate_device_info_t info;
    int sharers; /* the ranks on this one's device */
    MPI_Comm comms[ROUTES];
} job;

/* After MPI_Init. */
void job_start(void);
void job_stop(void);

/* Collective. Whether that holds on every rank. */
bool job_all(bool holds);

/* Whether the ranks take turns on a device. */
bool job_is_sliced(void);

/* "8 ranks on NVIDIA H200, 8 to a device, time-sliced" */
const char *job_description(void);

/* The first is for what every rank finds alike, and prints it once. */
__attribute__((format(printf, 1, 2))) _Noreturn void job_refuse(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void job_abort(const char *format, ...);

/* Aborts on a failure. */
void job_check(agate_status_t status);

#endif
