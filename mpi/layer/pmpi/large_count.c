/* SPDX-License-Identifier: BSD-3-Clause */
#include "../error.h"

static bool fits(MPI_Count count)
{
    return count == (int) count;
}

static int refuse(struct subject subject, const char *call)
{
    return error_raise(subject, call, MPI_ERR_COUNT,
                       "the count does not fit an int, and the MPI library in use has no "
                       "large-count calls");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types. */
#define MESSAGE(name, Buffer)                                                                      \
    int narrowing_##name(Buffer buffer, MPI_Count count, MPI_Datatype type, int peer, int tag,     \
                         MPI_Comm comm, MPI_Request *request)                                      \
    {                                                                                              \
        return fits(count) ? REAL(name)(buffer, (int) count, type, peer, tag, comm, request)       \
                           : refuse(ON_COMM(comm), #name);                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

MESSAGE(MPI_Isend, const void *)
MESSAGE(MPI_Ibsend, const void *)
MESSAGE(MPI_Issend, const void *)
MESSAGE(MPI_Irsend, const void *)
MESSAGE(MPI_Send_init, const void *)
MESSAGE(MPI_Irecv, void *)
MESSAGE(MPI_Recv_init, void *)

int narrowing_MPI_Imrecv(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                         MPI_Request *request)
{
    return fits(count) ? REAL(MPI_Imrecv)(buffer, (int) count, type, message, request)
                       : refuse(ON_NOTHING, "MPI_Imrecv");
}

int narrowing_MPI_Sendrecv(const void *out, MPI_Count out_count, MPI_Datatype out_type, int to,
                           int out_tag, void *in, MPI_Count in_count, MPI_Datatype in_type,
                           int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    return fits(out_count) && fits(in_count)
               ? REAL(MPI_Sendrecv)(out, (int) out_count, out_type, to, out_tag, in, (int) in_count,
                                    in_type, from, in_tag, comm, status)
               : refuse(ON_COMM(comm), "MPI_Sendrecv");
}

int narrowing_MPI_Iallreduce(const void *in, void *out, MPI_Count count, MPI_Datatype type,
                             MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return fits(count) ? REAL(MPI_Iallreduce)(in, out, (int) count, type, op, comm, request)
                       : refuse(ON_COMM(comm), "MPI_Iallreduce");
}
