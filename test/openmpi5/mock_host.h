/* SPDX-License-Identifier: BSD-3-Clause */
/* A library that looks to the plugin like an Open MPI. It is built with Open MPI 5's table size,
 * with Open MPI 6's, and with none of Open MPI's symbols. */
#ifndef TEST_OPENMPI5_MOCK_HOST_H
#define TEST_OPENMPI5_MOCK_HOST_H

#include "mpi/openmpi5/interface.h"

struct mock_identity {
    struct opal_version version;
    size_t object_size;
    const char *selection; /* the value of the parameter `accelerator` */
};

/* Takes on the identity and calls the component's init. Exported as `mock_host_select`. */
typedef const struct opal_module *mock_select_t(const struct opal_component *component,
                                                const struct mock_identity *identity);

#endif
