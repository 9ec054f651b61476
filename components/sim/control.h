/* SPDX-License-Identifier: BSD-3-Clause */
/* A way for tests to reach the engine inside the sim component or a stand-in driver, each of which
 * has a private copy. Not installed, and not a stable interface. */
#ifndef SIM_CONTROL_H
#define SIM_CONTROL_H

#include "engine/engine.h"

#include <agate/component.h>

/* A stand-in driver exports one of these as `agate_standin_probe`. */
struct sim_probe {
    void (*get_stats)(struct sim_stats *stats);
    bool (*set_failure)(const char *rule);
};

/* What an application would do through a vendor's own interface. */
struct sim_control {
    struct sim_probe probe;
    __typeof__(sim_context_create) *context_create;
    __typeof__(sim_context_destroy) *context_destroy;
    __typeof__(sim_alloc) *alloc;
    __typeof__(sim_pin) *pin;
    __typeof__(sim_map) *map;
    __typeof__(sim_release) *release;
    __typeof__(sim_reserve) *reserve;
    __typeof__(sim_unreserve) *unreserve;
    __typeof__(sim_create_backing) *create_backing;
    sim_context_t *(*current)(void); /* the calling thread's */
    sim_context_t (*default_context)(int ordinal);
};

/* The type of the component's one symbol. */
struct sim_component {
    agate_component_t descriptor;
    const struct sim_control *control;
};

#endif
