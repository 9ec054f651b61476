/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer makes a wait of tests. This makes up for what Open MPI would then get wrong. */
#ifndef AGATE_MPI_PMPI_QUIRKS_H
#define AGATE_MPI_PMPI_QUIRKS_H

#include "library.h"

/* Its MPI_Testany keeps quiet about a persistent receive that has failed. This is an MPI_Testany
 * that reports it, as MPI_Waitany does. */
int quirk_test_any_for_wait(int count, MPI_Request *requests, int *index, int *flag,
                            MPI_Status *status);

/* The program has made a persistent receive of the library's own, in the world model. */
void quirk_note_persistent_receive(void);

#endif
