/* SPDX-License-Identifier: BSD-3-Clause */
/* Extensions of MPICH 4.1 and later that, despite their names, are ordinary sends and receives. */
#include "interpose.h"

#include "../message.h"

#ifdef MPICH_ABI

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define MESSAGE(name, Count, Displacement, mode, Buffer, parameters, arguments, ...)               \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (Buffer buf, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm             \
          LIST parameters),                                                                        \
         (buf, count, type, peer, tag, comm LIST arguments), __VA_ARGS__)

EACH_WIDTH(MESSAGE, MPIX_Stream_send, BLOCKING, const void *, (, int from, int to), (, from, to),
           message_send(&call, &OPERAND(buf, count, type), peer))
EACH_WIDTH(MESSAGE, MPIX_Stream_isend, NONBLOCKING, const void *,
           (, int from, int to, MPI_Request *request), (, from, to, request),
           message_send(&call, &OPERAND(buf, count, type), peer))
EACH_WIDTH(MESSAGE, MPIX_Stream_recv, BLOCKING, void *,
           (, int from, int to, MPI_Status *status), (, from, to, status),
           message_receive(&call, &OPERAND(buf, count, type), peer);
           call_watch_status(&call, &status))
EACH_WIDTH(MESSAGE, MPIX_Stream_irecv, NONBLOCKING, void *,
           (, int from, int to, MPI_Request *request), (, from, to, request),
           message_receive(&call, &OPERAND(buf, count, type), peer))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
