/* SPDX-License-Identifier: BSD-3-Clause */
/* Algorithm selection: decides whether a blocking collective leaves the library's algorithm, and if
 * so runs it. */
#ifndef AGATE_MPI_COLL_SELECT_H
#define AGATE_MPI_COLL_SELECT_H

#include "base/call.h"
#include "base/report.h"
#include "coll/args.h"
#include "core/comm.h"

enum selected {
    SELECTED_DEVICE,  /* the call is over, on every rank */
    SELECTED_STAGING, /* its buffers have yet to be staged */
    SELECTED_LIBRARY, /* they are known to be in host memory, or the call has failed */
};

struct selection {
    struct comm *comm;
    bool is_counted; /* a collective of a kind that the node's ranks count; see node_comm.h */
    bool has_passed; /* and that they expect in the library */
    enum route fallback;
};

enum selected coll_select_route(struct call *call, const struct coll_args *args,
                                struct selection *selection);

static inline enum selected coll_select(struct call *call, const struct coll_args *args,
                                        struct selection *selection)
{
    enum coll_type type = args->type;
    selection->is_counted =
        node.is_open && args->receive.displacement_width == 0 &&
        (type == COLL_ALLREDUCE || type == COLL_BCAST || type == COLL_REDUCE ||
         type == COLL_ALLGATHER || type == COLL_ALLTOALL || type == COLL_REDUCE_SCATTER);
    return selection->is_counted ? coll_select_route(call, args, selection) : SELECTED_STAGING;
}

/* After a counted call has gone to the library: reports its fallback, and tells the other ranks if
 * it was refused. */
__attribute__((cold)) void selection_conclude(struct call *call, const struct selection *selection);

#endif
