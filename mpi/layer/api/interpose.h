/* SPDX-License-Identifier: BSD-3-Clause */
/* Defines the functions that the layer exports.
 *
 * Those of MPI 4 and later are defined whatever the header says, since the library at run time may
 * be newer than the one built against, and a call that went round the layer would lose data. See
 * exports.map.in for when they are exported. */
#ifndef AGATE_MPI_API_INTERPOSE_H
#define AGATE_MPI_API_INTERPOSE_H

#include "base/fork.h"
#include "pmpi/entry.h"
#include "transport/net.h"

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */

/* Begins the definition of both MPI_X and PMPI_X: Fortran bindings call either, and a profiler
 * stacked on top calls the second. A profiler that was linked in comes after the layer in the
 * search order, so MPI_X goes by way of it. */
#define INTERPOSE_EVEN_IF_FORKED(name, parameters, arguments)                                      \
    EXPORTED int name parameters;                                                                  \
    EXPORTED int P##name parameters;                                                               \
    ENTRY_POINT(name);                                                                             \
    int name parameters                                                                            \
    {                                                                                              \
        return ((__typeof__(&P##name)) LOOKED_UP_ONCE(                                             \
            library_profiler(#name, (void *) P##name))) arguments;                                 \
    }                                                                                              \
    int P##name parameters

/* The same for a function that a forked child may not call. */
#define INTERPOSE(name, parameters, arguments)                                                     \
    __attribute__((always_inline)) static inline int body_of_##name parameters;                    \
    INTERPOSE_EVEN_IF_FORKED(name, parameters, arguments)                                          \
    {                                                                                              \
        return layer.is_forked ? fork_refuse(#name) : body_of_##name arguments;                    \
    }                                                                                              \
    static inline int body_of_##name parameters

/* And for one that frees a handle. In a child, whose exit handlers and destructors may call it, it
 * only sets the handle to `null`. */
#define INTERPOSE_FREE(name, Handle, handle, null)                                                 \
    static int body_of_##name(Handle *handle);                                                     \
    INTERPOSE_EVEN_IF_FORKED(name, (Handle * handle), (handle))                                    \
    {                                                                                              \
        if (!layer.is_forked) {                                                                    \
            return body_of_##name(handle);                                                         \
        }                                                                                          \
        if (handle) {                                                                              \
            *handle = null;                                                                        \
        }                                                                                          \
        return MPI_SUCCESS;                                                                        \
    }                                                                                              \
    static int body_of_##name(Handle *handle)

/* Returns an error from the wrapper if the library is too old to have the function. */
#define REQUIRE(name, subject)                                                                     \
    if (!REAL(name)) {                                                                             \
        return error_raise(subject, #name, MPI_ERR_UNSUPPORTED_OPERATION,                          \
                           "the MPI library in use does not have this function");                  \
    }

#define IS_LARGE(name) (#name[sizeof #name - 3] == '_' && #name[sizeof #name - 2] == 'c')

/* The same for a function that every library has, but perhaps not in its large-count form. */
#define REQUIRE_IF_LARGE(name, subject)                                                            \
    if (IS_LARGE(name)) {                                                                          \
        REQUIRE(name, subject)                                                                     \
    }

/* The whole of a wrapper that the library carries out, on staged buffers if it has any. The last
 * argument is the statements that describe them. `mode` is BLOCKING, LOCAL if the call waits for no
 * other rank, or NONBLOCKING, which needs a parameter `request`. */
#define WRAP(name, mode, subject, parameters, arguments, ...)                                      \
    WRAP_THEN(name, mode, subject, parameters, arguments, , __VA_ARGS__)

/* The same with a statement that follows the library's call. */
#define WRAP_THEN(name, mode, on, parameters, arguments, then, ...)                                \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE(name, on)                                                                          \
        struct call call = CALL(name, on);                                                         \
        mode##_PRELUDE;                                                                            \
        __VA_ARGS__;                                                                               \
        if (call_begin(&call, mode##_MAKES_REQUEST)) {                                             \
            call.error = REAL(name) arguments;                                                     \
        }                                                                                          \
        then;                                                                                      \
        return call_end(&call, mode##_REQUEST);                                                    \
    }

#define BLOCKING_PRELUDE                                                                           \
    deferred_before_blocking(call.subject.kind == SUBJECT_COMM ? call.subject.comm : MPI_COMM_NULL)
#define BLOCKING_MAKES_REQUEST false
#define BLOCKING_REQUEST NULL
#define LOCAL_PRELUDE
#define LOCAL_MAKES_REQUEST false
#define LOCAL_REQUEST NULL
#define NONBLOCKING_PRELUDE
#define NONBLOCKING_MAKES_REQUEST true
#define NONBLOCKING_REQUEST request

/* What a collective or one-sided call of each mode has last. */
#define BLOCKING_PARAMETERS
#define BLOCKING_ARGUMENTS
#define LOCAL_PARAMETERS
#define LOCAL_ARGUMENTS
#define NONBLOCKING_PARAMETERS , MPI_Request *request
#define NONBLOCKING_ARGUMENTS , request
#define PERSISTENT_PARAMETERS , MPI_Info info, MPI_Request *request
#define PERSISTENT_ARGUMENTS , info, request

/* Applies `define(name, count type, displacement type, ...)` to a function and to its large-count
 * form. */
#define EACH_WIDTH(define, name, ...)                                                              \
    define(name, int, int, __VA_ARGS__) define(name##_c, MPI_Count, MPI_Aint, __VA_ARGS__)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
