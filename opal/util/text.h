/* SPDX-License-Identifier: BSD-3-Clause */
/* Strings as people type them. Nothing here depends on the locale. */
#ifndef OPAL_UTIL_TEXT_H
#define OPAL_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Cuts white space, and non-breaking spaces, from both ends in place. */
char *text_trim(char *text);

/* Takes the next trimmed, non-empty item from a list that it overwrites; NULL at the end. */
char *text_next_item(char **list, const char *separators);

bool text_starts_with(const char *text, const char *prefix);
bool text_equal_any_case(const char *a, const char *b);

/* Finds the candidate that a typo most likely meant: start with {.typed = ...}, offer each. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL if none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

#endif
