/* SPDX-License-Identifier: BSD-3-Clause */
/* A marker is one record of a pooled vendor event: a point in a stream that never moves. */
#ifndef OPAL_ACCELERATOR_MARKER_H
#define OPAL_ACCELERATOR_MARKER_H

#include "accelerator/stream.h"

struct marker {
    struct marker *next_idle;
    struct context *context;
    agate_vendor_event_t vendor;
    atomic_size_t references;
    bool shared; /* with other processes; so it is recorded in place, and never pooled */
};

agate_status_t marker_record(agate_stream_t *stream, struct marker **marker);

/* See agate_event_record_default(). Gives NULL if it had to wait for the work instead. */
agate_status_t marker_record_default(struct context *context, struct marker **marker);

/* Creates a shared event, or with a token opens another process's. */
agate_status_t marker_create_shared(struct context *context, const agate_share_token_t *token,
                                    struct marker **marker);

/* These take NULL, which stands for a point that has passed. */
struct marker *marker_retain(struct marker *marker);
void marker_release(struct marker *marker);
agate_status_t marker_sync(struct marker *marker);
agate_status_t marker_query(struct marker *marker, bool *done);
agate_status_t marker_hold_back(struct marker *marker, agate_stream_t *stream);

/* Whether the work before it can no longer run, be it done, failed or gone with its context. */
bool marker_passed(struct marker *marker);

void marker_pool_drain(struct context *context);

#endif
