/* SPDX-License-Identifier: BSD-3-Clause */
/* One intercepted call. A wrapper describes its buffers with call_stage() and its like, which
 * rewrite the wrapper's own arguments to name host memory; then it calls the library with them:
 *
 *     call_stage(&call, &OPERAND(buffer, count, type), STAGE_READ);
 *     if (call_begin(&call)) {
 *         call.error = REAL(MPI_Send)(buffer, count, type, peer, tag, comm);
 *     }
 *     return call_end(&call);
 *
 * The first error is raised at once, and turns the remaining steps into clean-up. Arguments that
 * are plainly wrong are left alone, so that the library reports them as it always does. */
#ifndef AGATE_MPI_CALL_H
#define AGATE_MPI_CALL_H

#include "abandoned.h"
#include "error.h"
#include "requests.h"

/* A buffer as the program gave it, before any staging. */
struct original {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
};

struct call {
    const char *name;
    struct subject subject;
    int error;
    bool persistent;
    bool is_served;     /* the layer has done the work itself */
    bool concerns_team; /* a collective of a kind that its team counts; see coll/team.h */
    bool has_passed;    /* and that the team expects in the library */
    bool is_alone;      /* a send that is waited for before any other is made */
    bool is_uncounted;  /* it only asks where a buffer is, for no report */
    bool may_be_local;  /* a blocking receive, into `original`, that a member may send to */
    struct original original;
    struct operation *operation; /* of a persistent request that may take the node-local route */
    struct transfer *transfer;   /* NULL while every buffer is in host memory */
    MPI_Status *status;
    MPI_Status own_status;
};

#define CALL(function, on) ((struct call){.name = #function, .subject = (on)})

/* For WRAP to copy: compilers clear a struct of this size with an instruction that is slow to
 * start. */
extern const struct call blank_call;

static inline void call_name(struct call *call, const char *name, struct subject subject)
{
    call->name = name;
    call->subject = subject;
}

/* Points at a wrapper's arguments. */
struct operand {
    const void **address;
    MPI_Count count;
    MPI_Datatype *type;
};

#define OPERAND(buffer, elements, datatype)                                                        \
    ((struct operand){(const void **) &(buffer), elements, &(datatype)})

static inline struct original original_of(const struct operand *operand)
{
    return (struct original){*operand->address, operand->count, *operand->type};
}

enum {
    STAGE_READ = 1 << 0,
    STAGE_WRITE = 1 << 1,
    /* Keep the user's datatype, and lay the host copy out by it, as a reduction operator needs. */
    STAGE_MIRROR = 1 << 2
};

/* Where an operand's data is. `type` is NULL if there is no data, or no valid description of it. */
struct place {
    struct datatype *type;
    agate_device_t *device; /* NULL for host memory */
};

struct place call_locate(struct call *call, const struct operand *operand);

/* Stages an operand wherever it is. Returns NULL on failure. */
struct stage *call_stage_at(struct call *call, const struct operand *operand, struct place place,
                            unsigned how);

/* Stages an operand if it is on a device, and otherwise returns NULL. The caller may narrow the
 * stage's `load` and `store`. */
static inline struct stage *call_stage(struct call *call, const struct operand *operand,
                                       unsigned how)
{
    struct place place = call_locate(call, operand);
    return place.device ? call_stage_at(call, operand, place, how) : NULL;
}

/* The parts of call_stage_at(), for operands of other shapes. Each raises its own failure. */
bool call_may_have_device_buffers(const struct call *call);
bool call_add_transfer(struct call *call);
struct stage *call_add_stage(struct call *call);
bool call_accepts_type(struct call *call, struct datatype *type);
MPI_Datatype call_twin(struct call *call, struct datatype *type);
bool call_take_staging(struct call *call, struct stage *stage, agate_device_t *device, size_t size);

/* Raises an error unless the call has failed already. Both return whether all is well. */
bool call_fail(struct call *call, int error_class, const char *reason);
bool call_check(struct call *call, agate_status_t status);
#define call_out_of_memory(call) call_fail(call, MPI_ERR_NO_MEM, "out of host memory")

/* Makes sure that a receive that needs one has a status to look at. */
void call_watch_status(struct call *call, MPI_Status **status);

/* Has a later call on the subject complete the operation; see deferred.h. */
void call_defer(struct call *call, int target);

/* Copies the input to the host, and says whether to go on to the library. */
static inline bool call_begin(struct call *call)
{
    return call->error == MPI_SUCCESS && !call->is_served &&
           (!call->transfer || call->persistent ||
            call_check(call, transfer_start(call->transfer)));
}

/* In the library's place, if call_begin() said no. */
static inline void call_skip(const struct call *call)
{
    if (!call->is_served && call->error != MPI_SUCCESS) {
        error_note_no_effect(call->error);
    }
}

void call_conclude(struct call *call, const MPI_Request *request);

/* Ends a call that made `request`, or with NULL one that did not, and returns its error. It
 * `brings_news` if the program may conclude from its return that another rank has done something.
 */
static inline int call_end_as(struct call *call, const MPI_Request *request, bool brings_news)
{
    if (call->transfer || call->may_be_local || call->operation) {
        call_conclude(call, request);
    }
    if (brings_news) {
        abandoned_progress();
    }
    return call->error;
}

static inline int call_end_with(struct call *call, const MPI_Request *request)
{
    return call_end_as(call, request, !request);
}

static inline int call_end(struct call *call)
{
    return call_end_with(call, NULL);
}

#endif
