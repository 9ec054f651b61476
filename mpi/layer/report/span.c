/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/span.h"

#include "core/comm.h"
#include "report/traffic.h"

void span_open(void)
{
    if (!activity.is_listed) {
        activity_list();
    }
    activity.blocks = activity.is_persistent = false;
    activity.is_counted = layer.report && layer.active;
    if (activity.is_counted) {
        report_begin_call();
    }
}

static enum route find_staging_cause(struct counterpart with)
{
    bool is_message = with.role == ROLE_SEND || with.role == ROLE_RECEIVE;
    const struct comm *comm =
        is_message || with.role == ROLE_COLLECTIVE ? comm_find(with.comm) : NULL;
    if (!comm) {
        return ROUTE_NONE;
    }
    bool is_local = is_message && with.peer != MPI_ANY_SOURCE
                        ? comm_route(comm, with.peer) != NO_MEMBER
                        : comm->id != 0 && node.is_open && comm_is_within_node(comm);
    return comm_node_route(comm) == NODE_ROUTE_OFF ? CAUSE_ROUTE_OFF
           : is_local        ? (is_message ? CAUSE_UNSUITED_MESSAGE : ROUTE_NONE)
           : network.is_open ? CAUSE_SHORT
                             : CAUSE_STRANGER;
}

void span_note_staging_cause(void)
{
    report_note_staging_cause(find_staging_cause(activity.with));
}

void span_close(int error)
{
    activity.is_counted = false;
    activity.depth++; /* the library may call the layer */
    traffic_end_call(error == MPI_SUCCESS, activity.is_persistent ? activity.made : NULL);
    report_end_call();
    activity.depth--;
}
