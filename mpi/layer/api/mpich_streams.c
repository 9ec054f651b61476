/* SPDX-License-Identifier: BSD-3-Clause */
/* Extensions of MPICH 4.1 and later that, despite their names, are ordinary sends and receives. */
#include "api/interpose.h"
#include "transport/stage.h"

#ifdef MPICH_ABI
/* Their communicators have no id, so they never take the node-local route. */
static void stage(struct call *call, struct operand operand, int peer, unsigned how)
{
    deferred_flush_lane(comm_find(call->subject.comm), peer);
    if (peer != MPI_PROC_NULL && call_stage(call, &operand, how)) {
        call->staging->is_receive = how == STAGE_WRITE;
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define MESSAGE(name, Count, Displacement, mode, Buffer, parameters, arguments, ...)               \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (Buffer buf, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm             \
          LIST parameters),                                                                        \
         (buf, count, type, peer, tag, comm LIST arguments), __VA_ARGS__)

EACH_WIDTH(MESSAGE, MPIX_Stream_send, BLOCKING, const void *, (, int from, int to), (, from, to),
           stage(&call, OPERAND(buf, count, type), peer, STAGE_READ))
EACH_WIDTH(MESSAGE, MPIX_Stream_isend, NONBLOCKING, const void *,
           (, int from, int to, MPI_Request *request), (, from, to, request),
           stage(&call, OPERAND(buf, count, type), peer, STAGE_READ))
EACH_WIDTH(MESSAGE, MPIX_Stream_recv, BLOCKING, void *,
           (, int from, int to, MPI_Status *status), (, from, to, status),
           stage(&call, OPERAND(buf, count, type), peer, STAGE_WRITE);
           call_watch_status(&call, &status))
EACH_WIDTH(MESSAGE, MPIX_Stream_irecv, NONBLOCKING, void *,
           (, int from, int to, MPI_Request *request), (, from, to, request),
           stage(&call, OPERAND(buf, count, type), peer, STAGE_WRITE))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
