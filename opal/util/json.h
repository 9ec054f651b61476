/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands alone, so that the MPI layer can compile it in. */
#ifndef OPAL_UTIL_JSON_H
#define OPAL_UTIL_JSON_H

#include <stdio.h>

/* Prints any bytes as a valid string of JSON, with its quotes. */
void json_print_string(FILE *out, const char *text);

#endif
