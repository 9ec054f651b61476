/* SPDX-License-Identifier: BSD-3-Clause */
/* One intercepted call. Its first error is raised at once, and turns the remaining steps into
 * clean-up. Arguments that are plainly wrong are left alone, so that the library reports them as it
 * always does. */
#ifndef AGATE_MPI_BASE_CALL_H
#define AGATE_MPI_BASE_CALL_H

#include "base/failure.h"
#include "base/layer.h"

struct request;
struct staging;

struct call {
    const char *name;
    struct subject subject;
    int error;
    bool may_be_direct;      /* a library that takes device memory at all takes it in this call */
    struct staging *staging; /* NULL while every buffer is in host memory; see transport/stage.h */
    struct request *request; /* the one that it is about to return, if that is the layer's */
};

#define CALL(function, on) ((struct call){.name = #function, .subject = (on)})

/* Each raises an error unless the call has failed already, and returns whether all is well. */
bool call_fail(struct call *call, int error_class, const char *reason);
bool call_check(struct call *call, agate_status_t status);
bool call_raise(struct call *call, struct failure *failure);
bool call_take_failure(struct call *call, struct failure *failure); /* and clears it */

static inline bool call_out_of_memory(struct call *call)
{
    call_fail(call, MPI_ERR_NO_MEM, "out of host memory");
    return false;
}

/* For a function of the layer's own, which no library would refuse. */
static inline bool call_require_mpi(struct call *call)
{
    return layer.active || call_fail(call, MPI_ERR_OTHER, "MPI is not initialised");
}

/* For a call that has failed before it reached the library. Returns its error. */
static inline int call_refuse(const struct call *call)
{
    if (call->error != MPI_SUCCESS) {
        error_note_no_effect(call->error);
    }
    return call->error;
}

#endif
