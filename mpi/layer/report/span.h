/* SPDX-License-Identifier: BSD-3-Clause */
/* Brackets each call of the program's, for the report and for a job that is asked what it waits
 * for. */
#ifndef AGATE_MPI_REPORT_SPAN_H
#define AGATE_MPI_REPORT_SPAN_H

#include "base/report.h"

void span_open(void);
void span_close(int error);
void span_note_staging_cause(void);

/* Whether the present call is the outermost one, and is being counted. */
static inline bool span_is_counted(void)
{
    return activity.is_counted && activity.depth == 1;
}

static inline void span_begin(const char *call)
{
    if (activity.depth++ != 0) {
        return;
    }
    activity.call = call;
    activity.with.role = ROLE_NONE;
    activity.awaited = 0;
    activity.made = NULL;
    if (__builtin_expect(!activity.is_listed || layer.report, false)) {
        span_open();
    }
}

/* Returns the call's error. */
static inline int span_end(int error)
{
    if (--activity.depth != 0) {
        return error;
    }
    if (activity.made && error == MPI_SUCCESS) {
        activity_note_request(*activity.made);
    }
    if (__builtin_expect(activity.is_counted, false)) {
        span_close(error);
    }
    return error;
}

#endif
