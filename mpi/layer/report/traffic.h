/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes that go between this rank and each other one, for the report's map. Only one end counts
 * each transfer. A call's wrapper lists them, and they count if the call succeeds. */
#ifndef AGATE_MPI_REPORT_TRAFFIC_H
#define AGATE_MPI_REPORT_TRAFFIC_H

#include "coll/args.h"

/* `rank` is one of the communicator's peers, or of the window's group. */
void traffic_list_send(MPI_Comm comm, int rank, MPI_Count count, MPI_Datatype type);
void traffic_list_access(MPI_Win window, int rank, MPI_Count count, MPI_Datatype type,
                         bool fetches);

/* An allreduce, a reduce-scatter or a scan has no pairs of ranks, and lists nothing. */
void traffic_list_collective(const struct coll_args *args);

/* Lists what a persistent request listed when it was made. */
void traffic_list_start(MPI_Request request);

/* The request has a new handle, or with MPI_REQUEST_NULL has been freed. */
void traffic_move_request(MPI_Request from, MPI_Request to);

/* With `persistent`, what was listed is kept for each start of that request. */
void traffic_end_call(bool has_succeeded, const MPI_Request *persistent);

/* Between two ranks of MPI_COMM_WORLD. */
struct flow_total {
    int from, to;
    uint64_t bytes;
};

/* Returns how many there are, in memory that the caller frees. */
size_t traffic_get(int own_rank, struct flow_total **flows);

void traffic_stop(void);

#endif
