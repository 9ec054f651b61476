/* SPDX-License-Identifier: BSD-3-Clause */
#include "json.h"

#include "../util/json.h"

void json_string(const char *text)
{
    json_print_string(stdout, text);
}

void json_field(const char *name, const char *text)
{
    printf(", \"%s\": ", name);
    if (text != NULL) {
        json_string(text);
    } else {
        printf("null");
    }
}
