/* SPDX-License-Identifier: BSD-3-Clause */
/* One rank's figures, in one block that can be sent to another rank. */
#ifndef AGATE_MPI_REPORT_FIGURES_H
#define AGATE_MPI_REPORT_FIGURES_H

#include "base/report.h"
#include "report/traffic.h"

#include <limits.h>

enum { CALL_NAME_SIZE = 48 };

struct figures_row {
    char call[CALL_NAME_SIZE];
    enum route route, cause;
    struct amount amount;
    struct times times;
};

struct figures {
    size_t size; /* of the whole block */
    int rank;    /* or -1 if it is not known */
    int world_size;
    char host[HOST_NAME_MAX + 1];
    uint64_t elapsed; /* nanoseconds since the counting began */
    uint64_t pinned_peak, device_pool, node_shared;
    int node_ranks;
    struct amount routes[ROUTE_COUNT];
    uint64_t sizes[REPORT_SIZES];
    size_t row_count, flow_count;
    struct figures_row rows[]; /* the longest first; the flows follow */
};

static inline const struct flow_total *figures_flows(const struct figures *figures)
{
    return (const struct flow_total *) (figures->rows + figures->row_count);
}

/* Turns the counting on, unless it is already. */
void figures_start(void);

void figures_set_rank(int rank, int world_size);
int figures_rank(void);

/* For the caller to free. NULL if memory ran out. */
struct figures *figures_take(void);

#endif
