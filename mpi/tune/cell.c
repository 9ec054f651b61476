/* SPDX-License-Identifier: BSD-3-Clause */
#include "cell.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

/* The default route maps an allocation only once it has been used a few times. */
enum { ROUNDS = 5, WARM_UP_LAPS = 6 };

struct buffers {
    char *out, *in;
};

/* The default route has its own, since it would use a mapping that another had made. Those of the
 * cell before are freed late, so that a new allocation does not get an address that is still
 * mapped. */
static struct buffers current[2], previous[2];
static MPI_Request *requests;

int cell_messages(const struct cell *cell)
{
    return cell->pattern == HALO ? 2 : cell->pattern == ALL_PAIRS ? job.size - 1 : 1;
}

static char *allocate(enum allocator allocator, size_t size)
{
    agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
    options.kind = allocator == MANAGED ? AGATE_MEMORY_MANAGED : AGATE_MEMORY_DEVICE;
    options.flags = allocator == VMM ? AGATE_ALLOC_DURABLE : 0;
    void *memory;
    if (allocator != POOL) {
        job_check(agate_mem_alloc_with(job.device, size, &options, &memory));
        return memory;
    }
    agate_stream_t *stream;
    job_check(agate_stream_create(job.device, &stream));
    job_check(agate_mem_alloc_async(size, NULL, stream, &memory));
    job_check(agate_stream_destroy(stream));
    return memory;
}

static void free_previous(void)
{
    for (int i = 0; i < 2; i++) {
        job_check(agate_mem_free(previous[i].out));
        job_check(agate_mem_free(previous[i].in));
        previous[i] = current[i];
        current[i] = (struct buffers){0};
    }
}

static void renew_buffers(const struct cell *cell)
{
    for (int i = 0; i < 2; i++) {
        current[i].out = allocate(cell->allocator, cell->size);
        current[i].in = allocate(cell->allocator, cell->size * cell_messages(cell));
        job_check(agate_fill(current[i].out, (uint8_t) (job.rank + 1), cell->size));
    }
    if (!requests && !(requests = calloc(2 * (size_t) job.size, sizeof(MPI_Request)))) {
        job_abort("out of memory");
    }
}

/* How many ranks ahead a rank's message goes. */
static int distance_of(const struct cell *cell, int message)
{
    return cell->pattern == HALO && message == 1 ? job.size - 1 : message + 1;
}

static int source_of(const struct cell *cell, int message)
{
    int partner = (job.rank ^ 1) < job.size ? job.rank ^ 1 : MPI_PROC_NULL;
    return cell->pattern == PING_PONG
               ? partner
               : (job.rank + job.size - distance_of(cell, message)) % job.size;
}

static void run_lap(const struct cell *cell, enum route route)
{
    const struct buffers *buffers = &current[route != ROUTE_DEFAULT];
    MPI_Comm comm = job.comms[route];
    int size = (int) cell->size, count = cell_messages(cell);
    if (cell->pattern == ALLREDUCE) {
        MPI_Allreduce(buffers->out, buffers->in, size / (int) sizeof(unsigned), MPI_UNSIGNED,
                      MPI_MAX, comm);
        return;
    }
    for (int turn = 0; cell->pattern == PING_PONG && turn < 2; turn++) {
        if (turn == job.rank % 2) {
            MPI_Send(buffers->out, size, MPI_BYTE, source_of(cell, 0), 0, comm);
        } else {
            MPI_Recv(buffers->in, size, MPI_BYTE, source_of(cell, 0), 0, comm, MPI_STATUS_IGNORE);
        }
    }
    if (cell->pattern != PING_PONG) {
        for (int i = 0; i < count; i++) {
            MPI_Irecv(buffers->in + i * cell->size, size, MPI_BYTE, source_of(cell, i), i, comm,
                      &requests[i]);
        }
        for (int i = 0; i < count; i++) {
            MPI_Isend(buffers->out, size, MPI_BYTE, (job.rank + distance_of(cell, i)) % job.size, i,
                      comm, &requests[count + i]);
        }
        /* Not the constant itself, which GCC takes for an array of no size. */
        MPI_Status *volatile ignored = MPI_STATUSES_IGNORE;
        MPI_Waitall(2 * count, requests, ignored);
    }
}

/* The seconds that a lap takes the slowest rank. */
static double time_laps(const struct cell *cell, enum route route, int laps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int lap = 0; lap < laps; lap++) {
        run_lap(cell, route);
    }
    double seconds = (MPI_Wtime() - start) / laps;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/* Each check waits for a turn on a time-sliced GPU, so only the end of the last message is seen. */
static void check_data(const struct cell *cell, enum route route)
{
    int last = cell_messages(cell) - 1, source = source_of(cell, last);
    char *end = current[route != ROUTE_DEFAULT].in + (last + 1) * cell->size - 1;
    uint8_t byte,
        expected = (uint8_t) (cell->pattern == ALLREDUCE ? MIN(job.size, UINT8_MAX) : source + 1);
    job_check(agate_fill(end, (uint8_t) ~expected, 1));
    time_laps(cell, route, 1);
    job_check(agate_copy(&byte, end, 1));
    if (byte != expected && (source != MPI_PROC_NULL || cell->pattern == ALLREDUCE)) {
        job_abort("rank %d received wrong data", job.rank);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *) a > *(const double *) b) -
           (*(const double *) a < *(const double *) b);
}

/* The seconds of one lap on a route that is ready to be timed. */
static double warm_up(const struct cell *cell, enum route route, double share)
{
    check_data(cell, route);
    double lap = time_laps(cell, route, 1);
    if (route != ROUTE_DEFAULT && lap * WARM_UP_LAPS >= share) {
        return lap;
    }
    time_laps(cell, route, WARM_UP_LAPS);
    return time_laps(cell, route, 1);
}

/* The routes take turns, so that a drift in the machine's speed touches all alike. Each round is
 * sized by the one before, so that a route which slows down still keeps to its share. */
void cell_run(struct cell *cell, unsigned routes, double seconds, long most_laps)
{
    double times[ROUTES][ROUNDS] = {0}, lap[ROUTES] = {0}, spent[ROUTES] = {0};
    double share = seconds / __builtin_popcount(routes);
    int rounds[ROUTES] = {0};
    renew_buffers(cell);
    for (enum route route = 0; route < ROUTES; route++) {
        lap[route] = routes & 1U << route ? warm_up(cell, route, share) : 0;
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (enum route route = 0; route < ROUTES; route++) {
            if (routes & 1U << route && (round == 0 || spent[route] + lap[route] <= share)) {
                int laps = (int) MAX(
                    1, MIN((double) MIN(most_laps, INT_MAX), share / (ROUNDS + 1) / lap[route]));
                lap[route] = times[route][rounds[route]++] = time_laps(cell, route, laps);
                spent[route] += laps * lap[route];
            }
        }
    }
    for (enum route route = 0; route < ROUTES; route++) {
        qsort(times[route], rounds[route], sizeof(double), by_value);
        cell->microseconds[route] =
            times[route][rounds[route] / 2] * 1e6 / (cell->pattern == PING_PONG ? 2 : 1);
    }
    free_previous();
}

double cell_best(const struct cell *cell)
{
    double best = cell->microseconds[ROUTE_DEFAULT];
    for (enum route route = 0; route < ROUTES; route++) {
        best = cell->microseconds[route] > 0 ? MIN(best, cell->microseconds[route]) : best;
    }
    return best;
}

void cells_stop(void)
{
    free_previous();
    free(requests);
}
