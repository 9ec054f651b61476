/* SPDX-License-Identifier: BSD-3-Clause */
/* docs/report.md lists the fields. */
#include "report/print.h"

#include "util/json.h"

#include <inttypes.h>

static void print_route_name(FILE *out, const char *field, enum route route)
{
    if (route == ROUTE_NONE) {
        fprintf(out, "\"%s\": null", field);
    } else {
        fprintf(out, "\"%s\": \"%s\"", field, route_texts[route].name);
    }
}

void print_json_head(FILE *out, const struct summary *summary)
{
    fputs("{\"version\": 1, \"command\": ", out);
    json_print_string(out, summary->command);
    fprintf(out, ", \"world_size\": %d, \"ranks\": [\n", summary->world_size);
}

static void print_calls(FILE *out, const struct figures *figures)
{
    for (size_t i = 0; i < figures->row_count; i++) {
        const struct figures_row *row = &figures->rows[i];
        fprintf(out, "%s\n  {\"call\": \"%s\", ", i > 0 ? "," : "", row->call);
        print_route_name(out, "route", row->route);
        fputs(", ", out);
        print_route_name(out, "cause", row->cause);
        fprintf(out,
                ", \"count\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"time_ns\": %" PRIu64
                ", \"kernel_wait_ns\": %" PRIu64 ", \"rank_wait_ns\": %" PRIu64 "}",
                row->amount.count, row->amount.bytes, row->times.all, row->times.kernels,
                row->times.ranks);
    }
}

static void print_routes(FILE *out, const struct figures *figures)
{
    const char *comma = "";
    for (int i = 0; i < ROUTE_COUNT; i++) {
        if (figures->routes[i].count > 0) {
            fprintf(out,
                    "%s\n  {\"route\": \"%s\", \"buffers\": %" PRIu64 ", \"bytes\": %" PRIu64 "}",
                    comma, route_texts[i].name, figures->routes[i].count, figures->routes[i].bytes);
            comma = ",";
        }
    }
}

static void print_sizes(FILE *out, const struct figures *figures)
{
    const char *comma = "";
    for (int i = 0; i < REPORT_SIZES; i++) {
        if (figures->sizes[i] > 0) {
            fprintf(out, "%s{\"up_to\": %" PRIu64 ", \"count\": %" PRIu64 "}", comma,
                    UINT64_C(1) << i, figures->sizes[i]);
            comma = ", ";
        }
    }
}

static void print_flows(FILE *out, const struct figures *figures)
{
    for (size_t i = 0; i < figures->flow_count; i++) {
        struct flow_total flow = figures_flows(figures)[i];
        fprintf(out, "%s{\"from\": %d, \"to\": %d, \"bytes\": %" PRIu64 "}", i > 0 ? ", " : "",
                flow.from, flow.to, flow.bytes);
    }
}

void print_json_rank(FILE *out, const struct figures *figures)
{
    fprintf(out, "{\"rank\": %d, \"host\": ", figures->rank);
    json_print_string(out, figures->host);
    fprintf(out,
            ", \"elapsed_ns\": %" PRIu64 ",\n \"pinned_peak_bytes\": %" PRIu64
            ", \"device_pool_bytes\": %" PRIu64 ", \"node_shared_bytes\": %" PRIu64
            ",\n \"calls\": [",
            figures->elapsed, figures->pinned_peak, figures->device_pool, figures->node_shared);
    print_calls(out, figures);
    fputs("],\n \"routes\": [", out);
    print_routes(out, figures);
    fputs("],\n \"sizes\": [", out);
    print_sizes(out, figures);
    fputs("],\n \"traffic\": [", out);
    print_flows(out, figures);
    fputs("]}", out);
}

void print_json_tail(FILE *out, const struct summary *summary)
{
    fputs("\n], \"findings\": [", out);
    for (size_t i = 0; i < summary->finding_count; i++) {
        const struct finding *finding = &summary->findings[i];
        fputs(i > 0 ? ",\n{" : "\n{", out);
        print_route_name(out, "cause", finding->cause);
        fprintf(out, ", \"call\": \"%s\", \"mean_time_ns\": %" PRIu64 ", \"text\": \"",
                finding->call, finding->time);
        print_finding(out, summary, finding);
        fputs("\"}", out);
    }
    fputs("\n]}\n", out);
}
