/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of agate-run behind --openmpi-plugin. */
#ifndef OPENMPI5_LAUNCH_H
#define OPENMPI5_LAUNCH_H

#include <stdbool.h>

/* Whether this MPI library has an accelerator framework. One without would ignore the variables,
 * and crash on the first device buffer. */
bool launch_library_takes_plugin(const char *library);

/* Makes Open MPI load the plugin in `folder`. Sets errno if it fails. */
bool launch_set_variables(const char *folder);

#endif
