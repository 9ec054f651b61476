/* SPDX-License-Identifier: BSD-3-Clause */
#include "json.h"

#include <stdbool.h>
#include <stdint.h>

/* The length of the UTF-8 character at `text`, or 0 if it is not one. */
static int character_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = __builtin_clz(~((unsigned) *text << 24));
    if (length < 2 || length > 4) {
        return length == 0;
    }
    uint32_t code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void json_print_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *) text; *at != '\0';) {
        int length = character_length(at);
        if (length == 0 || *at < 0x20) {
            fprintf(out, "\\u%04x", length == 0 ? 0xfffd : *at);
        } else {
            fprintf(out, "%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length,
                    (const char *) at);
        }
        at += length > 0 ? length : 1;
    }
    fputc('"', out);
}
