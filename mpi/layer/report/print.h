/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms of the report. None depends on the program's locale. */
#ifndef AGATE_MPI_REPORT_PRINT_H
#define AGATE_MPI_REPORT_PRINT_H

#include "report/summary.h"

#include <stdio.h>

/* A number for people to read. */
struct words {
    char text[24];
};
struct words words_for_time(uint64_t nanoseconds);
struct words words_for_bytes(uint64_t bytes);

/* Sentences that hold nothing of the program's, and so need no escaping. */
void print_headline(FILE *out, const struct summary *summary);
void print_finding(FILE *out, const struct summary *summary, const struct finding *finding);

void print_summary(FILE *out, const struct summary *summary);
void print_routes_of_rank(FILE *out, const struct figures *figures);

/* A JSON document has the three parts, with the second for each rank. */
void print_json_head(FILE *out, const struct summary *summary);
void print_json_rank(FILE *out, const struct figures *figures);
void print_json_tail(FILE *out, const struct summary *summary);

void print_html(FILE *out, const struct summary *summary);

/* Has `print` write to standard error all at once, so that the texts of ranks do not interleave. */
void print_at_once(void (*print)(FILE *out, const void *argument), const void *argument);

#endif
