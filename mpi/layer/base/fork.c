/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/fork.h"

#include "base/error.h"
#include "base/layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The child cannot ask the library, whose lock another thread may have held at the fork. */
static _Atomic enum { HANDLER_IS_FATAL, HANDLER_RETURNS, HANDLER_IS_OWN } world_handler;
static _Atomic(const char *) refused_call;

bool fork_error_string(int code, char *text, int *length)
{
    if (code != MPI_ERR_OTHER || !refused_call) {
        return false;
    }
    *length = snprintf(text, MPI_MAX_ERROR_STRING,
                       "agate: %s: this process was forked from an MPI rank, and cannot use MPI; "
                       "leave communication to the parent",
                       refused_call);
    return true;
}

int fork_refuse(const char *call)
{
    refused_call = call;
    if (world_handler != HANDLER_RETURNS) {
        char text[MPI_MAX_ERROR_STRING];
        int length;
        fork_error_string(MPI_ERR_OTHER, text, &length);
        dprintf(STDERR_FILENO, "%s\n", text);
    }
    if (world_handler == HANDLER_IS_FATAL && layer.has_world) {
        _Exit(EXIT_FAILURE);
    }
    return MPI_ERR_OTHER;
}

void fork_note_world_handler(MPI_Errhandler handler)
{
    world_handler = error_handler_is_fatal(handler) ? HANDLER_IS_FATAL
                    : handler == MPI_ERRORS_RETURN  ? HANDLER_RETURNS
                                                    : HANDLER_IS_OWN;
}
