/* SPDX-License-Identifier: BSD-3-Clause */
#include "quirks.h"

#include "datatype/contents.h"
#include "datatype/twin.h"
#include "requests.h"

#include <limits.h>
#include <string.h>

#ifdef OPEN_MPI
enum { IS_OPEN_MPI = true };
#else
enum { IS_OPEN_MPI = false };
#endif

static atomic_bool has_persistent_receives, has_file_requests;

void quirk_note_persistent_receive(void)
{
    has_persistent_receives = IS_OPEN_MPI && layer.has_world;
}

/* The library takes the first that is complete, so with one that is at the end it does not wait. */
static bool wait_for_any_complete(const struct completion *asked, MPI_Status *status, int *error)
{
    enum { AT_ONCE = 64 };
    MPI_Request shown[AT_ONCE + 1];
    for (int first = 0, count, index; first < asked->count; first += count) {
        count = asked->count - first < AT_ONCE ? asked->count - first : AT_ONCE;
        memcpy(shown, asked->requests + first, count * sizeof(MPI_Request));
        REAL(MPI_Irecv)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &shown[count]);
        *error = REAL(MPI_Waitany)(count + 1, shown, &index, status);
        if (*error != MPI_SUCCESS || index != count) {
            memcpy(asked->requests + first, shown, count * sizeof(MPI_Request));
            REAL(MPI_Wait)(&shown[count], MPI_STATUS_IGNORE);
            *asked->index = first + index;
            *asked->flag = 1;
            return true;
        }
    }
    return false;
}

int quirk_test_any_for_wait(const struct completion *asked, MPI_Status *status)
{
    int error;
    if (has_persistent_receives && wait_for_any_complete(asked, status, &error)) {
        return error;
    }
    return REAL(MPI_Testany)(asked->count, asked->requests, asked->index, asked->flag, status);
}

/* A transfer, even an empty one, is what marks a request for as long as it lives. */
void quirk_note_file_request(struct call *call)
{
    if (!IS_OPEN_MPI && layer.active && call->error == MPI_SUCCESS) {
        has_file_requests = true;
        call_add_transfer(call);
    }
}

static int on_query(void *state, MPI_Status *status)
{
    (void) state, (void) status;
    return MPI_SUCCESS;
}

static int on_free(void *state)
{
    (void) state;
    return MPI_SUCCESS;
}

static int on_cancel(void *state, int is_complete)
{
    (void) state, (void) is_complete;
    return MPI_SUCCESS;
}

/* Beside a request that is not complete, MPI_Testall advances it and leaves it be. */
static void advance(MPI_Request request)
{
    MPI_Request pair[] = {request, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int done;
    if (REAL(MPI_Grequest_start)(on_query, on_free, on_cancel, NULL, &pair[1]) == MPI_SUCCESS) {
        REAL(MPI_Testall)(2, pair, &done, statuses);
        REAL(MPI_Grequest_complete)(pair[1]);
        REAL(MPI_Request_free)(&pair[1]);
    }
}

void quirk_advance_files(const struct completion *asked)
{
    for (int i = 0; has_file_requests && requests_any() && i < asked->count; i++) {
        const struct transfer *transfer = requests_find(asked->requests[i]);
        if (transfer && transfer->subject.kind == SUBJECT_FILE) {
            advance(asked->requests[i]);
        }
    }
}

MPI_Count quirk_flatten_target(MPI_Count count, MPI_Datatype *handle)
{
    if (IS_OPEN_MPI || !layer.inspects_buffers || count <= 0 || !*handle ||
        *handle == MPI_DATATYPE_NULL || type_is_predefined(*handle)) {
        return count;
    }
    struct datatype *type = datatype_of(*handle);
    MPI_Datatype element;
    int length;
    if (!type || !datatype_is_contiguous(type, count) || type->true_lower != 0 ||
        datatype_is_known_uncommitted(type) || !type_is_one_run(*handle, &element, &length) ||
        count > INT_MAX / length) {
        return count;
    }
    *handle = element;
    return count * length;
}
