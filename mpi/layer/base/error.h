/* SPDX-License-Identifier: BSD-3-Clause */
/* Errors of the layer's own, raised the way the library raises its. */
#ifndef AGATE_MPI_BASE_ERROR_H
#define AGATE_MPI_BASE_ERROR_H

#include "pmpi/library.h"

#include <agate/agate.h>
#include <stdbool.h>

/* The object whose error handler is due. */
struct subject {
    enum { SUBJECT_NONE, SUBJECT_COMM, SUBJECT_WINDOW, SUBJECT_FILE } kind;
    union {
        MPI_Comm comm;
        MPI_Win window;
        MPI_File file;
    };
};

#define ON_NOTHING ((struct subject){.kind = SUBJECT_NONE})
#define ON_COMM(handle) ((struct subject){.kind = SUBJECT_COMM, .comm = (handle)})
#define ON_WINDOW(handle) ((struct subject){.kind = SUBJECT_WINDOW, .window = (handle)})
#define ON_FILE(handle) ((struct subject){.kind = SUBJECT_FILE, .file = (handle)})

/* Makes a code of `error_class` whose string names `call` and gives `reason`, calls the subject's
 * handler (MPI_COMM_WORLD's if there is no subject), and returns the code. `call` is static. */
int error_raise(struct subject subject, const char *call, int error_class, const char *reason);

/* The same for this thread's latest failure in libagate. */
int error_raise_agate(struct subject subject, const char *call, agate_status_t status);

/* The two halves of error_raise(). */
int error_code(const char *call, int error_class, const char *reason);
int error_signal(struct subject subject, const char *call, int code, const char *reason);

/* Adds to the text of a code of the layer's that its call has done nothing. The program may then
 * repeat it, and must if other ranks wait for it. Any other code is left alone. */
__attribute__((cold)) void error_note_no_effect(int code);

/* Calls the library in its large-count form only if `count` needs that, and raises MPI_ERR_COUNT if
 * it has none. `before` is a parenthesised list of the arguments that precede the count. */
#define CALL_WITH_COUNT(name, before, count, ...)                                                  \
    ((count) == (int) (count) ? REAL(name)(LIST before, (int) (count), __VA_ARGS__)                \
     : LIBRARY_HAS(name##_c)  ? REAL(name##_c)(LIST before, count, __VA_ARGS__)                    \
                              : error_raise(ON_NOTHING, #name, MPI_ERR_COUNT,                      \
                                            "the count does not fit an int, and the MPI library "  \
                                             "in use has no large-count calls"))

/* Splices a parenthesised list into another. */
#define LIST(...) __VA_ARGS__

bool error_handler_is_fatal(MPI_Errhandler handler);
int error_string(int value, char *text, int *length);
int error_class_of(int code);
int error_class_of_agate(agate_status_t status);

void errors_stop(void);

#endif
