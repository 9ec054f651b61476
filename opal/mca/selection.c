/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/selection.h"

#include "util/base.h"
#include "util/text.h"

#include <stdlib.h>

void component_name_copy(char name[COMPONENT_NAME_SIZE], const char *text, size_t length)
{
    /* Not tolower(), which in a Turkish locale leaves the I of "SIM" as it is. */
    for (size_t i = 0; i < length; i++) {
        name[i] = (char) (text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    }
    name[length] = '\0';
}

static agate_status_t parse_in_place(char *list, struct selection *selection)
{
    list = text_trim(list);
    *selection = (struct selection){.excludes = *list == '^'};
    list += strspn(list, "^");
    if (strchr(list, '^') != NULL) {
        return FAIL(AGATE_ERR_CONFIG, "'^' may only begin the list, and then excludes every name "
                                      "in it, as in \"^cuda,ze\"");
    }
    for (char *name; (name = text_next_item(&list, ",")) != NULL;) {
        if (strlen(name) >= COMPONENT_NAME_SIZE || selection->count == SELECTION_MAX_NAMES) {
            return FAIL(AGATE_ERR_CONFIG, "the limit is %d names of %d characters each",
                        SELECTION_MAX_NAMES, COMPONENT_NAME_SIZE - 1);
        }
        component_name_copy(selection->names[selection->count++], name, strlen(name));
    }
    if (selection->excludes && selection->count == 0) {
        return FAIL(AGATE_ERR_CONFIG, "'^' must be followed by the names to exclude");
    }
    return AGATE_SUCCESS;
}

agate_status_t selection_parse(const char *list, struct selection *selection)
{
    char *copy = strdup(list);
    if (copy == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = parse_in_place(copy, selection);
    free(copy);
    return status;
}

static bool lists(const struct selection *selection, const char *name)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (strcmp(selection->names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

bool selection_demands(const struct selection *selection, const char *name)
{
    return !selection->excludes && lists(selection, name);
}

bool selection_allows(const struct selection *selection, const char *name)
{
    return selection->count == 0 || lists(selection, name) != selection->excludes;
}
