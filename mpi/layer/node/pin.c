/* SPDX-License-Identifier: BSD-3-Clause */
#include "pin.h"

#include "../report.h"

static bool is_pinned(const void *memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(memory, &info) == AGATE_SUCCESS && info.kind == AGATE_MEMORY_PINNED;
}

void pin_refresh(struct pin *pin, agate_device_t *device, void *memory, size_t size)
{
    if (is_pinned(memory) || atomic_flag_test_and_set(&pin->is_changing)) {
        return;
    }
    if (!pin->was_refused && !is_pinned(memory)) {
        pin_release(pin);
        pin->was_refused =
            agate_mem_register(device, memory, size, &pin->registration) != AGATE_SUCCESS;
        if (pin->was_refused) {
            pin->registration = NULL;
            report_count(ROUTE_PIN_FAILED, size);
        }
    }
    atomic_flag_clear(&pin->is_changing);
}

void pin_release(struct pin *pin)
{
    agate_registration_release(pin->registration);
    pin->registration = NULL;
}
