/* SPDX-License-Identifier: BSD-3-Clause */
/* One call that reports completions, of any form. */
#ifndef AGATE_MPI_CORE_COMPLETION_H
#define AGATE_MPI_CORE_COMPLETION_H

#include "core/request.h"

enum completion_form { COMPLETE_ONE, COMPLETE_ANY, COMPLETE_ALL, COMPLETE_SOME };

struct completion {
    const char *call;
    enum completion_form form;
    bool waits;
    bool is_for_wait; /* a test that is a step of the program's wait */
    bool peeks;       /* it leaves the requests as they are */
    int count;
    MPI_Request *requests;
    MPI_Status *statuses;
    int *flag;    /* unless it waits, or is of the form SOME */
    int *index;   /* for ANY; for SOME, how many */
    int *indices; /* for SOME */
};

/* Makes the library's call of that form. */
int completion_call_library(const struct completion *completion);

/* Whether it has all the pointers that its form needs; the library reports one that has not. */
bool completion_is_well_formed(const struct completion *completion);

/* Whether a test that has succeeded says that nothing is complete yet. */
bool completion_says_none(const struct completion *completion);
void completion_say_none(const struct completion *completion);

/* Raises the error for a request whose `refusal` is set. */
int completion_refuse(const struct completion *completion, const struct request *request);

/* Gives the program the outcome of the complete request at `index`, in the status at `position` of
 * `reported`, and ends it. Takes the call's error so far, and returns it. */
int completion_deliver(const struct completion *completion, int error, struct request *request,
                       int index, int position, int reported);

#endif
