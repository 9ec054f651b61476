/* SPDX-License-Identifier: BSD-3-Clause */
#include "differential.h"

enum { MAX_REQUESTS = 64 };

enum form {
    WAIT,
    TEST,
    WAITANY,
    TESTANY,
    WAITSOME,
    TESTSOME,
    WAITALL,
    TESTALL,
    PEEK,
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    PEEK_ANY,
    PEEK_SOME,
    PEEK_ALL,
#endif
    FORMS
};

/* One call of that form. Returns how many requests it reported, and which. */
static int call_once(enum form form, int count, MPI_Request *requests, int next, int *indices,
                     MPI_Status *statuses)
{
    int done = 1;
    __attribute__((unused)) int index;
    indices[0] = next;
    switch (form) {
    case WAIT:
        MUST(MPI_Wait(&requests[next], statuses));
        return 1;
    case TEST:
        MUST(MPI_Test(&requests[next], &done, statuses));
        return done;
    case PEEK:
        MUST(MPI_Request_get_status(requests[next], &done, statuses));
        return done;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    case PEEK_ANY:
        MUST(MPI_Request_get_status_any(1, &requests[next], &index, &done, statuses));
        return done;
    case PEEK_SOME:
        MUST(MPI_Request_get_status_some(1, &requests[next], &done, &index, statuses));
        return done;
    case PEEK_ALL:
        MUST(MPI_Request_get_status_all(1, &requests[next], &done, statuses));
        return done;
#endif
    case WAITANY:
        MUST(MPI_Waitany(count, requests, indices, statuses));
        return 1;
    case TESTANY:
        MUST(MPI_Testany(count, requests, indices, &done, statuses));
        return done;
    case WAITSOME:
        MUST(MPI_Waitsome(count, requests, &done, indices, statuses));
        return done;
    case TESTSOME:
        MUST(MPI_Testsome(count, requests, &done, indices, statuses));
        return done;
    default:
        MUST(form == WAITALL ? MPI_Waitall(count, requests, statuses)
                             : MPI_Testall(count, requests, &done, statuses));
        for (int i = 0; i < count; i++) {
            indices[i] = i;
        }
        return done ? count : 0;
    }
}

void complete(int count, MPI_Request *requests, completed_function *completed, void *context)
{
    enum form form = pick(FORMS);
    bool ignore = CHANCE(3);
    int first = pick(MAX_REQUESTS), indices[MAX_REQUESTS] = {0};
    MPI_Status statuses[MAX_REQUESTS];
    for (int finished = 0; finished < count;) {
        int reported = call_once(form, count, requests, (first + finished) % count, indices,
                                 ignore ? ignored_statuses : statuses);
        MUST(reported < 0 || (reported > 0 && indices[0] < 0) ? MPI_ERR_REQUEST : MPI_SUCCESS);
        for (int i = 0; i < reported && completed; i++) {
            completed(indices[i], ignore ? NULL : &statuses[i], context);
        }
        finished += reported;
    }
    if (form >= PEEK) {
        MUST(MPI_Waitall(count, requests, ignored_statuses));
    }
}
