/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the library may be used. */
#ifndef OPAL_UTIL_STATE_H
#define OPAL_UTIL_STATE_H

#include "util/error.h"

#include <stdatomic.h>

enum state { STATE_DOWN, STATE_UP, STATE_FORKED };

extern _Atomic enum state library_state;

agate_status_t state_refusal(const char *function);

/* Begins every public function that needs agate_init(). */
#define REQUIRE_INIT()                                                                             \
    do {                                                                                           \
        if (atomic_load_explicit(&library_state, memory_order_acquire) != STATE_UP) {              \
            return state_refusal(__func__);                                                        \
        }                                                                                          \
    } while (0)

#endif
