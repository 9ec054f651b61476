/* SPDX-License-Identifier: BSD-3-Clause */
/* An error that is found on one thread or in one call, and raised in another. */
#ifndef AGATE_MPI_NODE_FAILURE_H
#define AGATE_MPI_NODE_FAILURE_H

#include "../error.h"

#include <stdlib.h>
#include <string.h>

/* A zeroed one is no failure. */
struct failure {
    int error_class;
    char *reason; /* NULL if there was no memory for it */
};

/* The first one stands. */
static inline void failure_set(struct failure *failure, int error_class, const char *reason)
{
    if (failure->error_class == MPI_SUCCESS) {
        *failure = (struct failure){error_class, strdup(reason)};
    }
}

/* From this thread's latest failure in libagate. */
static inline void failure_set_agate(struct failure *failure, agate_status_t status)
{
    failure_set(failure, error_class_of_agate(status), agate_error_detail());
}

static inline const char *failure_reason(const struct failure *failure)
{
    return failure->reason ? failure->reason : "out of host memory";
}

static inline void failure_clear(struct failure *failure)
{
    free(failure->reason);
    *failure = (struct failure){0};
}

#endif
