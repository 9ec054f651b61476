/* SPDX-License-Identifier: BSD-3-Clause */
/* The grammars of values, selection lists and parameter files. */
#include "test/support/testing.h"

#include "mca/param_file.h"
#include "mca/selection.h"
#include "mca/value.h"

#include <stdio.h>
#include <stdlib.h>

static agate_param_spec_t spec_of(agate_param_type_t type)
{
    return (agate_param_spec_t){.name = "test", .type = type, .choices = "auto,staged,direct"};
}

START_TEST(valid_spellings_give_their_values)
{
    static const struct {
        agate_param_type_t type;
        const char *text;
        int64_t number;
    } cases[] = {
        {AGATE_PARAM_BOOL, "TRUE", 1},       {AGATE_PARAM_BOOL, "On", 1},
        {AGATE_PARAM_BOOL, "enabled", 1},    {AGATE_PARAM_BOOL, "y", 1},
        {AGATE_PARAM_BOOL, "-7", 1},         {AGATE_PARAM_BOOL, "OFF", 0},
        {AGATE_PARAM_BOOL, "f", 0},          {AGATE_PARAM_BOOL, "0", 0},
        {AGATE_PARAM_TRISTATE, "Auto", -1},  {AGATE_PARAM_TRISTATE, "yes", 1},
        {AGATE_PARAM_INT, "-12", -12},       {AGATE_PARAM_INT, "0x1b", 27},
        {AGATE_PARAM_INT, "010", 8},         {AGATE_PARAM_SIZE, "4k", 4096},
        {AGATE_PARAM_SIZE, "4MB", 4 << 20},  {AGATE_PARAM_SIZE, "4 MiB", 4 << 20},
        {AGATE_PARAM_SIZE, "3G", 3L << 30},  {AGATE_PARAM_SIZE, "0", 0},
        {AGATE_PARAM_VERBOSITY, "none", -1}, {AGATE_PARAM_VERBOSITY, "Debug", 80},
        {AGATE_PARAM_VERBOSITY, "15", 15},   {AGATE_PARAM_CHOICE, "Direct", 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        agate_param_spec_t spec = spec_of(cases[i].type);
        int64_t number;
        OK(value_parse(&spec, cases[i].text, &number));
        ck_assert_msg(number == cases[i].number, "%s gave %lld", cases[i].text, (long long) number);
    }
}
END_TEST

START_TEST(nothing_else_silently_becomes_a_number)
{
    static const struct {
        agate_param_type_t type;
        const char *text, *complaint;
    } cases[] = {
        {AGATE_PARAM_SIZE, "abc", "a size"},
        {AGATE_PARAM_SIZE, "", "a size"},
        {AGATE_PARAM_SIZE, "1.5G", "a size"},
        {AGATE_PARAM_SIZE, "1T", "a size"},
        {AGATE_PARAM_SIZE, "1,000", "a size"},
        {AGATE_PARAM_SIZE, "4kx", "a size"},
        {AGATE_PARAM_SIZE, "-1", "negative"},
        {AGATE_PARAM_SIZE, "99999999999g", "too large"},
        {AGATE_PARAM_INT, "08", "whole number"},
        {AGATE_PARAM_INT, "1e3", "whole number"},
        {AGATE_PARAM_INT, "99999999999999999999", "too large"},
        {AGATE_PARAM_BOOL, "", "true or false"},
        {AGATE_PARAM_BOOL, "auto", "true or false"},
        {AGATE_PARAM_TRISTATE, "maybe", "or auto"},
        {AGATE_PARAM_VERBOSITY, "loud", "debug"},
        {AGATE_PARAM_CHOICE, "stage", "auto,staged"},
    };
    int64_t number;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        agate_param_spec_t spec = spec_of(cases[i].type);
        FAILS(value_parse(&spec, cases[i].text, &number), AGATE_ERR_CONFIG, cases[i].complaint);
    }
    agate_param_spec_t bounded = {.type = AGATE_PARAM_INT, .min = 1, .max = 5};
    FAILS(value_parse(&bounded, "0", &number), AGATE_ERR_CONFIG, "at least 1");
    FAILS(value_parse(&bounded, "6", &number), AGATE_ERR_CONFIG, "at most 5");
}
END_TEST

START_TEST(home_is_expanded_at_the_start_of_each_item)
{
    setenv("HOME", "/home/u", 1);
    char *expanded = value_expand_home("~/a:~/b,/c/~/d:~e");
    ck_assert_str_eq(expanded, "/home/u/a:/home/u/b,/c/~/d:~e");
    free(expanded);
}
END_TEST

START_TEST(selection_includes_or_excludes)
{
    struct selection selection;
    OK(selection_parse(" cuda , ze,", &selection));
    ck_assert(selection_demands(&selection, "ze") && !selection_allows(&selection, "rocm"));
    OK(selection_parse("^^cuda,ze", &selection));
    ck_assert(!selection_allows(&selection, "ze") && selection_allows(&selection, "rocm"));
    ck_assert(!selection_demands(&selection, "ze") && !selection_demands(&selection, "rocm"));
    OK(selection_parse("CUDA,Sim", &selection));
    ck_assert(selection_demands(&selection, "cuda") && selection_demands(&selection, "sim"));
    OK(selection_parse("", &selection));
    ck_assert(selection_allows(&selection, "cuda") && !selection_demands(&selection, "cuda"));
    FAILS(selection_parse("cuda,^ze", &selection), AGATE_ERR_CONFIG, "only begin");
    FAILS(selection_parse("^", &selection), AGATE_ERR_CONFIG, "followed by");
    FAILS(selection_parse("a_name_that_is_far_too_long_for_a_component", &selection),
          AGATE_ERR_CONFIG, "limit");
}
END_TEST

static char transcript[1 << 16];

static agate_status_t transcribe(void *state, const char *name, const char *value, int line)
{
    size_t used = strlen(transcript);
    (void) state;
    snprintf(transcript + used, sizeof transcript - used, "%s[%s]%d ", name, value, line);
    return AGATE_SUCCESS;
}

static agate_status_t parse(const char *bytes, size_t size)
{
    transcript[0] = '\0';
    return param_file_parse("f.conf", bytes, size, transcribe, NULL);
}

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

struct bytes {
    const char *data;
    size_t size;
};

static const struct bytes as_people_save_them[] = {
    BYTES("a = 1\nb = x,y\n"),
    BYTES("a=1\nb=x,y"),
    BYTES("a = 1\r\nb = x,y\r\n\r\n"),
    BYTES("a = 1\rb = x,y\r"),
    BYTES("\xef\xbb\xbf"
          "a = 1\n\xef\xbb\xbf"
          "b = x,y\n"),
    BYTES("\ta\t=\t1\t\n  b \xc2\xa0=\xc2\xa0x,y\xc2\xa0 \n"),
    BYTES("a = \"1\"\nb = 'x,y' \n"),
    BYTES("a = \xe2\x80\x9c"
          "1\xe2\x80\x9d\nb = \xe2\x80\x98x,y\xe2\x80\x99\n"),
    BYTES("a = 1 # it's one\nb = \"x,y\"# = two\n# c = 3\n// d = 4\n"),
    BYTES("/* one */ a = 1 // one\nb = x,y /* and\nc = 3\n*/\n"),
    BYTES("a = 1# caf\xe9\nb = x,y#two\n"),
    BYTES("\xff\xfe"
          "a\0=\0"
          "1\0\r\0\n\0b\0=\0x\0,\0y\0"),
    BYTES("\xfe\xff\0a\0=\0"
          "1\0\n\0b\0=\0x\0,\0y"),
};

START_TEST(files_as_people_save_them_read_like_clean_ones)
{
    for (size_t i = 0; i < COUNT_OF(as_people_save_them); i++) {
        OK(parse(as_people_save_them[i].data, as_people_save_them[i].size));
        ck_assert_msg(strcmp(transcript, "a[1]1 b[x,y]2 ") == 0, "%zu gave %s", i, transcript);
    }
}
END_TEST

START_TEST(values_keep_what_only_looks_like_a_comment)
{
    static const char text[] = "a = /x//y/*\nb = \" # \"\nc =\nd = # none\ne = p=q\nf = //z\n";
    OK(parse(text, sizeof text - 1));
    ck_assert_str_eq(transcript, "a[/x//y/*]1 b[ # ]2 c[]3 d[]4 e[p=q]5 f[]6 ");
}
END_TEST

START_TEST(syntax_errors_name_the_file_and_the_line)
{
    static const struct {
        struct bytes text;
        const char *complaint;
    } cases[] = {
        {BYTES("a = 1\r\nb 2\n"), "f.conf:2: expected `name = value`"},
        {BYTES("= 1"), "f.conf:1: \"\" is not"},
        {BYTES("export a=1"), "\"export a\" is not"},
        {BYTES("\na = \"1\n"), "f.conf:2: the quote is never closed"},
        {BYTES("a = \"1\" 2"), "unexpected \"2\""},
        {BYTES("\n/* a = 1\n\n"), "f.conf:2: the comment is never closed"},
        {BYTES("a = 1\0b = 2"), "not text"},
        {BYTES("\xff\xfe"
               "a"),
         "not text"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS(parse(cases[i].text.data, cases[i].text.size), AGATE_ERR_CONFIG, cases[i].complaint);
    }
}
END_TEST

static agate_status_t try_as_every_type(void *state, const char *name, const char *value, int line)
{
    struct selection selection;
    int64_t number;
    *(bool *) state &= *name != '\0' && line > 0 && strpbrk(value, "\r\n") == NULL;
    for (agate_param_type_t type = 0; type <= AGATE_PARAM_CHOICE; type++) {
        agate_param_spec_t spec = spec_of(type);
        bool accepted = value_parse(&spec, value, &number) == AGATE_SUCCESS;
        if (accepted && type == AGATE_PARAM_SIZE) {
            *(bool *) state &= number >= 0 && strpbrk(value, "0123456789") != NULL;
        }
    }
    selection_parse(value, &selection);
    free(value_expand_home(value));
    return AGATE_SUCCESS;
}

START_TEST(fuzzed_files_are_read_or_refused_by_name)
{
    static const char *const splices[] = {"\"", "'",  "/*", "*/", "#",  "=",    "\n",       "\r",
                                          "^",  "~/", "0x", "g",  "99", "\xc2", "\xe2\x80", " "};
    random_seed(0);
    for (size_t round = fuzz_rounds(); round > 0; round--) {
        const struct bytes *seed =
            &as_people_save_them[random_below(COUNT_OF(as_people_save_them))];
        char text[256];
        size_t size = seed->size;
        memcpy(text, seed->data, size);
        for (size_t edits = 1 + random_below(12); edits > 0; edits--) {
            const char *splice = splices[random_below(COUNT_OF(splices))];
            size_t at = random_below(size + 1), length = strlen(splice);
            memmove(text + at + length, text + at, size - at);
            for (size_t i = 0; i < length; i++) {
                text[at + i] = splice[i];
            }
            size += length;
            text[random_below(random_below(8) == 0 ? size : sizeof text)] =
                (char) random_below(256);
        }
        bool sane = true;
        agate_status_t status = param_file_parse("f.conf", text, size - random_below(3) % size,
                                                 try_as_every_type, &sane);
        if (!sane || (status != AGATE_SUCCESS &&
                      (status != AGATE_ERR_CONFIG || !strstr(agate_error_detail(), "f.conf")))) {
            ck_abort_msg("%zu rounds before the end: %s", round, agate_error_detail());
        }
    }
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        valid_spellings_give_their_values,
        nothing_else_silently_becomes_a_number,
        home_is_expanded_at_the_start_of_each_item,
        selection_includes_or_excludes,
        files_as_people_save_them_read_like_clean_ones,
        values_keep_what_only_looks_like_a_comment,
        syntax_errors_name_the_file_and_the_line,
        fuzzed_files_are_read_or_refused_by_name,
    };
    return run_tests("grammar", tests, COUNT_OF(tests));
}
