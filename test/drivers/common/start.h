/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting a stand-in driver's engine. STANDIN_SEED seeds the interleaving, STANDIN_MAX_DELAY_MS is
 * how long work waits to be asked for, and STANDIN_FAIL is a rule for sim_set_failure(). With
 * STANDIN_TOUCH=1, allocations of whole host pages touch. placement.h has more. */
#ifndef TEST_DRIVERS_COMMON_START_H
#define TEST_DRIVERS_COMMON_START_H

#include "components/sim/control.h"
#include "placement.h"

#define STANDIN_DEVICE_MEMORY ((size_t) 16 << 30)

/* The number in an environment variable. */
long standin_setting(const char *name, long fallback);

/* For behaviour that the vendor's documents leave open. It is true for the default seed. */
bool standin_seed_is_odd(void);

/* False if there is no device, or the vendor's `init_call` is to fail. */
bool standin_start(int device_count, const char *init_call);

/* At exit. It does nothing in a forked child, where a thread that is gone may hold the lock. */
void standin_stop(void);

#endif
