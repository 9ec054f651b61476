/* SPDX-License-Identifier: BSD-3-Clause */
#include "report.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Open MPI carries on after a failed pointer query, and makes one for every message. */
enum { MAX_REPORTS = 10 };

void report(const char *format, ...)
{
    static _Atomic uint64_t reports;
    uint64_t number = ++reports;
    if (number > MAX_REPORTS) {
        return;
    }
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* One write, so that the lines of different ranks do not mix. */
    fprintf(stderr, "agate[%ld]: %s%s\n", (long) getpid(), text,
            number == MAX_REPORTS ? " (further failures are not shown)" : "");
}

void report_failure(const char *operation, const char *cause)
{
    report("Open MPI's accelerator operation %s failed: %s", operation, cause);
}

int opal_code(agate_status_t status)
{
    switch (status) {
    case AGATE_SUCCESS:
        return OPAL_SUCCESS;
    case AGATE_ERR_INVALID_ARGUMENT:
        return OPAL_ERR_BAD_PARAM;
    case AGATE_ERR_NO_MEMORY:
        return OPAL_ERR_OUT_OF_RESOURCE;
    case AGATE_ERR_UNSUPPORTED:
        return OPAL_ERR_NOT_SUPPORTED;
    case AGATE_ERR_NOT_FOUND:
        return OPAL_ERR_NOT_FOUND;
    default:
        return OPAL_ERROR;
    }
}
