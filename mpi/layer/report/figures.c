/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/figures.h"

#include "base/backoff.h"
#include "mem/segment.h"
#include "transport/gpu.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Atomic uint64_t started_at;
static int own_rank = -1, own_world_size;

void figures_start(void)
{
    atomic_compare_exchange_strong(&started_at, &(uint64_t){0}, clock_ns());
    layer.report = true;
}

void figures_set_rank(int rank, int world_size)
{
    own_world_size = world_size;
    own_rank = rank;
}

int figures_rank(void)
{
    return own_rank;
}

static bool takes_turns_on_gpu(void)
{
    agate_device_t *device = node.table ? gpu_latest() : NULL;
    return device && gpu_rivals(gpu_use(device)) > 0;
}

static int longest_first(const void *a, const void *b)
{
    const struct figures_row *first = a, *second = b;
    return (first->times.all < second->times.all) - (first->times.all > second->times.all);
}

/* A copy through the ring needs no turn on the GPU. */
static bool needs_turn(enum route route)
{
    return route_is_within_node(route) && route != ROUTE_NODE_RING && route != ROUTE_COLL_RING &&
           route != ROUTE_NODE_SPILL;
}

static void add_rows(struct figures *figures, const struct report_counts *counts)
{
    bool takes_turns = takes_turns_on_gpu();
    for (const struct report_row *row = counts->rows; row < counts->rows + REPORT_ROWS; row++) {
        if (row->call) {
            struct figures_row *copy = &figures->rows[figures->row_count++];
            *copy = (struct figures_row){"", row->route, row->cause, row->amount, row->times};
            snprintf(copy->call, sizeof copy->call, "%s", row->call);
            if (takes_turns && row->cause == ROUTE_NONE && needs_turn(row->route)) {
                copy->cause = CAUSE_TIME_SLICES;
            }
        }
    }
    qsort(figures->rows, figures->row_count, sizeof *figures->rows, longest_first);
}

struct figures *figures_take(void)
{
    struct flow_total *flows;
    size_t flow_count = traffic_get(own_rank, &flows), flows_size = flow_count * sizeof *flows;
    struct report_counts *counts = malloc(sizeof *counts);
    struct figures *figures =
        counts ? calloc(1, sizeof *figures + REPORT_ROWS * sizeof *figures->rows + flows_size)
               : NULL;
    if (figures) {
        report_get_counts(counts);
        figures->rank = own_rank;
        figures->world_size = own_world_size;
        gethostname(figures->host, sizeof figures->host - 1);
        figures->elapsed = started_at != 0 ? clock_ns() - started_at : 0;
        figures->pinned_peak = pool_peak(POOL_PINNED);
        figures->device_pool = pool_size(POOL_DEVICE);
        figures->node_shared = segment_resident();
        figures->node_ranks = node_count();
        memcpy(figures->routes, counts->routes, sizeof figures->routes);
        memcpy(figures->sizes, counts->sizes, sizeof figures->sizes);
        add_rows(figures, counts);
        if (flow_count > 0) {
            memcpy(figures->rows + figures->row_count, flows, flows_size);
        }
        figures->flow_count = flow_count;
        figures->size = sizeof *figures + figures->row_count * sizeof *figures->rows + flows_size;
    }
    free(counts);
    free(flows);
    return figures;
}
