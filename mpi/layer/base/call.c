/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/call.h"

bool call_fail(struct call *call, int error_class, const char *reason)
{
    if (call->error == MPI_SUCCESS) {
        call->error = error_raise(call->subject, call->name, error_class, reason);
    }
    return false;
}

bool call_check(struct call *call, agate_status_t status)
{
    if (status != AGATE_SUCCESS && call->error == MPI_SUCCESS) {
        call->error = error_raise_agate(call->subject, call->name, status);
    }
    return status == AGATE_SUCCESS;
}

bool call_raise(struct call *call, struct failure *failure)
{
    if (failure_is_set(failure) && call->error == MPI_SUCCESS) {
        call->error = failure_raise(failure, call->subject, call->name);
    }
    return !failure_is_set(failure);
}

bool call_take_failure(struct call *call, struct failure *failure)
{
    bool is_well = call_raise(call, failure);
    failure_clear(failure);
    return is_well;
}
