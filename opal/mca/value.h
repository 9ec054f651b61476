/* SPDX-License-Identifier: BSD-3-Clause */
/* The grammar of a parameter's value. */
#ifndef OPAL_MCA_VALUE_H
#define OPAL_MCA_VALUE_H

#include <agate/component.h>

/* Reads trimmed `text` as `spec`'s type. On failure the detail says what was expected. */
agate_status_t value_parse(const agate_param_spec_t *spec, const char *text, int64_t *number);

/* A copy of `text` in which "~/" at the start, or after a colon or comma, is the home folder.
 * NULL without memory. */
char *value_expand_home(const char *text);

#endif
