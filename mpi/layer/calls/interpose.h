/* SPDX-License-Identifier: BSD-3-Clause */
/* Defines the functions that the layer exports.
 *
 * Those of MPI 4 and later are defined whatever the header says, since the library at run time may
 * be newer than the one built against, and a call that went round the layer would lose data. See
 * exports.map.in for when they are exported. */
#ifndef AGATE_MPI_INTERPOSE_H
#define AGATE_MPI_INTERPOSE_H

#include "../call.h"
#include "../deferred.h"
#include "../fork.h"
#include "../pmpi/entry.h"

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

/* The same for a function that every library has, but perhaps not in its large-count form. */
#define REQUIRE_IF_LARGE(name, subject)                                                            \
    if (#name[sizeof #name - 3] == '_' && #name[sizeof #name - 2] == 'c') {                        \
        REQUIRE(name, subject)                                                                     \
    }

/* The whole of a wrapper that has buffers. The last argument is the statements that describe
 * them, and `mode` is how the call completes; NONBLOCKING and PERSISTENT need a parameter
 * `request`. */
#define WRAP(name, mode, subject, parameters, arguments, ...)                                      \
    WRAP_THEN(name, mode, subject, parameters, arguments, , __VA_ARGS__)

/* The same with a statement that follows the library's call, and may ask whether that `is_made`. */
#define WRAP_THEN(name, mode, subject, parameters, arguments, then, ...)                           \
    WRAP_EXISTING(name, mode, subject, parameters, arguments, then,                                \
                  REQUIRE(name, subject) __VA_ARGS__)

/* And for a function that every library of the ABI has. */
#define WRAP_EXISTING(name, mode, subject, parameters, arguments, then, ...)                       \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE_IF_LARGE(name, subject)                                                            \
        struct call call = blank_call;                                                             \
        call_name(&call, #name, subject);                                                          \
        call.persistent = mode##_IS_PERSISTENT;                                                    \
        __VA_ARGS__;                                                                               \
        bool is_made = call_begin(&call);                                                          \
        if (is_made) {                                                                             \
            call.error = REAL(name) arguments;                                                     \
        } else {                                                                                   \
            call_skip(&call);                                                                      \
        }                                                                                          \
        then;                                                                                      \
        return call_end_as(&call, mode##_REQUEST, mode##_BRINGS_NEWS);                             \
    }

/* The whole of a wrapper that completes the operations deferred on `owner` and `target`. If it
 * fails they stay, since the library may not be done with their memory. */
#define SYNCHRONIZATION(name, owner, target, parameters, arguments)                                \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        struct call call = CALL(name, owner);                                                      \
        uint64_t mark = deferred_mark();                                                           \
        call.error = REAL(name) arguments;                                                         \
        if (call.error == MPI_SUCCESS) {                                                           \
            call_check(&call, deferred_complete(call.subject, target, mark));                      \
        }                                                                                          \
        return call_end(&call);                                                                    \
    }

#define BLOCKING_IS_PERSISTENT false
#define BLOCKING_REQUEST NULL
#define BLOCKING_BRINGS_NEWS true
/* A blocking send that the library is free to buffer. */
#define BUFFERABLE_IS_PERSISTENT false
#define BUFFERABLE_REQUEST NULL
#define BUFFERABLE_BRINGS_NEWS false
#define NONBLOCKING_IS_PERSISTENT false
#define NONBLOCKING_REQUEST request
#define NONBLOCKING_BRINGS_NEWS false
#define PERSISTENT_IS_PERSISTENT true
#define PERSISTENT_REQUEST request
#define PERSISTENT_BRINGS_NEWS false

/* What a collective or one-sided call of each mode has last. */
#define BLOCKING_PARAMETERS
#define BLOCKING_ARGUMENTS
#define NONBLOCKING_PARAMETERS , MPI_Request *request
#define NONBLOCKING_ARGUMENTS , request
#define PERSISTENT_PARAMETERS , MPI_Info info, MPI_Request *request
#define PERSISTENT_ARGUMENTS , info, request

/* Applies `define(name, count type, displacement type, ...)` to a function and to its large-count
 * form. */
#define EACH_WIDTH(define, name, ...)                                                              \
    define(name, int, int, __VA_ARGS__) define(name##_c, MPI_Count, MPI_Aint, __VA_ARGS__)

/* Splices a parenthesised list into another. */
#define LIST(...) __VA_ARGS__

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
