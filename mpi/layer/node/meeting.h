/* SPDX-License-Identifier: BSD-3-Clause */
/* How the ranks of a machine that run the layer find each other. They cannot ask through MPI,
 * because a rank without the layer would never answer. So each goes to a socket named after the
 * job before it starts MPI. The first to come is the host; once MPI has started, which every
 * library makes the ranks of a node do together, the host tells all who came who else did. */
#ifndef AGATE_MPI_NODE_MEETING_H
#define AGATE_MPI_NODE_MEETING_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_ATTENDEES = 1024 };

struct attendee {
    int world_rank;
    int world_size;
    bool wants_route;      /* one that does not turns the node-local route off for all */
    bool may_have_devices; /* if none may, the meeting ends at once */
};

struct agenda {
    /* On the host only, which has opened the segment: writes down the attendees, who are in order
     * of rank. Returns where in the segment, or 0. */
    uint64_t (*write_roster)(const struct attendee *attendees, int count);
    /* On each attendee, which has opened the segment too. */
    bool (*read_roster)(uint64_t offset, int count);
};

/* Before the library's MPI_Init. Never waits for another rank. */
void meeting_arrive(void);

/* After it. Gives every attendee the same answer: whether all have read the roster. */
bool meeting_hold(const struct attendee *self, const struct agenda *agenda);

/* Instead, if MPI did not start. */
void meeting_leave(void);

#endif
