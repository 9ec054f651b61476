/* SPDX-License-Identifier: BSD-3-Clause */
/* One cell of the sweep: a pattern at one size and on one kind of memory, timed by each route. */
#ifndef AGATE_TUNE_CELL_H
#define AGATE_TUNE_CELL_H

#include "job.h"

enum pattern { PING_PONG, HALO, ALL_PAIRS, ALLREDUCE, PATTERNS };
enum allocator { PLAIN, POOL, VMM, MANAGED, ALLOCATORS };

struct cell {
    enum pattern pattern;
    enum allocator allocator;
    size_t size;
    double microseconds[ROUTES]; /* 0 for a route that was not timed */
};

/* How many messages a rank sends before it waits. */
int cell_messages(const struct cell *cell);

/* Collective. Times the routes in the set `routes`, for about that long in all and with at most
 * `most_laps` in each timing, and checks their data. Every rank gets the same figures. */
void cell_run(struct cell *cell, unsigned routes, double seconds, long most_laps);

double cell_best(const struct cell *cell);

/* After the last cell. */
void cells_stop(void);

#endif
