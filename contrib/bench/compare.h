/* SPDX-License-Identifier: BSD-3-Clause */
/* Timing Agate beside a baseline. They take turns, so that drift hits both alike. */
#ifndef BENCH_COMPARE_H
#define BENCH_COMPARE_H

#include <stddef.h>

struct contender {
    const char *name;
    void (*run)(void); /* one operation */
};

struct comparison {
    const char *label;
    struct contender ours, baseline;
    int repeats;               /* of the operation, in one round */
    int rounds;                /* the median round counts */
    void (*timed_end)(void);   /* ends each round, inside its time; or NULL */
    void (*untimed_end)(void); /* likewise, outside it */
};

void print_heading(void);
void compare(const struct comparison *comparison);

/* Seconds on a clock that only goes forwards. */
double now(void);

/* Sorts the values. */
double median(double *values, size_t count);

#endif
