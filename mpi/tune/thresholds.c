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

/* Past the ring's own size, the pool is taken whatever the threshold. */
static size_t most_for(const struct question *question)
{
    agate_param_info_t ring = AGATE_SIZED(agate_param_info_t);
    job_check(agate_param_find("mpi_ring_size", &ring));
    return question->is_collective || question->is_about_peer ? SIZE_MAX : (size_t) ring.number;
}

static void write_one(FILE *file, struct question question, bool is_whole)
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
    bool is_found = is_whole || best < largest;
    fprintf(file, "%smpi_%s%s%s_size ", is_found ? "" : "# ", job_is_sliced() ? "sliced_" : "",
            question.is_collective ? "coll_" : "",
            question.is_about_peer ? "peer_min" : "ring_max");
    if (is_found) { /* half way to the next size, which is four times this one */
        fprintf(file, "= %zu\n", MIN(2 * best, most_for(&question)));
    } else {
        fprintf(file, "is left alone: it lies past the %zu bytes that were timed.\n", largest);
    }
}

void thresholds_write(FILE *file, const struct cell *cells, int count, bool is_whole)
{
    fprintf(file, "# From agate-tune, with %s.\n", job_description());
    for (int i = 0; i < 4; i++) {
        write_one(file, (struct question){cells, count, i / 2, i % 2}, is_whole);
    }
    if (job.sharers < job.size) {
        fputs(
            "# The peer_min sizes hold only among ranks that share a device. If \"peer\" was the\n"
            "# quickest route and the program seldom frees its buffers, set this too:\n"
            "# mpi_map_between_gpus = true\n",
            file);
    }
}
