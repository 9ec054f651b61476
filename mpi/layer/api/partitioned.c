/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/partitioned.h"
#include "api/interpose.h"
#include "core/progress.h"

static void describe_partitions(struct message message, int partitions, bool is_send,
                                MPI_Request *made)
{
    if (__builtin_mul_overflow(message.count, partitions, &message.count)) {
        message.count = 0;
    }
    describe_message(&message, is_send, PREPARES_IT, made);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types. */
/* clang-format off */
#define PARTITIONED_INIT(name, Buffer, is_send)                                                    \
    INTERPOSE(name,                                                                                \
              (Buffer buf, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag,  \
               MPI_Comm comm, MPI_Info info, MPI_Request *request),                                \
              (buf, partitions, count, type, peer, tag, comm, info, request))                      \
    {                                                                                              \
        REQUIRE(name, ON_COMM(comm))                                                               \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        struct message message = {buf, count, type, peer, tag, comm, SEND_STANDARD};               \
        describe_partitions(message, partitions, is_send, request);                                \
        partitioned_init(&call, (partitioned_init_function *) REAL(name), &message, partitions,    \
                         is_send, info, request);                                                  \
        return call.error;                                                                         \
    }

PARTITIONED_INIT(MPI_Psend_init, const void *, true)
PARTITIONED_INIT(MPI_Precv_init, void *, false)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

static int mark_ready(const char *name, struct request *request, int first, int last)
{
    struct call call = {.name = name};
    partitioned_ready(&call, request, first, last);
    return call.error;
}

INTERPOSE(MPI_Pready, (int partition, MPI_Request handle), (partition, handle))
{
    REQUIRE(MPI_Pready, ON_NOTHING);
    struct request *request = handle_find(handle);
    return request ? mark_ready("MPI_Pready", request, partition, partition)
                   : REAL(MPI_Pready)(partition, handle);
}

INTERPOSE(MPI_Pready_range, (int first, int last, MPI_Request handle), (first, last, handle))
{
    REQUIRE(MPI_Pready_range, ON_NOTHING);
    struct request *request = handle_find(handle);
    return request ? mark_ready("MPI_Pready_range", request, first, last)
                   : REAL(MPI_Pready_range)(first, last, handle);
}

INTERPOSE(MPI_Pready_list, (int length, const int partitions[], MPI_Request handle),
          (length, partitions, handle))
{
    REQUIRE(MPI_Pready_list, ON_NOTHING);
    struct request *request = handle_find(handle);
    if (!request) {
        return REAL(MPI_Pready_list)(length, partitions, handle);
    }
    int error = MPI_SUCCESS;
    for (int i = 0; i < length && error == MPI_SUCCESS; i++) {
        int partition = partitions ? partitions[i] : -1;
        error = mark_ready("MPI_Pready_list", request, partition, partition);
    }
    return error;
}

INTERPOSE(MPI_Parrived, (MPI_Request handle, int partition, int *flag), (handle, partition, flag))
{
    REQUIRE(MPI_Parrived, ON_NOTHING);
    struct call call = CALL(MPI_Parrived, ON_NOTHING);
    struct request *request = handle_find(handle);
    if (!request) {
        progress();
        call.error = REAL(MPI_Parrived)(handle, partition, flag);
    } else if (flag) {
        partitioned_arrived(&call, request, partition, flag);
    } else {
        call_fail(&call, MPI_ERR_ARG, "a pointer argument is null");
    }
    if (call.error == MPI_SUCCESS && flag && *flag) {
        orphans_progress();
    }
    return call.error;
}
