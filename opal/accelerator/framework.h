/* SPDX-License-Identifier: BSD-3-Clause */
/* The set of components. */
#ifndef OPAL_ACCELERATOR_FRAMEWORK_H
#define OPAL_ACCELERATOR_FRAMEWORK_H

#include "accelerator/component.h"

struct framework {
    struct component *components; /* all that were found, in order of name */
    int count;
    /* Those that were opened, so that a pointer query passes over no others. Ends with NULL. */
    struct component **opened;
    /* How many might own a pointer. With one, a copy need not ask whose its buffers are. */
    atomic_int vendors;
};

extern struct framework framework;

/* Loads and opens the selected components, and starts those asked for by name. The rest are left
 * dormant. framework_close() follows, also after a failure. */
agate_status_t framework_open(void);
void framework_close(void);

/* NULL if none was found. */
struct component *framework_find(const char *name);

/* Starts a dormant component. Its failure is not the caller's: it ends up skipped. */
void framework_wake(struct component *component);
void framework_wake_all(void);

/* Whether a component is live, waking it if the application has begun to use its driver. Until
 * then it can own no memory. */
static inline bool framework_in_use(struct component *component)
{
    if (component->state == COMPONENT_DORMANT &&
        (component->ops.driver_in_use == NULL || component->ops.driver_in_use())) {
        framework_wake(component);
    }
    return component->state == COMPONENT_LIVE;
}

#endif
