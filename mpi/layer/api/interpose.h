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
#include "report/span.h"
#include "report/traffic.h"
#include "transport/message.h"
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
        if (layer.is_forked) {                                                                     \
            return fork_refuse(#name);                                                             \
        }                                                                                          \
        span_begin(#name);                                                                         \
        return span_end(body_of_##name arguments);                                                 \
    }                                                                                              \
    static inline int body_of_##name parameters

/* And for one that frees a handle. In a child, whose exit handlers and destructors may call it, it
 * only sets the handle to `null`. */
#define INTERPOSE_FREE(name, Handle, handle, null)                                                 \
    static int body_of_##name(Handle *handle);                                                     \
    INTERPOSE_EVEN_IF_FORKED(name, (Handle * handle), (handle))                                    \
    {                                                                                              \
        if (!layer.is_forked) {                                                                    \
            span_begin(#name);                                                                     \
            return span_end(body_of_##name(handle));                                               \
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

static inline void begin_blocking(struct subject subject)
{
    MPI_Comm comm = subject.kind == SUBJECT_COMM ? subject.comm : MPI_COMM_NULL;
    if (subject.kind == SUBJECT_COMM || subject.kind == SUBJECT_WINDOW) {
        enum role role = subject.kind == SUBJECT_COMM ? ROLE_COLLECTIVE : ROLE_WINDOW;
        activity_describe((struct counterpart){role, .comm = comm}, true, NULL);
    }
    deferred_before_blocking(comm);
}

/* What a call does with its operation. */
enum action_on_operation { AWAITS_IT, STARTS_IT, PREPARES_IT };

/* `made` is where the call returns a request, or NULL. */
static inline void describe_operation(struct counterpart with, enum action_on_operation action,
                                      MPI_Request *made)
{
    activity_describe(with, action == AWAITS_IT, made);
    if (span_is_counted()) {
        activity.is_persistent = action == PREPARES_IT;
        span_note_staging_cause();
    }
}

static inline void describe_message(const struct message *message, bool is_send,
                                    enum action_on_operation action, MPI_Request *made)
{
    describe_operation((struct counterpart){is_send ? ROLE_SEND : ROLE_RECEIVE, message->peer,
                                            message->tag, message->comm},
                       action, made);
    if (is_send && span_is_counted()) {
        traffic_list_send(message->comm, message->peer, message->count, message->type);
    }
}

#define BLOCKING_PRELUDE begin_blocking(call.subject)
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
