/* SPDX-License-Identifier: BSD-3-Clause */
/* A child that was forked while MPI was running. It shares the parent's connections and memory, so
 * whatever it asked of the library or of the node would be done in the parent's name. */
#ifndef AGATE_MPI_BASE_FORK_H
#define AGATE_MPI_BASE_FORK_H

#include "pmpi/library.h"

#include <stdbool.h>

/* The parent has given MPI_COMM_WORLD this handler. */
void fork_note_world_handler(MPI_Errhandler handler);

/* Fails one of its calls, without the library. Ends the child, and only that, if the errors of
 * MPI_COMM_WORLD are fatal. */
__attribute__((cold)) int fork_refuse(const char *call);

/* Gives the text of that error. Returns false for any other code. */
bool fork_error_string(int code, char *text, int *length);

#endif
