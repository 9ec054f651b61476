/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/stream_comm.h"

#include "core/comm_id.h"

#include <stdlib.h>

enum { LONG_MESSAGE = 512 << 10 };

static void destroy(struct comm_part *part)
{
    struct stream_comm *stream_comm = (struct stream_comm *) part;
    if (stream_comm->offers != MPI_COMM_NULL && layer.active) {
        comm_free(&stream_comm->offers);
    }
    if (stream_comm->inner != MPI_COMM_NULL && layer.active) {
        comm_free(&stream_comm->inner);
    }
    if (stream_comm->stream) {
        stream_comm->stream->references--;
    }
    free(stream_comm);
}

/* An MPICH with streams of its own must be called by all ranks, since any may have given one. Its
 * calls on such a stream go past the layer, so then the copy gets no id. */
static void copy_comm(struct call *call, MPI_Comm parent, const struct stream_comm *stream_comm,
                      struct comm *comm, MPI_Comm *made)
{
    __typeof__(&MPIX_Stream_comm_create) theirs = library_function("PMPIX_Stream_comm_create");
    MPIX_Stream foreign =
        stream_is_ours(stream_comm->handle) ? MPIX_STREAM_NULL : stream_comm->handle;
    comm_copying.ignored = &parent;
    call->error = theirs ? theirs(parent, foreign, made) : REAL(MPI_Comm_dup)(parent, made);
    comm_copying.ignored = NULL;
    if (call->error != MPI_SUCCESS) {
        return;
    }

    /* Twice, so that in an intercommunicator each group hears of itself too. */
    int has_foreign = foreign != MPIX_STREAM_NULL;
    for (int i = 0, heard = 0; theirs && i < 2; i++) {
        REAL(MPI_Allreduce)(&has_foreign, &heard, 1, MPI_INT, MPI_LOR, stream_comm->inner);
        has_foreign |= heard;
    }
    comm_attach(comm_retain(comm), *made);
    if (!comm_id_derive(parent, has_foreign ? MPI_COMM_NULL : *made)) {
        call_out_of_memory(call);
    }
}

/* A split copies none of the program's attributes. */
static int copy_privately(MPI_Comm parent, MPI_Comm *copy)
{
    int error = REAL(MPI_Comm_split)(parent, 0, 0, copy);
    return error == MPI_SUCCESS ? REAL(MPI_Comm_set_errhandler)(*copy, MPI_ERRORS_RETURN) : error;
}

/* At its first long message a GPU-aware library may set up the driver, even for host memory; UCX
 * allocates. On the proxy, that could wait for a call that is waiting for the stream. */
static void warm_up(MPI_Comm comm, char *in)
{
    int inter, rank, size;
    REAL(MPI_Comm_test_inter)(comm, &inter);
    if (inter) {
        return;
    }
    static char out[LONG_MESSAGE];
    REAL(MPI_Comm_rank)(comm, &rank);
    REAL(MPI_Comm_size)(comm, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    REAL(MPI_Sendrecv)
    (out, LONG_MESSAGE, MPI_BYTE, next, 0, in, LONG_MESSAGE, MPI_BYTE, previous, 0, comm,
     MPI_STATUS_IGNORE);

    /* Into a buffer with a gap it takes another protocol, which it sets up apart. */
    MPI_Datatype halves;
    REAL(MPI_Type_vector)(2, LONG_MESSAGE / 2 - 1, LONG_MESSAGE / 2, MPI_BYTE, &halves);
    REAL(MPI_Type_commit)(&halves);
    REAL(MPI_Sendrecv)
    (out, LONG_MESSAGE - 2, MPI_BYTE, next, 0, in, 1, halves, previous, 0, comm, MPI_STATUS_IGNORE);
    REAL(MPI_Type_free)(&halves);
}

void stream_comm_create(struct call *call, MPI_Comm parent, MPIX_Stream handle,
                        struct stream *stream, MPI_Comm *made)
{
    struct stream_comm *stream_comm = calloc(1, sizeof *stream_comm);
    char *scratch = malloc(LONG_MESSAGE);
    struct comm *comm = stream_comm && scratch ? comm_create() : NULL;
    if (!comm) {
        free(stream_comm);
        free(scratch);
        call_out_of_memory(call);
        call_refuse(call);
        return;
    }
    *stream_comm =
        (struct stream_comm){{destroy}, handle, stream, MPI_COMM_NULL, MPI_COMM_NULL, 0, 0};
    if (stream) {
        stream->references++;
    }
    *made = MPI_COMM_NULL;
    if ((call->error = copy_privately(parent, &stream_comm->offers)) == MPI_SUCCESS &&
        (call->error = copy_privately(parent, &stream_comm->inner)) == MPI_SUCCESS) {
        warm_up(stream_comm->inner, scratch);
        copy_comm(call, parent, stream_comm, comm, made);
    }
    free(scratch);
    comm_release(comm);
    if (call->error == MPI_SUCCESS) {
        comm_find(*made)->parts[PART_STREAM] = &stream_comm->part;
        return;
    }
    destroy(&stream_comm->part);
    if (*made != MPI_COMM_NULL) {
        REAL(MPI_Comm_free)(made);
    }
}

int stream_comm_raise(const struct comm *comm, const char *call, int error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    REAL(MPI_Error_string)(error, text, &length);
    return error_raise(comm_subject(comm), call, error_class_of(error), text);
}
