/* SPDX-License-Identifier: BSD-3-Clause */
#include "rows.h"

#include "compare.h"

enum { MAX_ROUNDS = 7 };

static const double round_seconds = 0.02, row_seconds = 0.3, hopeless_seconds = 1;

int rank, peer;

static double time_round(const struct operation *operation, uint64_t runs)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (uint64_t run = 0; run < runs; run++) {
        operation->run(operation->state);
    }
    double seconds = (now() - start) / (double) runs;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
}

/* The first run only warms up, unless it is so slow that this cannot matter. */
struct timing measure(struct operation operation)
{
    double rounds[MAX_ROUNDS], spent = 0, latest = time_round(&operation, 1);
    struct timing timing = {.bytes = operation.bytes, .runs = 1};
    if (latest > hopeless_seconds) {
        rounds[timing.rounds++] = spent = latest;
    } else if (latest < row_seconds / 2) {
        latest = time_round(&operation, 1); /* to know how many fit in a round */
        timing.runs++;
    }
    while (timing.rounds < MAX_ROUNDS && spent < row_seconds) {
        uint64_t runs = 1 + (uint64_t) (round_seconds / latest);
        rounds[timing.rounds++] = latest = time_round(&operation, runs);
        spent += (double) runs * latest;
        timing.runs += runs;
    }
    timing.microseconds = 1e6 * median(rounds, timing.rounds) / operation.parts;
    return timing;
}

void report(const char *row, struct timing timing)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%s,%zu,%.3f,%zu\n", row, timing.bytes, timing.microseconds, timing.rounds);
        fflush(stdout);
    }
}
