/* SPDX-License-Identifier: BSD-3-Clause */
/* Partitioned messages, which are always staged. */
#include "interpose.h"

/* A send's partitions are read as they become ready, not at the start. A receive's are read then,
 * since a library may let it be longer than its message. */
static void stage_partitions(struct call *call, struct operand operand, int partitions, int peer,
                             unsigned how)
{
    if (peer != MPI_PROC_NULL && partitions > 0 &&
        !__builtin_mul_overflow(operand.count, partitions, &operand.count) &&
        call_stage(call, &operand, how) && !transfer_set_partitions(call->transfer, partitions)) {
        call_out_of_memory(call);
    }
}

/* clang-format off */
WRAP(MPI_Psend_init, PERSISTENT, ON_COMM(comm),
     (const void *buf, int partitions, MPI_Count count, MPI_Datatype type, int dest, int tag,
      MPI_Comm comm, MPI_Info info, MPI_Request *request),
     (buf, partitions, count, type, dest, tag, comm, info, request),
     stage_partitions(&call, OPERAND(buf, count, type), partitions, dest, 0))

WRAP(MPI_Precv_init, PERSISTENT, ON_COMM(comm),
     (void *buf, int partitions, MPI_Count count, MPI_Datatype type, int source, int tag,
      MPI_Comm comm, MPI_Info info, MPI_Request *request),
     (buf, partitions, count, type, source, tag, comm, info, request),
     stage_partitions(&call, OPERAND(buf, count, type), partitions, source,
                      STAGE_READ | STAGE_WRITE))
/* clang-format on */

static void load(struct call *call, MPI_Request request, int first, int last)
{
    struct transfer *transfer = requests_find(request);
    if (transfer) {
        call->error =
            transfer_raise(transfer, call->name, transfer_load_partitions(transfer, first, last));
    }
}

static void load_list(struct call *call, MPI_Request request, int length, const int *partitions)
{
    for (int i = 0; partitions && i < length && call->error == MPI_SUCCESS; i++) {
        load(call, request, partitions[i], partitions[i]);
    }
}

/* clang-format off */
WRAP(MPI_Pready, BLOCKING, ON_NOTHING, (int partition, MPI_Request request), (partition, request),
     load(&call, request, partition, partition))

WRAP(MPI_Pready_range, BLOCKING, ON_NOTHING, (int first, int last, MPI_Request request),
     (first, last, request),
     load(&call, request, first, last))

WRAP(MPI_Pready_list, BLOCKING, ON_NOTHING,
     (int length, const int partitions[], MPI_Request request), (length, partitions, request),
     load_list(&call, request, length, partitions))
/* clang-format on */

INTERPOSE(MPI_Parrived, (MPI_Request request, int partition, int *flag), (request, partition, flag))
{
    REQUIRE(MPI_Parrived, ON_NOTHING);
    int error = REAL(MPI_Parrived)(request, partition, flag);
    struct transfer *transfer = error == MPI_SUCCESS && *flag ? requests_find(request) : NULL;
    if (transfer) {
        error = transfer_raise(transfer, "MPI_Parrived",
                               transfer_deliver_partition(transfer, partition));
    }
    abandoned_progress();
    return error;
}
