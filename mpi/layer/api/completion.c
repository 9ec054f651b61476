/* SPDX-License-Identifier: BSD-3-Clause */
/* Every call that can tell the user that a request is complete: the data must be there by then. */
#include "api/interpose.h"
#include "coll/pattern.h"
#include "core/wait.h"

static inline int complete(const struct completion *completion)
{
    activity_describe_requests(completion->count, completion->requests, completion->waits);
    return wait_or_test(completion);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists. */
/* clang-format off */

#define REPORT(name, ...)                                                                          \
    complete(&(struct completion){.call = #name, .statuses = status, __VA_ARGS__})

#define COMPLETION(name, parameters, arguments, ...)                                               \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        return REPORT(name, __VA_ARGS__);                                                          \
    }

/* MPI 4.1's forms of MPI_Request_get_status. */
#define PEEK(name, parameters, arguments, ...)                                                     \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE(name, ON_NOTHING);                                                                 \
        return REPORT(name, __VA_ARGS__, .peeks = true);                                           \
    }

#define ONE(handle) .form = COMPLETE_ONE, .count = 1, .requests = (handle)
#define ARRAY(of) .form = (of), .count = count, .requests = (MPI_Request *) requests
#define ANY ARRAY(COMPLETE_ANY), .index = index
#define ALL ARRAY(COMPLETE_ALL)
#define SOME ARRAY(COMPLETE_SOME), .index = done, .indices = indices

COMPLETION(MPI_Wait, (MPI_Request *request, MPI_Status *status), (request, status),
           ONE(request), .waits = true)

COMPLETION(MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status),
           ONE(request), .flag = flag)

COMPLETION(MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status),
           (request, flag, status), ONE(&request), .flag = flag, .peeks = true)

COMPLETION(MPI_Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status),
           (count, requests, index, status), ANY, .waits = true)

COMPLETION(MPI_Testany,
           (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
           (count, requests, index, flag, status), ANY, .flag = flag)

PEEK(MPI_Request_get_status_any,
     (int count, const MPI_Request requests[], int *index, int *flag, MPI_Status *status),
     (count, requests, index, flag, status), ANY, .flag = flag)

COMPLETION(MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *status),
           (count, requests, status), ALL, .waits = true)

COMPLETION(MPI_Testall, (int count, MPI_Request requests[], int *flag, MPI_Status *status),
           (count, requests, flag, status), ALL, .flag = flag)

PEEK(MPI_Request_get_status_all,
     (int count, const MPI_Request requests[], int *flag, MPI_Status *status),
     (count, requests, flag, status), ALL, .flag = flag)

COMPLETION(MPI_Waitsome,
           (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *status),
           (count, requests, done, indices, status), SOME, .waits = true)

COMPLETION(MPI_Testsome,
           (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *status),
           (count, requests, done, indices, status), SOME)

PEEK(MPI_Request_get_status_some,
     (int count, const MPI_Request requests[], int *done, int indices[], MPI_Status *status),
     (count, requests, done, indices, status), SOME)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#ifdef MPICH_ABI
INTERPOSE(MPIX_Request_is_complete, (MPI_Request request), (request))
{
    int complete = 0;
    if (!handle_find(request)) {
        return REAL(MPIX_Request_is_complete) && REAL(MPIX_Request_is_complete)(request);
    }
    PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    return complete;
}
#endif
