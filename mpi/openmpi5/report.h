/* SPDX-License-Identifier: BSD-3-Clause */
/* Open MPI takes only a number from a component, and then ignores it or aborts. So the cause of a
 * failure is printed here, or nobody would see it. */
#ifndef OPENMPI5_REPORT_H
#define OPENMPI5_REPORT_H

#include "interface.h"

#include <agate/agate.h>

/* One line on standard error. A process prints only its first few. */
__attribute__((cold, format(printf, 1, 2))) void report(const char *format, ...);

/* Open MPI's nearest code for a status. */
int opal_code(agate_status_t status);

/* refuse() and outcome() do this, and return the code for Open MPI. */
__attribute__((cold)) void report_failure(const char *operation, const char *cause);

static inline int refuse(const char *operation, int code, const char *cause)
{
    report_failure(operation, cause);
    return code;
}

static inline int outcome(const char *operation, agate_status_t status)
{
    return status == AGATE_SUCCESS ? OPAL_SUCCESS
                                   : refuse(operation, opal_code(status), agate_error_detail());
}

/* These return from the operation that they are written in. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        agate_status_t status_ = (call);                                                           \
        if (status_ != AGATE_SUCCESS) {                                                            \
            return outcome(__func__, status_);                                                     \
        }                                                                                          \
    } while (0)

#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if ((pointer) == NULL) {                                                                   \
            return refuse(__func__, OPAL_ERR_BAD_PARAM, #pointer " is NULL");                      \
        }                                                                                          \
    } while (0)

#endif
