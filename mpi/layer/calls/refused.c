/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that keep a buffer for the library to use at times of its own choosing, which no copy can
 * follow. They refuse memory that the CPU cannot touch. */
#include "interpose.h"

static const char window_reason[] =
    "a window cannot be on device memory; put it in host or managed memory, and use device "
    "buffers as the origin and result of one-sided calls";
static const char attach_reason[] =
    "the buffer for buffered sends cannot be device memory; attach host memory, and send from "
    "device buffers as usual";

static void refuse_device(struct call *call, const void *address, MPI_Count size,
                          const char *reason)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    if (size > 0 && call_may_have_device_buffers(call) &&
        call_check(call, agate_pointer_query(address, &info)) && !info.host_accessible) {
        call_fail(call, MPI_ERR_BUFFER, reason);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define WIN_CREATE(name, Count, Displacement, ...)                                                 \
    WRAP(name, BLOCKING, ON_COMM(comm),                                                            \
         (void *base, MPI_Aint size, Displacement unit, MPI_Info info, MPI_Comm comm,              \
          MPI_Win *window),                                                                        \
         (base, size, unit, info, comm, window),                                                   \
         refuse_device(&call, base, size, window_reason))

#define ATTACH(name, Count, Displacement, subject, parameters, arguments)                          \
    WRAP(name, BLOCKING, subject,                                                                  \
         (LIST parameters void *buffer, Count size), (LIST arguments buffer, size),                \
         refuse_device(&call, buffer, size, attach_reason))

EACH_WIDTH(WIN_CREATE, MPI_Win_create, )

WRAP(MPI_Win_attach, BLOCKING, ON_WINDOW(window),
     (MPI_Win window, void *base, MPI_Aint size), (window, base, size),
     refuse_device(&call, base, size, window_reason))

EACH_WIDTH(ATTACH, MPI_Buffer_attach, ON_NOTHING, (), ())
EACH_WIDTH(ATTACH, MPI_Comm_attach_buffer, ON_COMM(comm), (MPI_Comm comm,), (comm,))
EACH_WIDTH(ATTACH, MPI_Session_attach_buffer, ON_NOTHING, (MPI_Session session,), (session,))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
