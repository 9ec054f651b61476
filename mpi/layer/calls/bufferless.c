/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that have no buffer, but involve other ranks. */
#include "interpose.h"

#include "../stream/binding.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists. */
/* clang-format off */

/* These tell the program that a freed receive must have completed. */
WRAP(MPI_Barrier, BLOCKING, ON_COMM(comm), (MPI_Comm comm), (comm), )
WRAP(MPI_Comm_disconnect, BLOCKING, ON_NOTHING, (MPI_Comm *comm), (comm),
     binding_drain(comm ? *comm : MPI_COMM_NULL);
     abandoned_wait_on(comm ? *comm : MPI_COMM_NULL))
WRAP(MPI_Win_wait, BLOCKING, ON_WINDOW(window), (MPI_Win window), (window), )
WRAP(MPI_Win_test, BLOCKING, ON_WINDOW(window), (MPI_Win window, int *flag), (window, flag), )

/* The rest are here only to be refused in a forked child, where they would wait for ever or put the
 * parent out of step. */
#define NOT_IF_FORKED(name, parameters, arguments)                                                 \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE_IF_LARGE(name, ON_NOTHING)                                                         \
        return REAL(name) arguments;                                                               \
    }

NOT_IF_FORKED(MPI_Ibarrier, (MPI_Comm comm, MPI_Request *request), (comm, request))
NOT_IF_FORKED(MPI_Buffer_detach, (void *buffer, int *size), (buffer, size))

NOT_IF_FORKED(MPI_Intercomm_create,
              (MPI_Comm comm, int leader, MPI_Comm bridge, int remote, int tag, MPI_Comm *made),
              (comm, leader, bridge, remote, tag, made))
NOT_IF_FORKED(MPI_Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))
NOT_IF_FORKED(MPI_Comm_accept,
              (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
              (port, info, root, comm, made))
NOT_IF_FORKED(MPI_Comm_connect,
              (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
              (port, info, root, comm, made))
NOT_IF_FORKED(MPI_Comm_join, (int fd, MPI_Comm *made), (fd, made))

#define WIN_ALLOCATE(name, Count, Displacement, ...)                                               \
    NOT_IF_FORKED(name,                                                                            \
                  (MPI_Aint size, Displacement unit, MPI_Info info, MPI_Comm comm, void *base,     \
                   MPI_Win *window),                                                               \
                  (size, unit, info, comm, base, window))

EACH_WIDTH(WIN_ALLOCATE, MPI_Win_allocate, )
EACH_WIDTH(WIN_ALLOCATE, MPI_Win_allocate_shared, )
NOT_IF_FORKED(MPI_Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *window),
              (info, comm, window))
NOT_IF_FORKED(MPI_Win_post, (MPI_Group group, int hints, MPI_Win window), (group, hints, window))
NOT_IF_FORKED(MPI_Win_start, (MPI_Group group, int hints, MPI_Win window), (group, hints, window))
NOT_IF_FORKED(MPI_Win_lock, (int type, int target, int hints, MPI_Win window),
              (type, target, hints, window))
NOT_IF_FORKED(MPI_Win_lock_all, (int hints, MPI_Win window), (hints, window))

NOT_IF_FORKED(MPI_File_close, (MPI_File *file), (file))
NOT_IF_FORKED(MPI_File_sync, (MPI_File file), (file))
NOT_IF_FORKED(MPI_File_set_size, (MPI_File file, MPI_Offset size), (file, size))
NOT_IF_FORKED(MPI_File_preallocate, (MPI_File file, MPI_Offset size), (file, size))
NOT_IF_FORKED(MPI_File_set_atomicity, (MPI_File file, int flag), (file, flag))
NOT_IF_FORKED(MPI_File_seek_shared, (MPI_File file, MPI_Offset offset, int whence),
              (file, offset, whence))
NOT_IF_FORKED(MPI_File_set_view,
              (MPI_File file, MPI_Offset offset, MPI_Datatype element, MPI_Datatype layout,
               const char *representation, MPI_Info info),
              (file, offset, element, layout, representation, info))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
