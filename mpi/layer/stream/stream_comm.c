/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/stream_comm.h"

int stream_comm_raise(const struct comm *comm, const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    REAL(MPI_Error_string)(error, text, &length);
    return error_raise(comm_subject(comm), call, error_class_of(error), text);
}
