/* SPDX-License-Identifier: BSD-3-Clause */
#include "entry.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker names the bounds of a section. */
__attribute__((visibility("hidden"))) extern const struct entry_point __start_entry_points[],
    __stop_entry_points[];
/* NOLINTEND(bugprone-reserved-identifier) */

const struct entry_point *entry_point_find(const char *name)
{
    const char *plain_name = name + (name[0] == 'P');
    if (strncmp(plain_name, "MPI", strlen("MPI")) != 0) {
        return NULL;
    }
    for (const struct entry_point *entry = __start_entry_points; entry < __stop_entry_points;
         entry++) {
        if (strcmp(entry->shifted_name + 1, plain_name) == 0) {
            return entry;
        }
    }
    return NULL;
}

bool entry_point_needs_library(const struct entry_point *entry)
{
    return strncmp(entry->shifted_name, "PMPI_", strlen("PMPI_")) == 0;
}
