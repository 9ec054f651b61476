/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static int shown_up_to = AGATE_LOG_ERROR;

void log_set_verbosity(int verbosity)
{
    shown_up_to = verbosity;
}

void log_message(agate_log_level_t level, const char *format, ...)
{
    if ((int) level > shown_up_to) {
        return;
    }
    char text[2 * ERROR_DETAIL_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    /* One write, so that the lines of different ranks do not mix. */
    fprintf(stderr, "agate[%ld]: %s\n", (long) getpid(), text);
}
