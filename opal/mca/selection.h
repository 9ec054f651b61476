/* SPDX-License-Identifier: BSD-3-Clause */
/* A selection list: "a,b" includes, "^a,b" excludes, and "" leaves the choice to us. */
#ifndef OPAL_MCA_SELECTION_H
#define OPAL_MCA_SELECTION_H

#include <agate/base.h>

enum { COMPONENT_NAME_SIZE = 32, SELECTION_MAX_NAMES = 32 };

/* Copies `length` characters as a component's name. Names are held in lower case, however they were
 * typed or their files are called. `length` is less than COMPONENT_NAME_SIZE. */
void component_name_copy(char name[COMPONENT_NAME_SIZE], const char *text, size_t length);

struct selection {
    bool excludes;
    size_t count;
    char names[SELECTION_MAX_NAMES][COMPONENT_NAME_SIZE];
};

agate_status_t selection_parse(const char *list, struct selection *selection);

/* Whether the list asks for this component by name. */
bool selection_demands(const struct selection *selection, const char *name);

/* Whether the list leaves this component in, by name or by default. */
bool selection_allows(const struct selection *selection, const char *name);

#endif
