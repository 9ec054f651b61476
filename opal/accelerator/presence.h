/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether another process works on a device, which no driver tells. Each process that does binds
 * one of two abstract socket names that are made from the device's UUID, and so can look for the
 * other. The kernel frees a name when its process ends. Only processes that use libagate in the
 * same network namespace are seen, so only speed may depend on the answer. */
#ifndef OPAL_ACCELERATOR_PRESENCE_H
#define OPAL_ACCELERATOR_PRESENCE_H

#include <agate/device.h>

#include <pthread.h>
#include <stdatomic.h>

struct presence {
    const uint8_t *uuid;
    _Atomic int64_t valid_until_ms;
    atomic_bool has_company;
    pthread_mutex_t lock; /* for the rest */
    int socket;           /* or -1 */
    int slot;             /* which name it holds, or -1 */
};

/* Takes no name yet. `uuid` must outlast it. */
void presence_init(struct presence *presence, const uint8_t *uuid);
void presence_destroy(struct presence *presence);

/* Shows this process to the others from now on, and says whether there is one. The answer may be
 * some milliseconds old, and is false if no socket can be had. */
bool presence_has_company(struct presence *presence);

#endif
