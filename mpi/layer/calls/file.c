/* SPDX-License-Identifier: BSD-3-Clause */
/* File I/O. */
#include "interpose.h"

#include "../datatype/contents.h"
#include "../quirks.h"

#include <string.h>

/* In any other representation, Open MPI's status counts the file's bytes and not the buffer's. */
static bool has_native_data(MPI_File file)
{
    char representation[MPI_MAX_DATAREP_STRING + 1];
    MPI_Offset displacement;
    MPI_Datatype types[2];
    if (REAL(MPI_File_get_view)(file, &displacement, &types[0], &types[1], representation) !=
        MPI_SUCCESS) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        if (!type_is_predefined(types[i])) {
            REAL(MPI_Type_free)(&types[i]);
        }
    }
    return strcmp(representation, "native") == 0;
}

/* At the end of a file, libraries count bytes in the status that they never read. So a read starts
 * from the buffer's present contents, which costs little beside the I/O. */
static void stage_READ(struct call *call, const struct operand *operand)
{
    if (call_stage(call, operand, STAGE_READ | STAGE_WRITE)) {
        call->transfer->is_file_read = has_native_data(call->subject.file);
    }
}

static void stage_WRITE(struct call *call, const struct operand *operand)
{
    call_stage(call, operand, STAGE_READ);
}

/* The standard lets a library do all the work in this call, so it gets the host copy too. */
static int end_split(struct call *call, int (*end)(MPI_File, void *, MPI_Status *), void *buffer,
                     MPI_Status *status)
{
    uint64_t mark = deferred_mark();
    struct transfer *transfer = deferred_on_file(call->subject);
    status = transfer && status == MPI_STATUS_IGNORE ? &call->own_status : status;
    call->error =
        end(call->subject.file, transfer ? transfer->stages[0].host.base : buffer, status);
    if (transfer && call->error == MPI_SUCCESS) {
        transfer_limit_to_read(transfer, status);
        call_check(call, deferred_complete(call->subject, EVERY_TARGET, mark));
    }
    return call_end(call);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define READ_BUFFER void *buf
#define WRITE_BUFFER const void *buf

/* Where in the file: AT an offset, or HERE at a file pointer. */
#define AT_PARAMETERS MPI_Offset offset,
#define AT_ARGUMENTS offset,
#define HERE_PARAMETERS
#define HERE_ARGUMENTS

#define ACCESS(name, Count, mode, Direction, Where, parameters, arguments, ...)                    \
    WRAP(name, mode, ON_FILE(file),                                                                \
         (MPI_File file, Where##_PARAMETERS Direction##_BUFFER, Count count, MPI_Datatype type     \
          LIST parameters),                                                                        \
         (file, Where##_ARGUMENTS buf, count, type LIST arguments),                                \
         stage_##Direction(&call, &OPERAND(buf, count, type)); __VA_ARGS__)

#define AT_ONCE(name, Count, Displacement, Direction, Where)                                       \
    ACCESS(name, Count, BLOCKING, Direction, Where, (, MPI_Status *status), (, status),            \
           call_watch_status(&call, &status))

#define POSTED(name, Count, Displacement, Direction, Where)                                        \
    ACCESS(name, Count, NONBLOCKING, Direction, Where, (, MPI_Request *request), (, request),       \
           quirk_note_file_request(&call))

#define BEGUN(name, Count, Displacement, Direction, Where)                                         \
    ACCESS(name, Count, BLOCKING, Direction, Where, (), (), call_defer(&call, EVERY_TARGET))

#define SPLIT(name, Direction, Where)                                                              \
    EACH_WIDTH(BEGUN, name##_begin, Direction, Where)                                              \
    INTERPOSE(name##_end, (MPI_File file, Direction##_BUFFER, MPI_Status *status),                 \
              (file, buf, status))                                                                 \
    {                                                                                              \
        return end_split(&CALL(name##_end, ON_FILE(file)),                                         \
                         (int (*)(MPI_File, void *, MPI_Status *)) REAL(name##_end),               \
                         (void *) buf, status);                                                    \
    }

#define FILE_CALLS(verb, Direction)                                                                \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb, Direction, HERE)                                          \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb##_all, Direction, HERE)                                    \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb##_shared, Direction, HERE)                                 \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb##_ordered, Direction, HERE)                                \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb##_at, Direction, AT)                                       \
    EACH_WIDTH(AT_ONCE, MPI_File_##verb##_at_all, Direction, AT)                                   \
    EACH_WIDTH(POSTED, MPI_File_i##verb, Direction, HERE)                                          \
    EACH_WIDTH(POSTED, MPI_File_i##verb##_all, Direction, HERE)                                    \
    EACH_WIDTH(POSTED, MPI_File_i##verb##_shared, Direction, HERE)                                 \
    EACH_WIDTH(POSTED, MPI_File_i##verb##_at, Direction, AT)                                       \
    EACH_WIDTH(POSTED, MPI_File_i##verb##_at_all, Direction, AT)                                   \
    SPLIT(MPI_File_##verb##_all, Direction, HERE)                                                  \
    SPLIT(MPI_File_##verb##_ordered, Direction, HERE)                                              \
    SPLIT(MPI_File_##verb##_at_all, Direction, AT)

FILE_CALLS(read, READ)
FILE_CALLS(write, WRITE)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
