/* SPDX-License-Identifier: BSD-3-Clause */
/* Other members' memory, as kernels on the streams reach it. The proxy cannot map that, so it asks
 * a progress hook to. A mapping is kept until its owner revokes the export. */
#ifndef AGATE_MPI_STREAM_MAPPING_H
#define AGATE_MPI_STREAM_MAPPING_H

#include "core/progress.h"
#include "stream/stream.h"
#include "transport/transport.h"

/* How long the proxy waits for a mapping before it takes the host's route. The hook may be held up
 * in the driver by a call that is waiting for the very message. */
enum { MAPPING_PATIENCE_NS = 100000000 };

/* Some of a member's memory. For an export the addresses are the owner's, and in the segment they
 * are offsets in the extent. */
struct remote_range {
    int owner;
    enum transport_kind transport;
    uint64_t object; /* the export, or the extent */
    uint64_t lower, upper;
};

struct remote_range remote_range_of(const struct remote_key *key, size_t size, int owner);

static inline bool remote_range_holds(const struct remote_range *outer,
                                      const struct remote_range *inner)
{
    return outer->owner == inner->owner && outer->transport == inner->transport &&
           outer->object == inner->object && outer->lower <= inner->lower &&
           inner->upper <= outer->upper;
}

/* A zeroed one is empty. */
struct mapping_use {
    struct mapping *mapping;
    char *memory;
    struct remote_range whole; /* all that is mapped with it */
};

/* Calls no driver, and is called again while it is pending. It first ends any earlier use. */
enum attach_result mapping_use(struct mapping_use *use, const struct remote_key *key, size_t size,
                               int owner, agate_device_t *device, uint64_t patience_ns);
void mapping_end_use(struct mapping_use *use);

progress_hook mappings_progress;

/* With the list's lock held, for a new stream: gives up the mappings that it does not reach. */
void mappings_admit(const struct stream *stream);

void mappings_stop(void);

#endif
