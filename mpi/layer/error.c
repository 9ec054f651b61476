/* SPDX-License-Identifier: BSD-3-Clause */
#include "error.h"

#include "calls/interpose.h"
#include "layer.h"
#include "report.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A library has room for only so many codes, so each pair of call and class keeps one. */
struct code {
    struct code *next;
    const char *call;
    int error_class;
    int value;
    char message[MPI_MAX_ERROR_STRING];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct code *codes;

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
    while (code && (code->call != call || code->error_class != error_class)) {
        code = code->next;
    }
    if (code) {
        return code;
    }
    code = malloc(sizeof *code);
    if (!code || REAL(MPI_Add_error_code)(error_class, &code->value) != MPI_SUCCESS) {
        free(code);
        return NULL;
    }
    code->call = call;
    code->error_class = error_class;
    code->next = codes;
    codes = code;
    return code;
}

static int code_for(const char *call, int error_class, const char *message)
{
    pthread_mutex_lock(&lock);
    struct code *code = find_or_add_code(call, error_class);
    if (code) {
        snprintf(code->message, sizeof code->message, "%.*s", MPI_MAX_ERROR_STRING - 1, message);
        REAL(MPI_Add_error_string)(code->value, code->message);
    }
    pthread_mutex_unlock(&lock);
    return code ? code->value : error_class;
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
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
    REAL(MPI_Errhandler_free)(&handler);
    return !fatal;
}

int error_raise(struct subject subject, const char *call, int error_class, const char *reason)
{
    char message[1024];
    snprintf(message, sizeof message, "agate: %s: %s", call, reason);
    report_count(ROUTE_FAILED, 0);

    if (subject.kind == SUBJECT_NONE && layer.has_world) {
        subject = ON_COMM(MPI_COMM_WORLD);
    }
    /* A fatal handler's own report is often lost as the job is torn down. */
    if (subject.kind == SUBJECT_NONE || !is_survivable(subject)) {
        fprintf(stderr, "%s\n", message);
    }
    if (subject.kind == SUBJECT_NONE) {
        return error_class;
    }

    int code = code_for(call, error_class, message);
    if (subject.kind == SUBJECT_WINDOW) {
        REAL(MPI_Win_call_errhandler)(subject.window, code);
    } else if (subject.kind == SUBJECT_FILE) {
        REAL(MPI_File_call_errhandler)(subject.file, code);
    } else {
        REAL(MPI_Comm_call_errhandler)(subject.comm, code);
    }
    return code;
}

int error_raise_agate(struct subject subject, const char *call, agate_status_t status)
{
    int error_class = status == AGATE_ERR_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
    return error_raise(subject, call, error_class, agate_error_detail());
}

/* MPICH gives some other error's text for a code that was added to one of its own classes. */
INTERPOSE(MPI_Error_string, (int value, char *text, int *length), (value, text, length))
{
    int error = REAL(MPI_Error_string)(value, text, length);
    pthread_mutex_lock(&lock);
    for (const struct code *code = codes; code && error == MPI_SUCCESS; code = code->next) {
        if (code->value == value) {
            *length = snprintf(text, MPI_MAX_ERROR_STRING, "%s", code->message);
        }
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void errors_stop(void)
{
    while (codes) {
        struct code *code = codes;
        codes = code->next;
        free(code);
    }
}
