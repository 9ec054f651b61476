/* SPDX-License-Identifier: BSD-3-Clause */
/* No devices, so every pointer is host memory. */
#include <agate/component.h>

AGATE_COMPONENT(null) = {
    AGATE_COMPONENT_HEADER,
    .name = "null",
    .description = "no accelerator: every pointer is host memory",
    .flags = AGATE_COMPONENT_FALLBACK,
};
