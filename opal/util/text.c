/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/text.h"

#include "util/base.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

enum { LONGEST_COMPARED = 96 };

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int to_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

char *text_trim(char *text)
{
    while (is_space(*text) || text_starts_with(text, NO_BREAK_SPACE)) {
        text += is_space(*text) ? 1 : 2;
    }
    size_t length = strlen(text);
    for (;;) {
        if (length >= 1 && is_space(text[length - 1])) {
            length -= 1;
        } else if (length >= 2 && text_starts_with(text + length - 2, NO_BREAK_SPACE)) {
            length -= 2;
        } else {
            text[length] = '\0';
            return text;
        }
    }
}

char *text_next_item(char **list, const char *separators)
{
    while (*list != NULL) {
        char *item = text_trim(strsep(list, separators));
        if (*item != '\0') {
            return item;
        }
    }
    return NULL;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_equal_any_case(const char *a, const char *b)
{
    while (*a != '\0' && to_lower(*a) == to_lower(*b)) {
        a++;
        b++;
    }
    return *a == *b;
}

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_COMPARED);
    size_t b_length = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++) {
        row[j] = j;
    }
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (to_lower(a[i - 1]) != to_lower(b[j - 1]));
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->typed, candidate);
    if (strlen(suggestion->typed) >= 4 && strstr(candidate, suggestion->typed) != NULL) {
        distance = min_size(distance, 2); /* a forgotten prefix */
    }
    bool close = distance <= (strlen(candidate) + 1) / 2;
    if (close && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
