/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_ACCELERATOR_EVENT_H
#define OPAL_ACCELERATOR_EVENT_H

#include "accelerator/marker.h"

/* A shared event in the caller's context: a new one, or with a token another process's. */
agate_status_t event_create_shared(agate_device_t *device, const agate_share_token_t *token,
                                   agate_event_t **event);

/* A further handle to a shared event of this process, found by its id. */
agate_status_t event_alias(uint64_t id, agate_event_t **event);

/* The id and device of an event that agate_event_create_shared() made. */
agate_status_t event_identify(agate_event_t *event, uint64_t *id, agate_device_t **device);

agate_status_t event_export_token(uint64_t id, agate_share_token_t *token);

void events_destroy_all(void);

#endif
