/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/summary.h"

#include <stdio.h>
#include <string.h>

/* Its words end with a null byte each. */
static void read_command(char command[COMMAND_SIZE])
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    size_t length = file ? fread(command, 1, COMMAND_SIZE - 1, file) : 0;
    for (size_t i = 0; i + 1 < length; i++) {
        if (command[i] == '\0') {
            command[i] = ' ';
        }
    }
    if (file) {
        fclose(file);
    }
}

struct summary *summary_create(int world_size)
{
    struct summary *summary = calloc(1, sizeof *summary);
    if (summary) {
        read_command(summary->command);
        summary->world_size = world_size;
        summary->ranks_per_cell = howmany(MAX(world_size, 1), MAP_SIDE);
        summary->least_wait = UINT64_MAX;
    }
    return summary;
}

void summary_destroy(struct summary *summary)
{
    if (summary) {
        free(summary->rows);
        free(summary);
    }
}

static struct summary_row *row_of(struct summary *summary, const struct figures_row *like)
{
    for (size_t i = 0; i < summary->row_count; i++) {
        if (summary->rows[i].route == like->route &&
            strcmp(summary->rows[i].call, like->call) == 0) {
            return &summary->rows[i];
        }
    }
    struct summary_row *rows = reallocarray(summary->rows, summary->row_count + 1, sizeof *rows);
    if (!rows) {
        return NULL;
    }
    summary->rows = rows;
    struct summary_row *row = &rows[summary->row_count++];
    *row = (struct summary_row){.route = like->route};
    memcpy(row->call, like->call, sizeof row->call);
    return row;
}

static void add_amount(struct amount *sum, struct amount term)
{
    sum->count += term.count;
    sum->bytes += term.bytes;
}

/* A rank has a row for each cause of one call and route. */
static void add_row(struct summary_row *sum, const struct figures_row *row, int rank)
{
    struct times times = row->times;
    add_amount(&sum->amount, row->amount);
    sum->time += times.all;
    sum->causes[CAUSE_KERNELS] += times.kernels;
    sum->causes[CAUSE_RANKS] += times.ranks;
    sum->causes[row->cause != ROUTE_NONE ? row->cause : row->route] +=
        times.all - times.kernels - times.ranks;
    sum->latest_time = times.all + (sum->latest_rank == rank ? sum->latest_time : 0);
    sum->latest_rank = rank;
    if (sum->latest_time >= sum->slowest_time) {
        sum->slowest_time = sum->latest_time;
        sum->slowest_rank = rank;
    }
}

static void add_flows(struct summary *summary, const struct figures *figures)
{
    for (size_t i = 0; i < figures->flow_count; i++) {
        struct flow_total flow = figures_flows(figures)[i];
        if (flow.from >= 0 && flow.to >= 0 && MAX(flow.from, flow.to) < summary->world_size) {
            summary->map[flow.from / summary->ranks_per_cell][flow.to / summary->ranks_per_cell] +=
                flow.bytes;
        }
    }
}

bool summary_add(struct summary *summary, const struct figures *figures)
{
    uint64_t wait = 0;
    for (size_t i = 0; i < figures->row_count; i++) {
        struct summary_row *row = row_of(summary, &figures->rows[i]);
        if (!row) {
            return false;
        }
        add_row(row, &figures->rows[i], figures->rank);
        summary->time += figures->rows[i].times.all;
        wait += figures->rows[i].times.ranks;
    }
    for (int i = 0; i < ROUTE_COUNT; i++) {
        add_amount(&summary->routes[i], figures->routes[i]);
    }
    for (int i = 0; i < REPORT_SIZES; i++) {
        summary->sizes[i] += figures->sizes[i];
    }
    add_flows(summary, figures);
    if (wait < summary->least_wait) {
        summary->least_wait = wait;
        summary->most_awaited_rank = figures->rank;
    }
    summary->most_wait = MAX(summary->most_wait, wait);
    summary->elapsed = MAX(summary->elapsed, figures->elapsed);
    summary->first_rank = summary->ranks++ == 0 ? figures->rank : summary->first_rank;
    return true;
}

static int longest_row_first(const void *a, const void *b)
{
    const struct summary_row *first = a, *second = b;
    return (first->time < second->time) - (first->time > second->time);
}

static int longest_finding_first(const void *a, const void *b)
{
    const struct finding *first = a, *second = b;
    return (first->time < second->time) - (first->time > second->time);
}

/* Causes that share their advice are one finding. */
static uint64_t time_like(const struct summary_row *row, enum route cause)
{
    uint64_t time = 0;
    for (enum route other = 0; other < ROUTE_COUNT; other++) {
        time += route_advice(other) == route_texts[cause].advice ? row->causes[other] : 0;
    }
    return time;
}

static struct finding find(const struct summary *summary, enum route cause)
{
    struct finding finding = {.cause = cause};
    uint64_t most = 0;
    for (size_t i = 0; i < summary->row_count; i++) {
        uint64_t time = time_like(&summary->rows[i], cause);
        finding.time += time;
        if (time > most) {
            most = time;
            finding.call = summary->rows[i].call;
        }
    }
    finding.time = summary_mean(summary, finding.time);
    return finding;
}

void summary_conclude(struct summary *summary)
{
    enum { LEAST_PERCENT = 5 };
    struct finding all[ROUTE_COUNT];
    if (summary->row_count == 0) {
        return;
    }
    qsort(summary->rows, summary->row_count, sizeof *summary->rows, longest_row_first);
    for (enum route cause = 0; cause < ROUTE_COUNT; cause++) {
        all[cause] = find(summary, cause);
    }
    qsort(all, ROUTE_COUNT, sizeof *all, longest_finding_first);
    uint64_t least = summary_mean(summary, summary->time) * LEAST_PERCENT / 100;
    for (size_t i = 0; i < MOST_FINDINGS && all[i].time > least; i++) {
        summary->findings[summary->finding_count++] = all[i];
    }
}
