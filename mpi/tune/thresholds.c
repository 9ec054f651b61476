/* SPDX-License-Identifier: BSD-3-Clause */
#include "thresholds.h"

#include <sys/param.h>

/* A mapping holds memory, so it must be this much faster to count as a gain. */
static const double price_of_mapping = 1.1;

struct question {
    const struct cell *cells;
    int count;
    bool is_collective;
    bool is_about_peer; /* rather than about the ring */
};

static size_t burst_of(const struct cell *cell)
{
    return cell->size * cell_messages(cell);
}

/* The times of the route for small bursts and of that for large ones. A route that was dropped from
 * the sweep had lost by far. */
static bool contenders(const struct question *question, const struct cell *cell, double times[2])
{
    enum { FAR = 4 };
    double of[ROUTES];
    for (enum route route = 0; route < ROUTES; route++) {
        of[route] =
            cell->microseconds[route] > 0 ? cell->microseconds[route] : FAR * cell_best(cell);
    }
    times[0] = question->is_about_peer ? MIN(of[ROUTE_RING], of[ROUTE_POOL]) : of[ROUTE_RING];
    times[1] = question->is_about_peer ? of[ROUTE_PEER] * price_of_mapping : of[ROUTE_POOL];
    return cell->allocator == PLAIN && (cell->pattern == ALLREDUCE) == question->is_collective;
}

/* The sum of the slowdowns, if the first route takes the bursts of up to `last` bytes. */
static double loss_at(const struct question *question, size_t last)
{
    double loss = 0, times[2];
    for (const struct cell *cell = question->cells; cell < question->cells + question->count;
         cell++) {
        if (contenders(question, cell, times)) {
            loss += times[burst_of(cell) > last] / MIN(times[0], times[1]);
        }
    }
    return loss;
}

static void write_one(FILE *file, struct question question)
{
    size_t best = 0, largest = 0;
    double times[2];
    for (const struct cell *cell = question.cells; cell < question.cells + question.count; cell++) {
        if (contenders(&question, cell, times)) {
            best = loss_at(&question, burst_of(cell)) < loss_at(&question, best) ? burst_of(cell)
                                                                                 : best;
            largest = MAX(largest, burst_of(cell));
        }
    }
    char name[64];
    agate_param_info_t current = AGATE_SIZED(agate_param_info_t);
    snprintf(name, sizeof name, "mpi_%s%s%s_size", job_is_sliced() ? "sliced_" : "",
             question.is_collective ? "coll_" : "",
             question.is_about_peer ? "peer_min" : "ring_max");
    job_check(agate_param_find(name, &current));
    /* Half way to the next size, which is four times this one. A sweep that ended before the other
     * route won says only that the threshold is no lower. */
    if (largest > 0) {
        fprintf(file, "%s = %zu\n", name,
                best < largest ? 2 * best : MAX(2 * best, (size_t) current.number));
    }
}

void thresholds_write(FILE *file, const struct cell *cells, int count)
{
    fprintf(file, "# From agate-tune, with %s.\n", job_description());
    for (int i = 0; i < 4; i++) {
        write_one(file, (struct question){cells, count, i / 2, i % 2});
    }
    if (job.sharers < job.size) {
        fputs("# Without this, the sizes for mapping hold only among ranks that share a device:\n"
              "# mpi_map_between_gpus = true\n",
              file);
    }
}
