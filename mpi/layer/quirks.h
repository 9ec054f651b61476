/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer makes a wait of tests, shows the library only some of a call's requests, and adds
 * datatypes of its own. These make up for what the libraries would then get wrong. */
#ifndef AGATE_MPI_QUIRKS_H
#define AGATE_MPI_QUIRKS_H

#include "call.h"
#include "completion.h"

/* Open MPI's MPI_Testany keeps quiet about a persistent receive that has failed. This is an
 * MPI_Testany that reports it, as MPI_Waitany does. */
int quirk_test_any_for_wait(const struct completion *asked, MPI_Status *status);
void quirk_note_persistent_receive(void);

/* MPICH advances nonblocking file access only in a call that is given its request. This does so for
 * those of `asked` that were noted, and completes none. */
void quirk_advance_files(const struct completion *asked);
void quirk_note_file_request(struct call *call);

/* MPICH 4.0 aborts as the target of an MPI_Get_accumulate with a contiguous derived type, once a
 * few hundred datatypes have been alive there, the layer's included. This replaces such a type with
 * its predefined element, and returns the count to go with that. */
MPI_Count quirk_flatten_target(MPI_Count count, MPI_Datatype *type);

#endif
