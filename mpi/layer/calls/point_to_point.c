/* SPDX-License-Identifier: BSD-3-Clause */
#include "interpose.h"

#include "../message.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types. */
/* clang-format off */

#define SEND(name, Count, Displacement, mode)                                                      \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (const void *buf, Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm),      \
         (buf, count, type, dest, tag, comm),                                                      \
         message_send(&call, &OPERAND(buf, count, type), dest))

#define POST_SEND(name, Count, Displacement, mode)                                                 \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (const void *buf, Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,       \
          MPI_Request *request),                                                                   \
         (buf, count, type, dest, tag, comm, request),                                             \
         message_send(&call, &OPERAND(buf, count, type), dest))

/* A receive ends in a status or a request. */
#define BLOCKING_RESULT MPI_Status *status
#define BLOCKING_RESULT_NAME status
#define BLOCKING_WATCH call_watch_status(&call, &status)
#define NONBLOCKING_RESULT MPI_Request *request
#define NONBLOCKING_RESULT_NAME request
#define NONBLOCKING_WATCH
#define PERSISTENT_RESULT MPI_Request *request
#define PERSISTENT_RESULT_NAME request
#define PERSISTENT_WATCH

#define RECEIVE(name, Count, Displacement, mode)                                                   \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (void *buf, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,           \
          mode##_RESULT),                                                                          \
         (buf, count, type, source, tag, comm, mode##_RESULT_NAME),                                \
         message_receive(&call, &OPERAND(buf, count, type), source); mode##_WATCH)

#define MATCHED_RECEIVE(name, Count, Displacement, mode)                                           \
    WRAP(name, mode, ON_NOTHING,                                                                   \
         (void *buf, Count count, MPI_Datatype type, MPI_Message *message, mode##_RESULT),         \
         (buf, count, type, message, mode##_RESULT_NAME),                                          \
         message_receive(&call, &OPERAND(buf, count, type), sender_of(message)); mode##_WATCH)

#define EXCHANGE_PARAMETERS(Count)                                                                 \
    const void *sendbuf, Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,            \
    void *recvbuf, Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm
#define EXCHANGE_ARGUMENTS                                                                         \
    sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm
#define REPLACE_PARAMETERS(Count)                                                                  \
    void *buf, Count count, MPI_Datatype type, int dest, int sendtag, int source, int recvtag,     \
    MPI_Comm comm
#define REPLACE_ARGUMENTS buf, count, type, dest, sendtag, source, recvtag, comm

#define SENDRECV(name, Count, Displacement, mode)                                                  \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (EXCHANGE_PARAMETERS(Count), MPI_Status *status), (EXCHANGE_ARGUMENTS, status),           \
         message_send(&call, &OPERAND(sendbuf, sendcount, sendtype), dest);                        \
         message_receive(&call, &OPERAND(recvbuf, recvcount, recvtype), source);                   \
         call_watch_status(&call, &status))

#define SENDRECV_REPLACE(name, Count, Displacement, mode)                                          \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (REPLACE_PARAMETERS(Count), MPI_Status *status), (REPLACE_ARGUMENTS, status),             \
         message_replace(&call, &OPERAND(buf, count, type), dest, source);                         \
         call_watch_status(&call, &status))

#define ISENDRECV(name, Count, Displacement, mode)                                                 \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (EXCHANGE_PARAMETERS(Count), MPI_Request *request), (EXCHANGE_ARGUMENTS, request),        \
         struct half send = {OPERAND(sendbuf, sendcount, sendtype), dest, sendtag};                \
         struct half receive = {OPERAND(recvbuf, recvcount, recvtype), source, recvtag};           \
         message_receive(&call, &receive.operand, source);                                         \
         if (call.transfer) {                                                                      \
             return exchange_in_halves(&call, &send, &receive, request);                           \
         }                                                                                         \
         message_send(&call, &send.operand, dest))

#define ISENDRECV_REPLACE(name, Count, Displacement, mode)                                         \
    WRAP(name, mode, ON_COMM(comm),                                                                \
         (REPLACE_PARAMETERS(Count), MPI_Request *request), (REPLACE_ARGUMENTS, request),          \
         const void *sendbuf = buf;                                                                \
         MPI_Datatype sendtype = type;                                                             \
         struct half send = {OPERAND(sendbuf, count, sendtype), dest, sendtag};                    \
         struct half receive = {OPERAND(buf, count, type), source, recvtag};                       \
         message_replace(&call, &receive.operand, source == MPI_PROC_NULL ? dest : MPI_PROC_NULL,  \
                         source);                                                                  \
         if (call.transfer && call.transfer->is_receive) {                                         \
             return exchange_in_halves(&call, &send, &receive, request);                           \
         })

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

static int sender_of(const MPI_Message *message)
{
    return !message || *message == MPI_MESSAGE_NO_PROC ? MPI_PROC_NULL : PEER_MATCHED;
}

struct half {
    struct operand operand;
    int peer;
    int tag;
};

#if MPI_AT_LEAST(4, 0)
#define POST(name, half, comm, request)                                                            \
    REAL(name##_c)                                                                                 \
    ((void *) *(half)->operand.address, (half)->operand.count, *(half)->operand.type,              \
     (half)->peer, (half)->tag, comm, request)
#else
#define POST(name, half, comm, request)                                                            \
    REAL(name)                                                                                     \
    ((void *) *(half)->operand.address, (int) (half)->operand.count, *(half)->operand.type,        \
     (half)->peer, (half)->tag, comm, request)
#endif

/* MPI_Isendrecv into a device buffer, which `receiving` has staged already. MPICH leaves the count
 * out of that call's status, so the user gets the request of a plain receive instead. The send
 * rides along with it, from a copy even of host memory, so that a test need not wait for it. */
static int exchange_in_halves(struct call *receiving, const struct half *send,
                              const struct half *receive, MPI_Request *request)
{
    MPI_Comm comm = receiving->subject.comm;
    struct call sending = {.name = receiving->name, .subject = receiving->subject};
    sending.error = receiving->error;
    struct place place = call_locate(&sending, &send->operand);
    if (place.type && send->peer != MPI_PROC_NULL) {
        place.device = place.device ? place.device : receiving->transfer->stages[0].device;
        call_stage_at(&sending, &send->operand, place, STAGE_READ);
    }
    bool loaded = call_add_transfer(&sending) && call_begin(&sending);
    receiving->error = sending.error;
    if (loaded && call_begin(receiving)) {
        receiving->error = POST(MPI_Irecv, receive, comm, request);
    }

    if (receiving->error == MPI_SUCCESS) {
        receiving->error = POST(MPI_Isend, send, comm, &sending.transfer->request);
        if (receiving->error == MPI_SUCCESS) {
            sending.transfer->is_companion = true;
            receiving->transfer->companion = sending.transfer;
            sending.transfer = NULL;
        } else {
            REAL(MPI_Cancel)(request);
            REAL(MPI_Wait)(request, MPI_STATUS_IGNORE);
        }
    }
    transfer_destroy(sending.transfer);
    return call_end_with(receiving, request);
}

EACH_WIDTH(SEND, MPI_Send, BLOCKING)
EACH_WIDTH(SEND, MPI_Bsend, BLOCKING)
EACH_WIDTH(SEND, MPI_Ssend, BLOCKING)
EACH_WIDTH(SEND, MPI_Rsend, BLOCKING)
EACH_WIDTH(POST_SEND, MPI_Isend, NONBLOCKING)
EACH_WIDTH(POST_SEND, MPI_Ibsend, NONBLOCKING)
EACH_WIDTH(POST_SEND, MPI_Issend, NONBLOCKING)
EACH_WIDTH(POST_SEND, MPI_Irsend, NONBLOCKING)
EACH_WIDTH(POST_SEND, MPI_Send_init, PERSISTENT)
EACH_WIDTH(POST_SEND, MPI_Bsend_init, PERSISTENT)
EACH_WIDTH(POST_SEND, MPI_Ssend_init, PERSISTENT)
EACH_WIDTH(POST_SEND, MPI_Rsend_init, PERSISTENT)

EACH_WIDTH(RECEIVE, MPI_Recv, BLOCKING)
EACH_WIDTH(RECEIVE, MPI_Irecv, NONBLOCKING)
EACH_WIDTH(RECEIVE, MPI_Recv_init, PERSISTENT)
EACH_WIDTH(MATCHED_RECEIVE, MPI_Mrecv, BLOCKING)
EACH_WIDTH(MATCHED_RECEIVE, MPI_Imrecv, NONBLOCKING)

EACH_WIDTH(SENDRECV, MPI_Sendrecv, BLOCKING)
EACH_WIDTH(SENDRECV_REPLACE, MPI_Sendrecv_replace, BLOCKING)
EACH_WIDTH(ISENDRECV, MPI_Isendrecv, NONBLOCKING)
EACH_WIDTH(ISENDRECV_REPLACE, MPI_Isendrecv_replace, NONBLOCKING)

/* These have no buffer, but tell the user that a freed receive must have completed. */
/* clang-format off */
WRAP(MPI_Barrier, BLOCKING, ON_COMM(comm), (MPI_Comm comm), (comm), )
WRAP(MPI_Comm_disconnect, BLOCKING, ON_NOTHING, (MPI_Comm *comm), (comm),
     abandoned_wait_on(comm ? *comm : MPI_COMM_NULL))
WRAP(MPI_Win_wait, BLOCKING, ON_WINDOW(window), (MPI_Win window), (window), )
WRAP(MPI_Win_test, BLOCKING, ON_WINDOW(window), (MPI_Win window, int *flag), (window, flag), )
WRAP(MPI_Probe, BLOCKING, ON_COMM(comm),
     (int source, int tag, MPI_Comm comm, MPI_Status *status), (source, tag, comm, status), )
WRAP(MPI_Iprobe, BLOCKING, ON_COMM(comm),
     (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
     (source, tag, comm, flag, status), )
WRAP(MPI_Mprobe, BLOCKING, ON_COMM(comm),
     (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (source, tag, comm, message, status), )
WRAP(MPI_Improbe, BLOCKING, ON_COMM(comm),
     (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (source, tag, comm, flag, message, status), )
/* clang-format on */
