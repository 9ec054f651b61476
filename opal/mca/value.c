/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/value.h"

#include "util/base.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct word {
    const char *text;
    int64_t number;
};

static const struct word booleans[] = {
    {"true", 1},  {"t", 1}, {"yes", 1}, {"y", 1}, {"on", 1},  {"enabled", 1},
    {"false", 0}, {"f", 0}, {"no", 0},  {"n", 0}, {"off", 0}, {"disabled", 0},
};

static const struct word verbosities[] = {
    {"none", -1},
    {"error", AGATE_LOG_ERROR},
    {"component", AGATE_LOG_COMPONENT},
    {"warn", AGATE_LOG_WARN},
    {"info", AGATE_LOG_INFO},
    {"trace", AGATE_LOG_TRACE},
    {"debug", AGATE_LOG_DEBUG},
    {"max", 100},
};

/* The number is the shift. */
static const struct word suffixes[] = {
    {"", 0},    {"b", 0},    {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20},
    {"mb", 20}, {"mib", 20}, {"g", 30}, {"gb", 30}, {"gib", 30},
};

static bool find_word(const struct word *words, size_t count, const char *text, int64_t *number)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal_any_case(words[i].text, text)) {
            *number = words[i].number;
            return true;
        }
    }
    return false;
}

static bool parse_decimal(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0';
}

static bool parse_bool(const char *text, int64_t *number)
{
    if (parse_decimal(text, number)) {
        *number = *number != 0;
        return true;
    }
    return find_word(booleans, COUNT_OF(booleans), text, number);
}

static agate_status_t parse_integer(const agate_param_spec_t *spec, const char *text,
                                    int64_t *number)
{
    char *end;
    int64_t shift;
    errno = 0;
    int64_t digits = strtoll(text, &end, 0);
    bool overflow = errno == ERANGE;
    if (end == text || !find_word(suffixes, COUNT_OF(suffixes), end + strspn(end, " "), &shift)) {
        return FAIL(AGATE_ERR_CONFIG, "expected %s",
                    spec->type == AGATE_PARAM_SIZE
                        ? "a size: a whole number of bytes, with an optional suffix k, m or g"
                        : "a whole number");
    }
    if (overflow || __builtin_mul_overflow(digits, INT64_C(1) << shift, number)) {
        return FAIL(AGATE_ERR_CONFIG, "the number is too large");
    }
    if (spec->type == AGATE_PARAM_SIZE && *number < 0) {
        return FAIL(AGATE_ERR_CONFIG, "a size cannot be negative");
    }
    if (spec->min == 0 && spec->max == 0) {
        return AGATE_SUCCESS;
    }
    if (*number < spec->min) {
        return FAIL(AGATE_ERR_CONFIG, "it must be at least %" PRId64, spec->min);
    }
    if (*number > spec->max) {
        return FAIL(AGATE_ERR_CONFIG, "it must be at most %" PRId64, spec->max);
    }
    return AGATE_SUCCESS;
}

static bool parse_choice(const char *choices, const char *text, int64_t *number)
{
    for (*number = 0; *choices != '\0'; ++*number) {
        char word[64];
        int length = (int) strcspn(choices, ",");
        snprintf(word, sizeof word, "%.*s", length, choices);
        if (text_equal_any_case(word, text)) {
            return true;
        }
        choices += length + (choices[length] == ',');
    }
    return false;
}

agate_status_t value_parse(const agate_param_spec_t *spec, const char *text, int64_t *number)
{
    *number = 0;
    switch (spec->type) {
    case AGATE_PARAM_STRING:
        return AGATE_SUCCESS;
    case AGATE_PARAM_INT:
    case AGATE_PARAM_SIZE:
        return parse_integer(spec, text, number);
    case AGATE_PARAM_BOOL:
        return parse_bool(text, number)
                   ? AGATE_SUCCESS
                   : FAIL(AGATE_ERR_CONFIG, "expected true or false (or on/off, yes/no, 1/0)");
    case AGATE_PARAM_TRISTATE:
        if (text_equal_any_case(text, "auto") || strcmp(text, "-1") == 0) {
            *number = -1;
            return AGATE_SUCCESS;
        }
        return parse_bool(text, number) ? AGATE_SUCCESS
                                        : FAIL(AGATE_ERR_CONFIG, "expected true, false or auto");
    case AGATE_PARAM_VERBOSITY:
        if (find_word(verbosities, COUNT_OF(verbosities), text, number) ||
            (parse_decimal(text, number) && *number >= -1 && *number <= INT32_MAX)) {
            return AGATE_SUCCESS;
        }
        return FAIL(AGATE_ERR_CONFIG, "expected none, error, component, warn, info, trace, debug, "
                                      "max, or a number from -1 up");
    case AGATE_PARAM_CHOICE:
        return parse_choice(spec->choices, text, number)
                   ? AGATE_SUCCESS
                   : FAIL(AGATE_ERR_CONFIG, "expected one of %s", spec->choices);
    }
    return FAIL(AGATE_ERR_CONFIG, "its type, %d, is unknown to this libagate", (int) spec->type);
}

char *value_expand_home(const char *text)
{
    const char *home = secure_getenv("HOME");
    char *expanded = NULL;
    size_t size;
    FILE *out = open_memstream(&expanded, &size);
    if (out == NULL) {
        return NULL;
    }
    for (const char *at = text; *at != '\0'; at++) {
        bool begins_item = at == text || at[-1] == ':' || at[-1] == ',';
        if (begins_item && home != NULL && text_starts_with(at, "~/")) {
            fputs(home, out);
        } else {
            fputc(*at, out);
        }
    }
    if (fclose(out) != 0) {
        free(expanded);
        return NULL;
    }
    return expanded;
}
