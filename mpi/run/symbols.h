/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads what shared libraries export, without loading them. */
#ifndef AGATE_RUN_SYMBOLS_H
#define AGATE_RUN_SYMBOLS_H

#include <stdbool.h>

/* Whether `library` and `candidate` both export a function that `layer` does not. A file that
 * cannot be read exports nothing. */
bool covers_more(const char *candidate, const char *layer, const char *library);

#endif
