/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a libamdhip64. Each copy knows only its own memory, so it must be the application's. */
#ifndef ROCM_LIBRARY_H
#define ROCM_LIBRARY_H

#include <agate/component.h>

/* Fails with AGATE_ERR_NOT_FOUND if this process can never have a HIP runtime. */
agate_status_t library_expect(void);

/* Whether there may be a GPU, and there is a runtime for it. Initialises nothing. */
bool library_is_present(void);

/* Whether the application has loaded a runtime and initialised it. */
bool library_in_use(void);

/* The runtime that is loaded already, or else one that this loads. It is never closed. */
agate_status_t library_get(void **library);

#endif
