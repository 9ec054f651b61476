/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/print.h"

#include <inttypes.h>
#include <unistd.h>

/* Three digits, in the largest unit that leaves a whole part. */
static struct words words_for(uint64_t number, unsigned base, const char *const *units)
{
    struct words words;
    uint64_t unit = 1;
    for (; units[1] && number / unit >= base; units++) {
        unit *= base;
    }
    unsigned whole = (unsigned) (number / unit),
             hundredths = (unsigned) (number % unit * 100 / unit);
    if (unit == 1 || whole >= 100) {
        snprintf(words.text, sizeof words.text, "%u %s", whole, *units);
    } else {
        snprintf(words.text, sizeof words.text, "%u.%0*u %s", whole, whole >= 10 ? 1 : 2,
                 whole >= 10 ? hundredths / 10 : hundredths, *units);
    }
    return words;
}

struct words words_for_time(uint64_t nanoseconds)
{
    return words_for(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct words words_for_bytes(uint64_t bytes)
{
    return words_for(bytes, 1024,
                     (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (unsigned) (100.0 * (double) part / (double) whole + 0.5) : 0;
}

void print_headline(FILE *out, const struct summary *summary)
{
    uint64_t mean = summary_mean(summary, summary->time);
    if (summary->ranks < summary->world_size) {
        fprintf(out, "Rank %d alone, since the others are not all known to report. It ran",
                summary->first_rank);
    } else {
        fprintf(out, "%d rank%s ran", summary->ranks, summary->ranks == 1 ? "" : "s");
    }
    fprintf(out, " for %s, and spent %s (%u%%) in MPI%s.", words_for_time(summary->elapsed).text,
            words_for_time(mean).text, percent(mean, summary->elapsed),
            summary->ranks > 1 ? " on average" : "");
}

void print_finding(FILE *out, const struct summary *summary, const struct finding *finding)
{
    fprintf(out, "%s (%u%% of the time in MPI), most of all in %s. %s",
            words_for_time(finding->time).text,
            percent(finding->time, summary_mean(summary, summary->time)), finding->call,
            route_advice(finding->cause));
    if (finding->cause == CAUSE_RANKS && summary->least_wait < summary->most_wait / 2) {
        fprintf(out, " Rank %d waited least, %s, so look there first.", summary->most_awaited_rank,
                words_for_time(summary->least_wait).text);
    }
}

static void print_fallbacks(FILE *out, const struct summary *summary)
{
    const char *heading = "\nBuffers that took a slower way, or failed:\n";
    for (enum route route = ROUTE_OVER_LIMIT; route <= ROUTE_FAILED; route++) {
        if (summary->routes[route].count > 0) {
            fprintf(out, "%s%-24s %10" PRIu64 " %10s  %s\n", heading, route_texts[route].name,
                    summary->routes[route].count,
                    words_for_bytes(summary->routes[route].bytes).text,
                    route_texts[route].description);
            heading = "";
        }
    }
}

void print_summary(FILE *out, const struct summary *summary)
{
    fputs("agate: ", out);
    print_headline(out, summary);
    fprintf(out, "\n\n%-30s %-16s %10s %10s %10s %10s %5s\n", "call", "route", "count", "bytes",
            "mean time", "slowest", "rank");
    for (const struct summary_row *row = summary->rows; row < summary->rows + summary->row_count;
         row++) {
        bool has_route = row->route != ROUTE_NONE;
        fprintf(out, "%-30s %-16s %10" PRIu64 " %10s %10s %10s %5d\n", row->call,
                has_route ? route_texts[row->route].name : "-", row->amount.count,
                has_route ? words_for_bytes(row->amount.bytes).text : "-",
                words_for_time(summary_mean(summary, row->time)).text,
                words_for_time(row->slowest_time).text, row->slowest_rank);
    }
    print_fallbacks(out, summary);
    for (size_t i = 0; i < summary->finding_count; i++) {
        fprintf(out, "%s%zu. ", i == 0 ? "\nWhat cost most:\n" : "", i + 1);
        print_finding(out, summary, &summary->findings[i]);
        fputc('\n', out);
    }
}

static void print_route(FILE *out, const char *who, const char *name, struct amount amount,
                        const char *description)
{
    if (amount.count > 0) {
        fprintf(out, "%s   %-24s %10" PRIu64 " %15" PRIu64 "  %s\n", who, name, amount.count,
                amount.bytes, description);
    }
}

void print_routes_of_rank(FILE *out, const struct figures *figures)
{
    char who[32];
    snprintf(who, sizeof who, figures->rank >= 0 ? "agate[rank %d]" : "agate[pid %d]",
             figures->rank >= 0 ? figures->rank : (int) getpid());
    fprintf(out, "%s %-26s %10s %15s\n", who, "MPI routes", "buffers", "bytes");
    for (int i = 0; i < ROUTE_COUNT; i++) {
        print_route(out, who, route_texts[i].name, figures->routes[i], route_texts[i].description);
    }

    fprintf(out, "%s %-26s %10s %15s\n", who, "libagate routes", "calls", "bytes");
    int count = 0;
    agate_route_count(&count);
    for (int i = 0; i < count; i++) {
        agate_route_info_t info = AGATE_SIZED(agate_route_info_t);
        if (agate_route_get_info(i, &info) == AGATE_SUCCESS) {
            print_route(out, who, info.name, (struct amount){info.calls, info.bytes},
                        info.description);
        }
    }
    fprintf(out, "%s pinned-peak %" PRIu64 " of at most %zu bytes\n", who, figures->pinned_peak,
            layer.pinned_limit);
    if (figures->node_ranks > 0) {
        fprintf(out, "%s device-pool %" PRIu64 " of at most %zu bytes\n", who, figures->device_pool,
                layer.device_limit);
        fprintf(out, "%s node-shared %" PRIu64 " bytes among %d ranks\n", who, figures->node_shared,
                figures->node_ranks);
    }
}

void print_at_once(void (*print)(FILE *out, const void *argument), const void *argument)
{
    char *text = NULL;
    size_t size = 0;
    FILE *buffer = open_memstream(&text, &size);
    print(buffer ? buffer : stderr, argument);
    if (buffer && fclose(buffer) == 0) {
        fwrite(text, 1, size, stderr);
    }
    free(text);
}
