/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/stall.h"

#include "base/backoff.h"

#include <stdio.h>

static const char *likely_cause(const struct comm *comm, const struct stall *stall)
{
    int member = comm_member(comm, stall->rank);
    if (stall->cause) {
        return stall->cause;
    }
    if (member != NO_MEMBER && node_member(member)->state >= MEMBER_SENDS_NO_MORE) {
        return "that rank has called MPI_Finalize with no call that matches this one";
    }
    return "the other side has yet to queue its part, or has made a call that does not match this "
           "one. Or a call that waits for the whole device (cudaFree, a synchronisation, a "
           "kernel's "
           "first launch) has come between a queued wait and the send that it depends on; see "
           "\"Deadlocks\" in streams.md";
}

static void print(const struct comm *comm, const char *call, const struct stall *stall,
                  uint64_t waited)
{
    char name[MPI_MAX_OBJECT_NAME] = "", rank[32] = "other ranks", tag[32] = "";
    int length = 0, world_rank;
    REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &world_rank);
    if (comm->handle != MPI_COMM_NULL) {
        REAL(MPI_Comm_get_name)(comm->handle, name, &length);
    }
    if (stall->rank != MPI_ANY_SOURCE) {
        snprintf(rank, sizeof rank, "rank %d", stall->rank);
    }
    if (stall->tag != MPI_ANY_TAG) {
        snprintf(tag, sizeof tag, " with tag %d", stall->tag);
    }
    fprintf(stderr,
            "agate[rank %d]: a stream has waited %.3g s in %s on %s, for %s %s%s. The likely "
            "cause: %s.\n",
            world_rank, (double) waited / 1e9, call, length > 0 ? name : "its communicator",
            stall->what, rank, tag, likely_cause(comm, stall));
}

void stall_note(struct stream *stream, const struct comm *comm, const char *call,
                const struct stall *stall, uint64_t *since)
{
    if (!stall) {
        *since = 0;
        return;
    }
    uint64_t waited = waited_ns(since, clock_ns());
    uint64_t asked_at = activity_asked_at;
    bool is_overdue =
        layer.stream_stall_ms > 0 && waited / 1000000 >= (uint64_t) layer.stream_stall_ms;
    if ((is_overdue && !stream->has_reported_stall) ||
        asked_at > MAX(*since, stream->answered_at)) {
        stream->has_reported_stall |= is_overdue;
        stream->answered_at = asked_at;
        print(comm, call, stall, waited);
    }
}
