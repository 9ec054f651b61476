/* SPDX-License-Identifier: BSD-3-Clause */
/* The registry of typed parameters. It only grows, until the last agate_finalize. */
#ifndef OPAL_MCA_PARAM_H
#define OPAL_MCA_PARAM_H

#include <agate/component.h>

struct param_table {
    const agate_param_spec_t *specs;
    size_t count;
};

#define PARAM_TABLE(specs)                                                                         \
    {                                                                                              \
        (specs), sizeof(specs) / sizeof(specs)[0]                                                  \
    }

/* Declares a parameter and gives it its setting, which is where a bad value is refused. The
 * spec's strings must outlive the registry. */
agate_status_t param_declare(const agate_param_spec_t *spec);
agate_status_t params_declare(const struct param_table *table);
void params_clear(void);

/* Warns of each setting that names no parameter, unless `excused` says so. */
void params_warn_of_unknown(bool (*excused)(const char *name));

/* For names that were declared. */
int64_t param_number(const char *name);
const char *param_text(const char *name);

/* Puts the parameter's name, value and source before the current detail. */
agate_status_t param_blame(agate_status_t status, const char *name);

#endif
