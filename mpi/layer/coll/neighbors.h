/* SPDX-License-Identifier: BSD-3-Clause */
/* A rank's neighbours in the topology of its communicator. */
#ifndef AGATE_MPI_COLL_NEIGHBORS_H
#define AGATE_MPI_COLL_NEIGHBORS_H

#include "base/call.h"
#include "coll/args.h"
#include "core/comm.h"

/* Two ranks may be joined by several edges. A block goes to the one with the same tag. */
struct edge {
    int rank;
    int tag;
    bool is_twin; /* in a periodic dimension of one or two ranks, whose two edges lead to the same
                     one */
};

/* The input's blocks go to destinations, and the output's come from sources. */
struct neighbors {
    struct comm_part part;
    bool has_twins;
    struct {
        int count;
        struct edge *edges;
        bool *absent; /* which are MPI_PROC_NULL; NULL if none is */
    } sides[DIRECTIONS];
};

/* Found at first use. NULL without a topology, or with the error raised if memory ran out. */
const struct neighbors *neighbors_of(struct call *call, struct comm *comm);

/* Since MPI 4, what leaves along one twin edge arrives along the other. But many libraries pair
 * them in order, in some of their all-to-alls. A result must not depend on the route, so this finds
 * out what the library does in that call. */
bool library_pairs_twins_in_order(const struct coll_args *args);

/* Rewrites a queued all-to-all so that the library's nonblocking call pairs twin edges as MPI 4
 * says. `*arrays` becomes NULL, or new memory that `args` points into and the caller frees. Raises
 * its failure. */
bool neighbors_cross_twins(struct call *call, struct coll_args *args, struct comm *comm,
                           void **arrays);

#endif
