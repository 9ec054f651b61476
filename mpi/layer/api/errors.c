/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls about errors, which a forked child may make too. */
#include "api/interpose.h"

#include <stdlib.h>

INTERPOSE_EVEN_IF_FORKED(MPI_Error_string, (int value, char *text, int *length),
                         (value, text, length))
{
    if (!layer.is_forked) {
        return error_string(value, text, length);
    }
    return fork_error_string(value, text, length) ? MPI_SUCCESS
                                                  : REAL(MPI_Error_string)(value, text, length);
}

INTERPOSE_EVEN_IF_FORKED(MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler),
                         (comm, handler))
{
    int error = layer.is_forked ? MPI_SUCCESS : REAL(MPI_Comm_set_errhandler)(comm, handler);
    if (error == MPI_SUCCESS && comm == MPI_COMM_WORLD) {
        fork_note_world_handler(handler);
    }
    return error;
}

/* The library would end the parent's whole job. */
INTERPOSE_EVEN_IF_FORKED(MPI_Abort, (MPI_Comm comm, int code), (comm, code))
{
    if (layer.is_forked) {
        _Exit(code == 0 ? EXIT_FAILURE : code);
    }
    return REAL(MPI_Abort)(comm, code);
}
