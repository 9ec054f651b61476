/* SPDX-License-Identifier: BSD-3-Clause */
/* The buffer-taking extensions of MPICH 4.1 and later. */
#include "interpose.h"

#include "../message.h"
#include "../vendor.h"

#ifdef MPICH_ABI

/* An enqueued operation runs long after its call, so its buffer cannot be staged from here. */
static void refuse_unknown(struct call *call, struct operand operand)
{
    struct place place = call_locate(call, &operand);
    if (place.device && !device_known_to_library(place.device)) {
        call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION,
                  "the layer does not order device buffers on a stream, and this MPICH was built "
                  "without support for the device; synchronise the stream and use the plain call");
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define MESSAGE(name, Count, Displacement, mode, Buffer, parameters, arguments, ...)               \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (Buffer buf, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm             \
          LIST parameters),                                                                        \
         (buf, count, type, peer, tag, comm LIST arguments), __VA_ARGS__)

#define ENQUEUE(name, Buffer, parameters, arguments)                                               \
    EACH_WIDTH(MESSAGE, name, BLOCKING, Buffer, parameters, arguments,                             \
               refuse_unknown(&call, OPERAND(buf, count, type)))

#define ALLREDUCE_ENQUEUE(name, Count, ...)                                                        \
    WRAP(name, BLOCKING, ON_COMM(comm),                                                            \
         (const void *sendbuf, void *recvbuf, Count count, MPI_Datatype type, MPI_Op op,           \
          MPI_Comm comm),                                                                          \
         (sendbuf, recvbuf, count, type, op, comm),                                                \
         refuse_unknown(&call, OPERAND(sendbuf, count, type));                                     \
         refuse_unknown(&call, OPERAND(recvbuf, count, type)))

ENQUEUE(MPIX_Send_enqueue, const void *, (), ())
ENQUEUE(MPIX_Isend_enqueue, const void *, (, MPI_Request *request), (, request))
ENQUEUE(MPIX_Recv_enqueue, void *, (, MPI_Status *status), (, status))
ENQUEUE(MPIX_Irecv_enqueue, void *, (, MPI_Request *request), (, request))
EACH_WIDTH(ALLREDUCE_ENQUEUE, MPIX_Allreduce_enqueue, )

/* Despite their names, these are ordinary sends and receives. */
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
