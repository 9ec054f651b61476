/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef COMPONENTS_TRY_H
#define COMPONENTS_TRY_H

#include <agate/base.h>

/* Returns from the caller with the status, unless it is AGATE_SUCCESS. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        agate_status_t try_status_ = (call);                                                       \
        if (try_status_ != AGATE_SUCCESS) {                                                        \
            return try_status_;                                                                    \
        }                                                                                          \
    } while (0)

#endif
