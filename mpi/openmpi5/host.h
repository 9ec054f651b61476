/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding out which Open MPI has loaded the plugin, and whether its job wants it. */
#ifndef OPENMPI5_HOST_H
#define OPENMPI5_HOST_H

#include <stdbool.h>

/* `caller` is an address in the code that called the plugin. Says why it answers no, unless the
 * reason is that the job did not ask for the plugin. */
bool host_can_be_served(const void *caller);

#endif
