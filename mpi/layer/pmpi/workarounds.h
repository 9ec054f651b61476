/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions that the layer calls in place of a library's own, where that one does something which
 * is harmless only with host memory. */
#ifndef AGATE_MPI_WORKAROUNDS_H
#define AGATE_MPI_WORKAROUNDS_H

/* What stands in for that PMPI_ function, or NULL. */
void *workaround_for(const char *name);

#endif
