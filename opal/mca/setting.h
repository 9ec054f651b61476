/* SPDX-License-Identifier: BSD-3-Clause */
/* What the user has set, as text, and where: the environment and the parameter files. */
#ifndef OPAL_MCA_SETTING_H
#define OPAL_MCA_SETTING_H

#include <agate/base.h>

#define PARAM_FILES_NAME "mca_base_param_files"
#define PARAM_FILES_DEFAULT "~/.agate/mca-params.conf," AGATE_SYSCONFDIR "/agate-mca-params.conf"

struct setting {
    struct setting *next;
    char *name, *value, *source;
    int precedence; /* the lowest wins */
};

agate_status_t settings_load(void);
void settings_unload(void);

/* The winning setting of each name. */
const struct setting *settings_first(void);
const struct setting *setting_find(const char *name);

#endif
