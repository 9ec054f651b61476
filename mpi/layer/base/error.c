/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/error.h"

#include "base/report.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* A library has room for only so many codes, so each pair of call and class keeps one. */
struct code {
    const char *call;
    int error_class;
    int value;
    char message[MPI_MAX_ERROR_STRING];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Not on the heap, since that may be what has run out. */
enum { MOST_CODES = 512 };
static struct code codes[MOST_CODES];
static int code_count;

int error_class_of(int code)
{
    int error_class = code;
    if (code != MPI_SUCCESS) {
        REAL(MPI_Error_class)(code, &error_class);
    }
    return error_class;
}

static struct code *find_or_add_code(const char *call, int error_class)
{
    struct code *code = codes;
    for (; code < codes + code_count; code++) {
        if (code->call == call && code->error_class == error_class) {
            return code;
        }
    }
    if (code_count == MOST_CODES ||
        REAL(MPI_Add_error_code)(error_class, &code->value) != MPI_SUCCESS) {
        return NULL;
    }
    code->call = call;
    code->error_class = error_class;
    code_count++;
    return code;
}

static struct code *code_of(int value)
{
    for (struct code *code = codes; code < codes + code_count; code++) {
        if (code->value == value) {
            return code;
        }
    }
    return NULL;
}

int error_code(const char *call, int error_class, const char *reason)
{
    pthread_mutex_lock(&lock);
    struct code *code = find_or_add_code(call, error_class);
    if (code) {
        snprintf(code->message, sizeof code->message, "agate: %s: %s", call, reason);
        REAL(MPI_Add_error_string)(code->value, code->message);
    }
    pthread_mutex_unlock(&lock);
    return code ? code->value : error_class;
}

void error_note_no_effect(int value)
{
    static const char note[] = " (the call has had no effect)";
    pthread_mutex_lock(&lock);
    struct code *code = code_of(value);
    if (code && !strstr(code->message, note)) {
        size_t length = strnlen(code->message, sizeof code->message - sizeof note);
        memcpy(code->message + length, note, sizeof note);
    }
    pthread_mutex_unlock(&lock);
}

bool error_handler_is_fatal(MPI_Errhandler handler)
{
#ifdef MPI_ERRORS_ABORT
    if (handler == MPI_ERRORS_ABORT) {
        return true;
    }
#endif
    return handler == MPI_ERRORS_ARE_FATAL;
}

/* Whether the program will get to see the error, or the library is about to end it. */
static bool is_survivable(struct subject subject)
{
    MPI_Errhandler handler;
    int error =
        subject.kind == SUBJECT_WINDOW ? REAL(MPI_Win_get_errhandler)(subject.window, &handler)
        : subject.kind == SUBJECT_FILE ? REAL(MPI_File_get_errhandler)(subject.file, &handler)
                                       : REAL(MPI_Comm_get_errhandler)(subject.comm, &handler);
    if (error != MPI_SUCCESS) {
        return false;
    }
    bool fatal = error_handler_is_fatal(handler);
    REAL(MPI_Errhandler_free)(&handler);
    return !fatal;
}

int error_signal(struct subject subject, const char *call, int code, const char *reason)
{
    report_count(ROUTE_FAILED, 0);
    if (subject.kind == SUBJECT_NONE && layer.has_world) {
        subject = ON_COMM(MPI_COMM_WORLD);
    }
    /* A fatal handler's own report is often lost as the job is torn down, and MPICH's gives some
     * other error's text for a code of the layer's. */
    int given = code;
    if (subject.kind == SUBJECT_NONE || !is_survivable(subject)) {
        fprintf(stderr, "agate: %s: %s\n", call, reason);
        given =
            LAYER_ABI == ABI_OPENMPI || subject.kind == SUBJECT_NONE ? code : error_class_of(code);
    }
    if (subject.kind == SUBJECT_WINDOW) {
        REAL(MPI_Win_call_errhandler)(subject.window, given);
    } else if (subject.kind == SUBJECT_FILE) {
        REAL(MPI_File_call_errhandler)(subject.file, given);
    } else if (subject.kind == SUBJECT_COMM) {
        REAL(MPI_Comm_call_errhandler)(subject.comm, given);
    }
    return code;
}

int error_raise(struct subject subject, const char *call, int error_class, const char *reason)
{
    bool has_handler = subject.kind != SUBJECT_NONE || layer.has_world;
    return error_signal(subject, call,
                        has_handler ? error_code(call, error_class, reason) : error_class, reason);
}

int error_class_of_agate(agate_status_t status)
{
    return status == AGATE_ERR_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

int error_raise_agate(struct subject subject, const char *call, agate_status_t status)
{
    return error_raise(subject, call, error_class_of_agate(status), agate_error_detail());
}

/* MPICH gives some other error's text for a code that was added to one of its own classes. */
int error_string(int value, char *text, int *length)
{
    int error = REAL(MPI_Error_string)(value, text, length);
    pthread_mutex_lock(&lock);
    const struct code *code = error == MPI_SUCCESS ? code_of(value) : NULL;
    if (code) {
        *length = snprintf(text, MPI_MAX_ERROR_STRING, "%s", code->message);
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void errors_stop(void)
{
    code_count = 0;
}
