/* SPDX-License-Identifier: BSD-3-Clause */
#include "application.h"

#include <string.h>

extern const struct application cuda_application, rocm_application, sim_application, ze_application;

const struct application *application_for(const char *component)
{
    static const struct application unknown = {.component = ""};
    static const struct application *const known[] = {
#ifdef WITH_CUDA
        &cuda_application,
#endif
#ifdef WITH_ROCM
        &rocm_application,
#endif
        &sim_application,
#ifdef WITH_ZE
        &ze_application,
#endif
    };
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
        if (strcmp(known[i]->component, component) == 0) {
            return known[i];
        }
    }
    return &unknown;
}
