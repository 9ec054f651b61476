/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts which routes ran, for `agate-run --report`. */
#ifndef AGATE_MPI_REPORT_H
#define AGATE_MPI_REPORT_H

#include "layer.h"

enum route {
    ROUTE_HOST,
    ROUTE_STAGED,
    ROUTE_PACKED,
    ROUTE_MIRRORED,
    ROUTE_DIRECT,
    ROUTE_DEVICE_PACK,
    /* Fallbacks: these buffers are counted under one of the routes above as well. */
    ROUTE_OVER_LIMIT,
    ROUTE_PIN_FAILED,
    ROUTE_NOT_DIRECT,
    ROUTE_FAILED,
    ROUTE_COUNT
};

void report_add(enum route route, size_t bytes);

static inline void report_count(enum route route, size_t bytes)
{
    if (layer.report) {
        report_add(route, bytes);
    }
}

void report_set_rank(int rank);

/* Does nothing unless the report was asked for. */
void report_print(void);

#endif
