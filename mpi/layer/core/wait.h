/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Wait, MPI_Test and all their forms, for any mix of the layer's requests and the library's. */
#ifndef AGATE_MPI_CORE_WAIT_H
#define AGATE_MPI_CORE_WAIT_H

#include "core/completion.h"

int wait_or_test(const struct completion *completion);

#endif
