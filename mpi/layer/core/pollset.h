/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls on any or some of an array. A program makes them again and again on the same array, in
 * which most requests only wait for the library. So a poll set remembers the library's request for
 * each entry, and a call looks only at the entries that have changed, and tests the rest at once.
 */
#ifndef AGATE_MPI_CORE_POLLSET_H
#define AGATE_MPI_CORE_POLLSET_H

#include "core/completion.h"

int pollset_complete(const struct completion *completion);

void pollsets_stop(void);

#endif
