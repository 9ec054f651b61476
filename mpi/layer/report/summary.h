/* SPDX-License-Identifier: BSD-3-Clause */
/* The figures of a job, added up one rank at a time so that any number of ranks fit. */
#ifndef AGATE_MPI_REPORT_SUMMARY_H
#define AGATE_MPI_REPORT_SUMMARY_H

#include "report/figures.h"

enum { MAP_SIDE = 64, MOST_FINDINGS = 3, COMMAND_SIZE = 512 };

/* One call on one route. */
struct summary_row {
    char call[CALL_NAME_SIZE];
    enum route route;
    struct amount amount;
    uint64_t time;                /* of all ranks */
    uint64_t causes[ROUTE_COUNT]; /* how that divides */
    uint64_t slowest_time, latest_time;
    int slowest_rank, latest_rank;
};

/* Something that has cost time. */
struct finding {
    enum route cause;
    uint64_t time;    /* the mean over the ranks */
    const char *call; /* that has the most of it */
};

struct summary {
    char command[COMMAND_SIZE];
    int first_rank, ranks;
    int world_size;
    uint64_t elapsed; /* the longest of any rank */
    uint64_t time;    /* in MPI calls, of all ranks */
    struct amount routes[ROUTE_COUNT];
    uint64_t sizes[REPORT_SIZES];

    /* The rank that has waited least for others is the one that they have waited for. */
    int most_awaited_rank;
    uint64_t least_wait, most_wait;

    int ranks_per_cell;
    uint64_t map[MAP_SIDE][MAP_SIDE]; /* bytes, by sender and receiver */

    size_t row_count, finding_count;
    struct summary_row *rows;
    struct finding findings[MOST_FINDINGS];
};

/* NULL if memory ran out. */
struct summary *summary_create(int world_size);
void summary_destroy(struct summary *summary);

/* Returns false if memory ran out. */
bool summary_add(struct summary *summary, const struct figures *figures);

/* After the last rank: puts the longest rows first, and finds what has cost most. */
void summary_conclude(struct summary *summary);

static inline uint64_t summary_mean(const struct summary *summary, uint64_t time)
{
    return time / (uint64_t) summary->ranks;
}

#endif
