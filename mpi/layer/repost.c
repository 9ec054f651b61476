/* SPDX-License-Identifier: BSD-3-Clause */
#include "repost.h"

#include "live_comms.h"

#include <limits.h>

bool repost_is_possible(const struct transfer *receive)
{
    return receive->envelope.is_known && receive->stages[0].host.size <= INT_MAX &&
           comm_is_live(receive->subject.comm);
}

/* A program that expects no message may have freed the buffer. */
static bool is_still_on_device(const struct region *user)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    agate_status_t status = user->layout ? agate_layout_query(user->base, user->layout, &info)
                                         : agate_pointer_query(user->base, &info);
    return status == AGATE_SUCCESS && is_on_device(&info);
}

agate_status_t repost(struct transfer *receive)
{
    const struct stage *stage = &receive->stages[0];
    agate_status_t status =
        is_still_on_device(&stage->user) ? transfer_watch_output(receive) : AGATE_SUCCESS;

    /* In any case, since a sender may be waiting for it. */
    MPI_Request request;
    if (REAL(MPI_Irecv)(stage->host.base, (int) stage->host.size, MPI_PACKED,
                        receive->envelope.source, receive->envelope.tag, receive->subject.comm,
                        &request) == MPI_SUCCESS) {
        REAL(MPI_Request_free)(&request);
    }
    return status;
}
