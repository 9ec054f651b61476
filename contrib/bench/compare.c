/* SPDX-License-Identifier: BSD-3-Clause */
#include "compare.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_ROUNDS = 1001 };

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double) time.tv_sec + 1e-9 * (double) time.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
    double left = *(const double *) a, right = *(const double *) b;
    return (left > right) - (left < right);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

static double time_round(const struct comparison *comparison, const struct contender *contender)
{
    double start = now();
    for (int i = 0; i < comparison->repeats; i++) {
        contender->run();
    }
    if (comparison->timed_end != NULL) {
        comparison->timed_end();
    }
    double seconds = now() - start;
    if (comparison->untimed_end != NULL) {
        comparison->untimed_end();
    }
    return seconds / comparison->repeats;
}

void print_heading(void)
{
    printf("%-46s %11s %11s %9s %7s  %s\n", "microseconds for one", "Agate", "baseline", "more",
           "speed", "baseline is");
}

void compare(const struct comparison *comparison)
{
    static double ours[MAX_ROUNDS], theirs[MAX_ROUNDS];
    size_t rounds = comparison->rounds < MAX_ROUNDS ? (size_t) comparison->rounds : MAX_ROUNDS;
    time_round(comparison, &comparison->ours);
    time_round(comparison, &comparison->baseline);
    for (size_t round = 0; round < rounds; round++) {
        ours[round] = time_round(comparison, &comparison->ours);
        theirs[round] = time_round(comparison, &comparison->baseline);
    }
    double our_us = 1e6 * median(ours, rounds), their_us = 1e6 * median(theirs, rounds);
    printf("%-46s %11.3f %11.3f %+9.3f %6.2fx  %s\n", comparison->label, our_us, their_us,
           our_us - their_us, their_us / our_us, comparison->baseline.name);
    fflush(stdout);
}
