/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a small reduction as one launch on each rank; see <agate/flagged_reduce.h>. The kernels
 * wait for each other, so it is only for ranks whose kernels run at once. */
#ifndef AGATE_MPI_COLL_FLAGGED_H
#define AGATE_MPI_COLL_FLAGGED_H

#include "coll/intra.h"

struct flagged {
    struct intra *intra; /* which takes the call over if a rank cannot launch its kernel */
    agate_flagged_reduce_t reduction;
    bool is_queued;
    int attached_count;
    void *inboxes[AGATE_FLAGGED_MAX_PARTIES];
    struct attachment attachments[AGATE_FLAGGED_MAX_PARTIES];
};

/* Before the assembly, for a pattern with a device: the key of this rank's inbox, or NULL if the
 * call is not one for that. */
const struct remote_key *flagged_offer(struct node_comm *node_comm, const struct pattern *pattern);

/* After it, if every rank has offered an inbox. */
void flagged_add(struct flagged *flagged, struct intra *intra);

#endif
