/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <agate/mpix.h>. They stand in for MPICH's own, but for streams of no device. */
#include "api/interpose.h"
#include "stream/comm_create.h"
#include "stream/lifetime.h"
#include "stream/match.h"
#include "stream/proxy.h"
#include "stream/start.h"
#include "stream/stream_comm.h"
#include "stream/vendor_stream.h"
#include "stream/wait.h"

#include <agate/mpix.h>

/* NULL in any other library, and in an MPICH before 4.1. */
#define OF_MPICH(name) ((__typeof__(&(name))) library_function("P" #name))

static struct call begin(const char *name, MPI_Comm comm)
{
    struct call call = {.name = name};
    call.subject = comm && comm != MPI_COMM_NULL ? ON_COMM(comm) : ON_NOTHING;
    call_require_mpi(&call);
    return call;
}

static bool is_given(struct call *call, const void *pointer)
{
    if (!pointer) {
        call_fail(call, MPI_ERR_ARG, "a pointer argument is null");
    }
    return pointer && call->error == MPI_SUCCESS;
}

/* In MPICH a null status is not MPI_STATUS_IGNORE, and the proxy would write to it. */
static bool is_status(struct call *call, const MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE ? call->error == MPI_SUCCESS : is_given(call, status);
}

static bool is_array(struct call *call, int count, const MPI_Request *requests)
{
    return count < 0 ? call_fail(call, MPI_ERR_COUNT, "the count is negative")
                     : count > 0 && is_given(call, requests);
}

INTERPOSE(MPIX_Info_set_hex, (MPI_Info info, const char *key, const void *value, int size),
          (info, key, value, size))
{
    struct call call = CALL(MPIX_Info_set_hex, ON_NOTHING);
    info_set_hex(&call, info, key, value, size);
    return call.error;
}

INTERPOSE(MPIX_Stream_create, (MPI_Info info, MPIX_Stream *handle), (info, handle))
{
    struct call call = begin("MPIX_Stream_create", MPI_COMM_NULL);
    if (!is_given(&call, handle)) {
        return call.error;
    }
    *handle = MPIX_STREAM_NULL;
    bool is_wrapped;
    agate_stream_t *agate = vendor_stream_of(&call, info, &is_wrapped);
    if (call.error != MPI_SUCCESS) {
        return call.error;
    }
    if (!agate && OF_MPICH(MPIX_Stream_create)) {
        return OF_MPICH(MPIX_Stream_create)(info, handle);
    }
    const struct stream *stream = stream_create(&call, agate, is_wrapped);
    *handle = stream ? stream->handle : MPIX_STREAM_NULL;
    return call.error;
}

INTERPOSE(MPIX_Stream_free, (MPIX_Stream * handle), (handle))
{
    struct call call = begin("MPIX_Stream_free", MPI_COMM_NULL);
    if (!is_given(&call, handle)) {
        return call.error;
    }
    if (!stream_is_ours(*handle) && OF_MPICH(MPIX_Stream_free)) {
        return OF_MPICH(MPIX_Stream_free)(handle);
    }
    struct stream *stream = stream_find(&call, *handle);
    if (!stream) {
        return call.error;
    }
    *handle = MPIX_STREAM_NULL;
    return stream_free(stream);
}

INTERPOSE(MPIX_Stream_progress, (MPIX_Stream handle), (handle))
{
    if (!stream_is_ours(handle) && OF_MPICH(MPIX_Stream_progress)) {
        return OF_MPICH(MPIX_Stream_progress)(handle);
    }
    struct call call = begin("MPIX_Stream_progress", MPI_COMM_NULL);
    struct stream *stream = handle == MPIX_STREAM_NULL ? NULL : stream_find(&call, handle);
    return stream ? atomic_exchange(&stream->error, MPI_SUCCESS) : call.error;
}

/* The layer's streams always have the proxy. For the null stream, that drives the library. */
static int set_progress_thread(const char *name, MPIX_Stream handle, bool runs)
{
    struct call call = begin(name, MPI_COMM_NULL);
    if (handle != MPIX_STREAM_NULL) {
        stream_find(&call, handle);
    } else if (call.error == MPI_SUCCESS && streams_start_proxy(&call)) {
        proxy_drive_library(runs);
    }
    return call.error;
}

INTERPOSE(MPIX_Start_progress_thread, (MPIX_Stream handle), (handle))
{
    return !stream_is_ours(handle) && OF_MPICH(MPIX_Start_progress_thread)
               ? OF_MPICH(MPIX_Start_progress_thread)(handle)
               : set_progress_thread("MPIX_Start_progress_thread", handle, true);
}

INTERPOSE(MPIX_Stop_progress_thread, (MPIX_Stream handle), (handle))
{
    return !stream_is_ours(handle) && OF_MPICH(MPIX_Stop_progress_thread)
               ? OF_MPICH(MPIX_Stop_progress_thread)(handle)
               : set_progress_thread("MPIX_Stop_progress_thread", handle, false);
}

INTERPOSE(MPIX_Stream_comm_create, (MPI_Comm comm, MPIX_Stream handle, MPI_Comm *made),
          (comm, handle, made))
{
    struct call call = begin("MPIX_Stream_comm_create", comm);
    bool is_foreign = !stream_is_ours(handle) &&
                      (handle == MPIX_STREAM_NULL || OF_MPICH(MPIX_Stream_comm_create));
    struct stream *stream =
        is_given(&call, made) && !is_foreign ? stream_find(&call, handle) : NULL;
    if (call.error == MPI_SUCCESS) {
        streams_tidy();
        deferred_before_blocking(comm);
        stream_comm_create(&call, comm, handle, stream, made);
    }
    return call.error;
}

INTERPOSE(MPIX_Comm_get_stream, (MPI_Comm comm, int index, MPIX_Stream *handle),
          (comm, index, handle))
{
    const struct stream_comm *stream_comm = stream_comm_of(comm_find(comm));
    if (!stream_comm && OF_MPICH(MPIX_Comm_get_stream)) {
        return OF_MPICH(MPIX_Comm_get_stream)(comm, index, handle);
    }
    struct call call = begin("MPIX_Comm_get_stream", comm);
    if (call.subject.kind == SUBJECT_NONE) {
        call_fail(&call, MPI_ERR_COMM, "the communicator is null");
    }
    if (is_given(&call, handle)) {
        *handle = stream_comm && index == 0 ? stream_comm->handle : MPIX_STREAM_NULL;
    }
    return call.error;
}

static int enqueue_and_wait(const char *name, struct message message, bool is_send,
                            MPI_Status *status)
{
    struct call call = begin(name, message.comm);
    describe_message(&message, is_send, STARTS_IT, NULL);
    if (is_status(&call, status)) {
        start_message(&call, &message, is_send, NULL, status);
    }
    return call.error;
}

static void wait_for(struct call *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    if (is_status(call, statuses)) {
        enqueue_waits(call, count, requests, statuses);
    }
}

static void match(struct call *call, int count, const MPI_Request *requests)
{
    streams_tidy();
    match_requests(call, count, requests);
}

static void start(struct call *call, int count, const MPI_Request *requests)
{
    for (int i = 0; i < count && span_is_counted(); i++) {
        traffic_list_start(requests[i]);
    }
    start_persistent(call, count, requests);
}

static int enqueue_for_request(const char *name, struct message message, bool is_send,
                               MPI_Request *request)
{
    struct call call = begin(name, message.comm);
    describe_message(&message, is_send, STARTS_IT, request);
    if (is_given(&call, request)) {
        *request = MPI_REQUEST_NULL;
        start_message(&call, &message, is_send, request, MPI_STATUS_IGNORE);
    }
    return call.error;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define MESSAGE(name, Count, Displacement, is_send, Buffer, enqueue, parameters, names, result)    \
    INTERPOSE(name, (Buffer buf, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm  \
                     LIST parameters), (buf, count, type, peer, tag, comm LIST names))             \
    {                                                                                              \
        struct message message = {buf, count, type, peer, tag, comm, SEND_STANDARD};               \
        return enqueue(#name, message, is_send, result);                                           \
    }

#define ON_REQUESTS(name, parameters, arguments, count, ...)                                       \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        struct call call = begin(#name, MPI_COMM_NULL);                                            \
        if (is_array(&call, count, requests)) {                                                    \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return call.error;                                                                         \
    }

EACH_WIDTH(MESSAGE, MPIX_Send_enqueue, true, const void *, enqueue_and_wait, (), (),
           MPI_STATUS_IGNORE)
EACH_WIDTH(MESSAGE, MPIX_Recv_enqueue, false, void *, enqueue_and_wait,
           (, MPI_Status *status), (, status), status)
EACH_WIDTH(MESSAGE, MPIX_Isend_enqueue, true, const void *, enqueue_for_request,
           (, MPI_Request *request), (, request), request)
EACH_WIDTH(MESSAGE, MPIX_Irecv_enqueue, false, void *, enqueue_for_request,
           (, MPI_Request *request), (, request), request)

ON_REQUESTS(MPIX_Wait_enqueue, (MPI_Request *requests, MPI_Status *status), (requests, status), 1,
            wait_for(&call, 1, requests, status))
ON_REQUESTS(MPIX_Waitall_enqueue, (int count, MPI_Request requests[], MPI_Status *statuses),
            (count, requests, statuses), count, wait_for(&call, count, requests, statuses))
ON_REQUESTS(MPIX_Match, (MPI_Request *requests), (requests), 1, match(&call, 1, requests))
ON_REQUESTS(MPIX_Matchall, (int count, MPI_Request requests[]), (count, requests), count,
            match(&call, count, requests))
ON_REQUESTS(MPIX_Start_enqueue, (MPI_Request *requests), (requests), 1,
            start(&call, 1, requests))
ON_REQUESTS(MPIX_Startall_enqueue, (int count, MPI_Request requests[]), (count, requests), count,
            start(&call, count, requests))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
