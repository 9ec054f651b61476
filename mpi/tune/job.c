/* SPDX-License-Identifier: BSD-3-Clause */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct job job;

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "agate-tune: %s\n", message);
}

void job_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (job.rank == 0) {
        complain(format, arguments);
    }
    va_end(arguments);
    MPI_Finalize();
    exit(2);
}

void job_abort(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void job_check(agate_status_t status)
{
    if (status != AGATE_SUCCESS) {
        job_abort("rank %d: %s", job.rank, agate_error_detail());
    }
}

bool job_all(bool holds)
{
    int everywhere = holds;
    MPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return everywhere;
}

static void require_one_node(void)
{
    MPI_Comm node;
    int local_size;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &local_size);
    MPI_Comm_free(&node);
    if (job.size < 2 || local_size != job.size) {
        job_refuse("it needs 2 or more ranks, all on one node, from the launcher of the MPI that "
                   "it was built for: mpirun -n 2 agate-run agate-tune");
    }
}

static void require_layer(void)
{
    agate_param_info_t route = AGATE_SIZED(agate_param_info_t);
    if (!job_all(agate_param_find("mpi_node_route", &route) == AGATE_SUCCESS &&
                 route.number == 0)) {
        job_refuse("every rank must run under agate-run, with mpi_node_route left at auto");
    }
}

static void require_devices(void)
{
    if (!job_all(agate_device_for_local_rank(job.rank, job.size, &job.device) == AGATE_SUCCESS)) {
        job_refuse("a rank has no device; agate-info says why");
    }
}

static void count_sharers(void)
{
    uint8_t(*uuids)[AGATE_UUID_SIZE] = calloc(job.size, sizeof *uuids);
    if (!uuids) {
        job_abort("out of memory");
    }
    MPI_Allgather(job.info.uuid, sizeof *uuids, MPI_BYTE, uuids, sizeof *uuids, MPI_BYTE,
                  MPI_COMM_WORLD);
    for (int rank = 0; rank < job.size; rank++) {
        job.sharers += memcmp(uuids[rank], job.info.uuid, sizeof *uuids) == 0;
    }
    free(uuids);
}

void job_start(void)
{
    static const char *const hints[ROUTES] = {"auto", "peer", "pool", "ring", "off"};
    job_check(agate_init());
    require_one_node();
    require_layer();
    require_devices();
    job.info = AGATE_SIZED(agate_device_info_t);
    job_check(agate_device_get_info(job.device, &job.info));
    count_sharers();
    for (enum route route = 0; route < ROUTES; route++) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "agate_node_route", hints[route]);
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &job.comms[route]);
        MPI_Info_free(&info);
    }
}

void job_stop(void)
{
    for (enum route route = 0; route < ROUTES; route++) {
        MPI_Comm_free(&job.comms[route]);
    }
    agate_finalize();
}

bool job_is_sliced(void)
{
    return job.sharers > 1 && job.info.time_sliced;
}

const char *job_description(void)
{
    static char text[256];
    snprintf(text, sizeof text, "%d ranks on %s, %d to a device%s", job.size, job.info.name,
             job.sharers, job_is_sliced() ? ", time-sliced" : "");
    return text;
}
