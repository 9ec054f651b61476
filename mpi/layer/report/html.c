/* SPDX-License-Identifier: BSD-3-Clause */
/* One page, with no script and nothing to fetch. */
#include "report/print.h"

#include <inttypes.h>

static const char head[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<title>Agate's report</title>\n"
    "<style>\n"
    ":root { color-scheme: light dark; --ink: 31 111 214 }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 "
    "1rem }\n"
    "code { overflow-wrap: anywhere; white-space: pre-wrap }\n"
    "section { overflow-x: auto }\n"
    "table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .15rem .6rem; text-align: right; white-space: nowrap }\n"
    "thead { border-bottom: 1px solid gray }\n"
    ".words { text-align: left }\n"
    ".bar { width: 14rem; min-width: 6rem }\n"
    ".bar div { height: .8rem; min-width: 1px; background: rgb(var(--ink)) }\n"
    "svg { width: min(100%, 34rem); font-size: 12px; fill: currentColor }\n"
    "rect { fill: rgb(var(--ink)) }\n"
    "rect.frame { fill: none; stroke: gray }\n"
    "</style>\n"
    "<h1>Where the time in MPI went</h1>\n";

static void print_as_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&' || *text == '"') {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
}

static unsigned scaled(uint64_t part, uint64_t whole, unsigned scale)
{
    return whole > 0 ? (unsigned) (scale * (double) part / (double) whole) : 0;
}

static void print_bar(FILE *out, uint64_t part, uint64_t whole)
{
    fputs("<td class=\"bar\">", out);
    if (part > 0) {
        fprintf(out, "<div style=\"width: %u%%\"></div>", scaled(part, whole, 100));
    }
    fputc('\n', out);
}

static void print_findings(FILE *out, const struct summary *summary)
{
    fputs("<h2>What cost most</h2>\n<ol id=\"findings\">\n", out);
    for (size_t i = 0; i < summary->finding_count; i++) {
        fputs("<li>", out);
        print_finding(out, summary, &summary->findings[i]);
        fputc('\n', out);
    }
    fputs("</ol>\n", out);
}

static void print_calls(FILE *out, const struct summary *summary)
{
    fputs("<h2>Calls</h2>\n<section><table id=\"calls\">\n"
          "<thead><tr><th class=\"words\">call<th class=\"words\">route<th>count<th>bytes"
          "<th>mean time<th>slowest<th>rank<td>\n<tbody>\n",
          out);
    for (const struct summary_row *row = summary->rows; row < summary->rows + summary->row_count;
         row++) {
        bool has_route = row->route != ROUTE_NONE;
        fprintf(out,
                "<tr><td class=\"words\">%s<td class=\"words\" title=\"%s\">%s<td>%" PRIu64
                "<td>%s<td>%s<td>%s<td>%d",
                row->call, route_texts[row->route].description,
                has_route ? route_texts[row->route].name : "-", row->amount.count,
                has_route ? words_for_bytes(row->amount.bytes).text : "-",
                words_for_time(summary_mean(summary, row->time)).text,
                words_for_time(row->slowest_time).text, row->slowest_rank);
        print_bar(out, row->time, summary->rows[0].time);
    }
    fputs("</table></section>\n", out);
}

static void print_fallbacks(FILE *out, const struct summary *summary)
{
    bool has_any = false;
    for (enum route route = ROUTE_OVER_LIMIT; route <= ROUTE_FAILED; route++) {
        struct amount amount = summary->routes[route];
        if (amount.count > 0) {
            fprintf(
                out, "%s<tr><td class=\"words\">%s<td>%" PRIu64 "<td>%s<td class=\"words\">%s\n",
                has_any ? ""
                        : "<h2>Buffers that took a slower way, or failed</h2>\n<section><table>\n",
                route_texts[route].name, amount.count, words_for_bytes(amount.bytes).text,
                route_texts[route].description);
            has_any = true;
        }
    }
    fputs(has_any ? "</table></section>\n" : "", out);
}

static void print_ranks_of_cell(FILE *out, const struct summary *summary, int cell)
{
    int first = cell * summary->ranks_per_cell;
    int last = MIN(first + summary->ranks_per_cell, summary->world_size) - 1;
    if (first == last) {
        fprintf(out, "rank %d", first);
    } else {
        fprintf(out, "ranks %d-%d", first, last);
    }
}

enum { MAP_PIXELS = 448, MAP_MARGIN = 56, MOST_LABELS = 8 };

/* The faintest cell still shows against an empty one. */
static void print_cell(FILE *out, const struct summary *summary, int from, int to, int pixels,
                       uint64_t most)
{
    enum { FAINTEST = 12 };
    uint64_t bytes = summary->map[from][to];
    fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" opacity=\"%u%%\"><title>",
            to * pixels, from * pixels, pixels - 1, pixels - 1,
            FAINTEST + scaled(bytes, most, 100 - FAINTEST));
    print_ranks_of_cell(out, summary, from);
    fputs(" to ", out);
    print_ranks_of_cell(out, summary, to);
    fprintf(out, ": %s</title></rect>\n", words_for_bytes(bytes).text);
}

static void print_map(FILE *out, const struct summary *summary)
{
    int cells = howmany(MAX(summary->world_size, 1), summary->ranks_per_cell);
    int pixels = MAP_PIXELS / cells, side = cells * pixels;
    uint64_t most = 0;
    for (int i = 0; i < cells * cells; i++) {
        most = MAX(most, summary->map[i / cells][i % cells]);
    }
    fprintf(out,
            "<h2>Traffic</h2>\n<p>A row is a sender, and a column a receiver. The strongest colour "
            "is %s. An allreduce, a reduce-scatter or a scan has no pairs of ranks, and is not "
            "shown.</p>\n"
            "<svg id=\"traffic\" role=\"img\" aria-label=\"Bytes between ranks\" viewBox=\"%d %d "
            "%d %d\">\n"
            "<rect class=\"frame\" x=\"-1\" y=\"-1\" width=\"%d\" height=\"%d\"/>\n",
            words_for_bytes(most).text, -MAP_MARGIN, -MAP_MARGIN / 2, side + MAP_MARGIN * 3 / 2,
            side + MAP_MARGIN * 2 / 3, side + 1, side + 1);
    for (int i = 0; i < cells; i += howmany(cells, MOST_LABELS)) {
        int middle = i * pixels + pixels / 2, rank = i * summary->ranks_per_cell;
        fprintf(out,
                "<text x=\"%d\" y=\"-8\" text-anchor=\"middle\">%d</text>"
                "<text x=\"-8\" y=\"%d\" dy=\"4\" text-anchor=\"end\">%d</text>\n",
                middle, rank, middle, rank);
    }
    for (int i = 0; i < cells * cells; i++) {
        if (summary->map[i / cells][i % cells] > 0) {
            print_cell(out, summary, i / cells, i % cells, pixels, most);
        }
    }
    fputs("</svg>\n", out);
}

static void print_histogram(FILE *out, const struct summary *summary)
{
    int first = REPORT_SIZES, last = -1;
    uint64_t most = 0;
    for (int i = 0; i < REPORT_SIZES; i++) {
        first = summary->sizes[i] > 0 ? MIN(first, i) : first;
        last = summary->sizes[i] > 0 ? i : last;
        most = MAX(most, summary->sizes[i]);
    }
    fputs("<h2>Sizes</h2>\n<section><table id=\"sizes\">\n"
          "<thead><tr><th>largest buffer, up to<th>calls<td>\n<tbody>\n",
          out);
    for (int i = first; i <= last; i++) {
        fprintf(out, "<tr><td>%s<td>%" PRIu64, words_for_bytes(UINT64_C(1) << i).text,
                summary->sizes[i]);
        print_bar(out, summary->sizes[i], most);
    }
    fputs("</table></section>\n", out);
}

void print_html(FILE *out, const struct summary *summary)
{
    fprintf(out, "%s<p><code id=\"command\">", head);
    print_as_text(out, summary->command);
    fputs("</code></p>\n<p>", out);
    print_headline(out, summary);
    fputs("</p>\n", out);
    print_findings(out, summary);
    print_calls(out, summary);
    print_fallbacks(out, summary);
    print_map(out, summary);
    print_histogram(out, summary);
    fputs("</html>\n", out);
}
