/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_UTIL_CLOCK_H
#define OPAL_UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Monotonic milliseconds, as of the kernel's latest tick. Cheap enough to read for every copy. */
static inline int64_t clock_coarse_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t clock_precise_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

#endif
