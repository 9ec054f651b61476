/* SPDX-License-Identifier: BSD-3-Clause */
/* What makes the stand-in libamdhip64.so.5. */
#include "../standin.h"

const struct abi abi = {.version = 50221153,
                        .host_type = 0,
                        .device_type = 1,
                        .without_device = hipErrorInvalidDevice,
                        .reads_unknown_pointers = true};
