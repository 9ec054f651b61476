/* SPDX-License-Identifier: BSD-3-Clause */
/* How the ranks of a machine that run the layer come to share one segment. They cannot ask through
 * MPI, because a rank without the layer would never answer. So each goes to a socket that is named
 * after the job. The first to come makes the segment, and a thread of its hands that to the rest.
 */
#ifndef AGATE_MPI_BOOT_BOOTSTRAP_H
#define AGATE_MPI_BOOT_BOOTSTRAP_H

#include <stddef.h>

/* Opens the segment as segment_open() does. A rank that cannot reach the others gets one of its
 * own. Waits only for that thread, and not for anything that the other's program does. */
void *bootstrap_connect(size_t root_size);

/* Once no other rank can come. */
void bootstrap_close(void);

/* In a forked child. */
void bootstrap_disown(void);

#endif
