/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages on standard error. By default only AGATE_LOG_ERROR is shown, and that level is for
 * what no status could tell the user. */
#ifndef OPAL_UTIL_LOG_H
#define OPAL_UTIL_LOG_H

#include "util/error.h"

#include <agate/component.h>

void log_set_verbosity(int verbosity);
void log_message(agate_log_level_t level, const char *format, ...) PRINTF_LIKE(2);

#endif
