/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/point.h"
#include "api/interpose.h"
#include "p2p/persistent.h"
#include "p2p/probe.h"
#include "p2p/sendrecv.h"
#include "pmpi/quirks.h"
#include "stream/persistent.h"
#include "stream/stream_comm.h"

/* Where neither this rank nor any other of its node can have device memory. */
static inline bool has_no_devices(void)
{
    return !layer.inspects_buffers && !node.is_open;
}

/* In MPICH a null status is not MPI_STATUS_IGNORE, and is the library's to report. */
static inline bool is_status(const MPI_Status *status)
{
    return status || status == MPI_STATUS_IGNORE;
}

/* The layer stages nothing for MPI_PROC_NULL, but MPICH 3 packs a buffered send before it looks at
 * the destination. */
static inline bool reads_nothing(enum send_mode mode, int peer)
{
    return mode == SEND_BUFFERED && peer == MPI_PROC_NULL;
}

/* Returns false if the request can be the library's own. */
static bool make_persistent(struct call *call, struct message *message, bool is_send,
                            MPI_Request *handle)
{
    bool is_on_stream = message->mode == SEND_STANDARD && stream_comm_of(comm_find(message->comm));
    if (!persistent_needs_layer(call, message, is_send) && !is_on_stream) {
        if (!is_send && layer.has_world) {
            quirk_note_persistent_receive();
        }
        return false;
    }
    struct request *request = persistent_create(call, message, is_send);
    if (request && (!is_on_stream || stream_persistent_add_message(call, request, message)) &&
        call_attach_handle(call, request)) {
        *handle = request->handle->value;
    } else {
        request_destroy(request);
    }
    return true;
}

/* Open MPI makes MPI_Sendrecv_replace of PMPI_Sendrecv, and only one of the two may take the header
 * of an empty message. */
static THREAD_LOCAL bool library_is_replacing;

static inline bool is_part_of_replace(void)
{
    bool is_part = library_is_replacing;
    library_is_replacing = false;
    return is_part;
}

/* It is its receive that waits, as a rule. */
static inline void describe_exchange(const struct sendrecv *both, enum action_on_operation action,
                                     MPI_Request *made)
{
    describe_message(&both->send, true, action, made);
    describe_message(&both->receive, false, action, made);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types. */
/* clang-format off */
#define MESSAGE(name, Count, Buffer, mode, parameters, arguments)                                  \
    INTERPOSE(name,                                                                                \
              (Buffer buf, Count count, MPI_Datatype type, int peer, int tag,                      \
               MPI_Comm comm LIST parameters),                                                     \
              (buf, count, type, peer, tag, comm LIST arguments))                                  \
    {                                                                                              \
        REQUIRE_IF_LARGE(name, ON_COMM(comm))                                                      \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        count = reads_nothing(mode, peer) && count > 0 ? 0 : count;                                \
        struct message message = {buf, count, type, peer, tag, comm, mode};

#define SEND(name, Count, Displacement, mode)                                                      \
    MESSAGE(name, Count, const void *, mode, (), ())                                               \
        describe_message(&message, true, AWAITS_IT, NULL);                                         \
        if (has_no_devices() || !p2p_send(&call, &message, NULL)) {                                \
            call.error = REAL(name)(buf, count, type, peer, tag, comm);                            \
        }                                                                                          \
        if (mode == SEND_SYNCHRONOUS) {                                                            \
            orphans_progress();                                                                    \
        }                                                                                          \
        return call.error;                                                                         \
    }

#define RECV(name, Count, ...)                                                                     \
    MESSAGE(name, Count, void *, SEND_STANDARD, (, MPI_Status *status), (, status))                \
        describe_message(&message, false, AWAITS_IT, NULL);                                        \
        if (has_no_devices() || !is_status(status)) {                                              \
            return REAL(name)(buf, count, type, peer, tag, comm, status);                          \
        }                                                                                          \
        if (p2p_recv(&call, &message, status)) {                                                   \
            return call.error;                                                                     \
        }                                                                                          \
        MPI_Status own_status;                                                                     \
        status = status == MPI_STATUS_IGNORE ? &own_status : status;                               \
        call.error = REAL(name)(buf, count, type, peer, tag, comm, status);                        \
        return p2p_recv_conclude(&call, &message, status);                                         \
    }

/* `make` returns false if the request can be the library's own. */
#define POST(name, Count, Buffer, mode, is_send, action, make)                                     \
    MESSAGE(name, Count, Buffer, mode, (, MPI_Request *request), (, request))                      \
        describe_message(&message, is_send, action, request);                                      \
        return request && make ? call.error                                                        \
                               : REAL(name)(buf, count, type, peer, tag, comm, request);           \
    }

#define ISEND(name, Count, Displacement, mode)                                                     \
    POST(name, Count, const void *, mode, true, STARTS_IT,                                         \
         !has_no_devices() && p2p_send(&call, &message, request))
#define IRECV(name, Count, ...)                                                                    \
    POST(name, Count, void *, SEND_STANDARD, false, STARTS_IT,                                     \
         !has_no_devices() && p2p_irecv(&call, &message, request))
#define SEND_INIT(name, Count, Displacement, mode)                                                 \
    MESSAGE(name, Count, const void *, mode, (, MPI_Request *request), (, request))                \
        describe_message(&message, true, PREPARES_IT, request);                                    \
        if (request && make_persistent(&call, &message, true, request)) {                          \
            return call.error;                                                                     \
        }                                                                                          \
        call.error = REAL(name)(buf, count, type, peer, tag, comm, request);                       \
        if (request && call.error == MPI_SUCCESS) {                                                \
            deferred_note_persistent(*request, comm, peer);                                        \
        }                                                                                          \
        return call.error;                                                                         \
    }
#define RECV_INIT(name, Count, ...)                                                                \
    POST(name, Count, void *, SEND_STANDARD, false, PREPARES_IT,                                   \
         make_persistent(&call, &message, false, request))

#define MATCHED(name, Count, Displacement, Output, is_output, status, request)                     \
    INTERPOSE(name,                                                                                \
              (void *buf, Count count, MPI_Datatype type, MPI_Message *matched, Output *output),   \
              (buf, count, type, matched, output))                                                 \
    {                                                                                              \
        REQUIRE_IF_LARGE(name, ON_NOTHING)                                                         \
        struct call call = CALL(name, ON_NOTHING);                                                 \
        struct message into = {buf, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_NULL, 0};   \
        if (!matched || !is_output || !p2p_mrecv(&call, &into, matched, status, request)) {        \
            call.error = REAL(name)(buf, count, type, matched, output);                            \
        }                                                                                          \
        return call_end(&call, request);                                                           \
    }

#define EXCHANGE_PARAMETERS(Count)                                                                 \
    const void *sendbuf, Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,            \
    void *recvbuf, Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm
#define EXCHANGE_ARGUMENTS                                                                         \
    sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm
#define EXCHANGE_HALVES                                                                            \
    {sendbuf, sendcount, sendtype, dest, sendtag, comm, SEND_STANDARD},                            \
    {recvbuf, recvcount, recvtype, source, recvtag, comm, SEND_STANDARD}, false

#define REPLACE_PARAMETERS(Count)                                                                  \
    void *buf, Count count, MPI_Datatype type, int dest, int sendtag, int source, int recvtag,     \
    MPI_Comm comm
#define REPLACE_ARGUMENTS buf, count, type, dest, sendtag, source, recvtag, comm
#define REPLACE_HALVES                                                                             \
    {buf, count, type, dest, sendtag, comm, SEND_STANDARD},                                        \
    {buf, count, type, source, recvtag, comm, SEND_STANDARD}, true

#define SENDRECV(name, Count, Displacement, Form)                                                  \
    INTERPOSE(name, (Form##_PARAMETERS(Count), MPI_Status *status), (Form##_ARGUMENTS, status))    \
    {                                                                                              \
        struct sendrecv both = {Form##_HALVES};                                                    \
        describe_exchange(&both, AWAITS_IT, NULL);                                                 \
        REQUIRE_IF_LARGE(name, ON_COMM(comm))                                                      \
        if (has_no_devices() || !is_status(status) || is_part_of_replace()) {                      \
            return REAL(name)(Form##_ARGUMENTS, status);                                           \
        }                                                                                          \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        if (p2p_sendrecv(&call, &both, status, NULL)) {                                            \
            return call.error;                                                                     \
        }                                                                                          \
        MPI_Status own_status;                                                                     \
        status = status == MPI_STATUS_IGNORE ? &own_status : status;                               \
        library_is_replacing = LAYER_ABI != ABI_MPICH && both.replaces;                            \
        call.error = REAL(name)(Form##_ARGUMENTS, status);                                         \
        library_is_replacing = false;                                                              \
        return p2p_recv_conclude(&call, &both.receive, status);                                    \
    }

#define ISENDRECV(name, Count, Displacement, Form)                                                 \
    INTERPOSE(name, (Form##_PARAMETERS(Count), MPI_Request *request), (Form##_ARGUMENTS, request)) \
    {                                                                                              \
        REQUIRE(name, ON_COMM(comm))                                                               \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        struct sendrecv both = {Form##_HALVES};                                                    \
        describe_exchange(&both, STARTS_IT, request);                                              \
        return request && p2p_sendrecv(&call, &both, MPI_STATUS_IGNORE, request)                   \
                   ? call.error                                                                    \
                   : REAL(name)(Form##_ARGUMENTS, request);                                        \
    }

EACH_WIDTH(SEND, MPI_Send, SEND_STANDARD)
EACH_WIDTH(SEND, MPI_Bsend, SEND_BUFFERED)
EACH_WIDTH(SEND, MPI_Ssend, SEND_SYNCHRONOUS)
EACH_WIDTH(SEND, MPI_Rsend, SEND_READY)
EACH_WIDTH(ISEND, MPI_Isend, SEND_STANDARD)
EACH_WIDTH(ISEND, MPI_Ibsend, SEND_BUFFERED)
EACH_WIDTH(ISEND, MPI_Issend, SEND_SYNCHRONOUS)
EACH_WIDTH(ISEND, MPI_Irsend, SEND_READY)
EACH_WIDTH(SEND_INIT, MPI_Send_init, SEND_STANDARD)
EACH_WIDTH(SEND_INIT, MPI_Bsend_init, SEND_BUFFERED)
EACH_WIDTH(SEND_INIT, MPI_Ssend_init, SEND_SYNCHRONOUS)
EACH_WIDTH(SEND_INIT, MPI_Rsend_init, SEND_READY)
EACH_WIDTH(RECV, MPI_Recv, )
EACH_WIDTH(IRECV, MPI_Irecv, )
EACH_WIDTH(RECV_INIT, MPI_Recv_init, )
EACH_WIDTH(MATCHED, MPI_Mrecv, MPI_Status, is_status(output), output, NULL)
EACH_WIDTH(MATCHED, MPI_Imrecv, MPI_Request, output, MPI_STATUS_IGNORE, output)
EACH_WIDTH(SENDRECV, MPI_Sendrecv, EXCHANGE)
EACH_WIDTH(SENDRECV, MPI_Sendrecv_replace, REPLACE)
EACH_WIDTH(ISENDRECV, MPI_Isendrecv, EXCHANGE)
EACH_WIDTH(ISENDRECV, MPI_Isendrecv_replace, REPLACE)

/* `outputs` is the flag and the message, and `given` whether the call has those that it needs. */
#define PROBE(name, parameters, arguments, outputs, given)                                         \
    INTERPOSE(name, (int source, int tag, MPI_Comm comm, LIST parameters MPI_Status *status),      \
              (source, tag, comm, LIST arguments status))                                          \
    {                                                                                              \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        struct probe probe = {source, tag, comm, LIST outputs, status};                            \
        activity_describe((struct counterpart){ROLE_RECEIVE, source, tag, comm}, !probe.flag, NULL);\
        if (!(given) || !p2p_probe(&call, &probe)) {                                               \
            call.error = REAL(name)(source, tag, comm, LIST arguments status);                     \
        }                                                                                          \
        if (call.error == MPI_SUCCESS && (!probe.flag || *probe.flag)) {                           \
            orphans_progress();                                                                    \
        }                                                                                          \
        return call.error;                                                                         \
    }

PROBE(MPI_Probe, (), (), (NULL, NULL), true)
PROBE(MPI_Iprobe, (int *flag,), (flag,), (flag, NULL), flag)
PROBE(MPI_Mprobe, (MPI_Message *message,), (message,), (NULL, message), message)
PROBE(MPI_Improbe, (int *flag, MPI_Message *message,), (flag, message,), (flag, message),
      flag && message)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
