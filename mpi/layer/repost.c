/* SPDX-License-Identifier: BSD-3-Clause */
#include "repost.h"

#include "live_comms.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static MPI_Request *unknown;
static atomic_size_t unknown_count;
static size_t unknown_room;
static bool has_lost_track; /* one was freed while it was pending */

static bool is_complete(MPI_Request request)
{
    int done = 0;
    return REAL(MPI_Request_get_status)(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

/* The library may call the layer while it frees a request, so that has left the list by then. */
static void free_at(size_t index)
{
    MPI_Request request = unknown[index];
    unknown[index] = unknown[--unknown_count];
    REAL(MPI_Request_free)(&request);
}

static void free_unknown(bool pending_too)
{
    for (size_t i = 0; i < unknown_count;) {
        bool is_pending = !is_complete(unknown[i]);
        has_lost_track |= is_pending && pending_too;
        if (i < unknown_count && (!is_pending || pending_too)) {
            free_at(i);
        } else {
            i++;
        }
    }
}

/* A full list is tested, and grows unless that frees half of it, so a request costs few tests. */
static bool make_room(void)
{
    if (unknown_count < unknown_room) {
        return true;
    }
    free_unknown(false);
    size_t room = 2 * unknown_count + 16;
    MPI_Request *larger =
        room > unknown_room ? reallocarray(unknown, room, sizeof(MPI_Request)) : NULL;
    if (larger) {
        unknown = larger;
        unknown_room = room;
    }
    return unknown_count < unknown_room;
}

bool repost_hold_unknown(MPI_Request *request)
{
    if (*request == MPI_REQUEST_NULL || is_complete(*request)) {
        return false;
    }
    pthread_mutex_lock(&lock);
    bool is_held = make_room();
    if (is_held) {
        unknown[unknown_count++] = *request;
        *request = MPI_REQUEST_NULL;
    }
    has_lost_track |= !is_held;
    pthread_mutex_unlock(&lock);
    return is_held;
}

bool repost_take_unknown(MPI_Request request)
{
    if (unknown_count == 0) {
        return false;
    }
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < unknown_count && unknown[i] != request) {
        i++;
    }
    bool is_held = i < unknown_count;
    if (is_held) {
        unknown[i] = unknown[--unknown_count];
    }
    pthread_mutex_unlock(&lock);
    return is_held;
}

bool repost_unknown_are_pending(void)
{
    pthread_mutex_lock(&lock);
    free_unknown(false);
    bool are_pending = has_lost_track || unknown_count > 0;
    pthread_mutex_unlock(&lock);
    return are_pending;
}

void repost_release_unknown(void)
{
    pthread_mutex_lock(&lock);
    free_unknown(true);
    free(unknown);
    unknown = NULL;
    unknown_room = 0;
    pthread_mutex_unlock(&lock);
}

void repost_prepare(struct transfer *receive)
{
    const struct region *host = &receive->stages[0].host;
    receive->has_spare_request =
        receive->envelope.is_known && host->size <= INT_MAX &&
        comm_is_live(receive->subject.comm) &&
        REAL(MPI_Recv_init)(host->base, (int) host->size, MPI_PACKED, receive->envelope.source,
                            receive->envelope.tag, receive->subject.comm,
                            &receive->spare_request) == MPI_SUCCESS;
}

bool repost_is_possible(const struct transfer *receive)
{
    return receive->has_spare_request;
}

void repost_forget(struct transfer *receive)
{
    if (receive->has_spare_request) {
        REAL(MPI_Request_free)(&receive->spare_request);
    }
    receive->has_spare_request = false;
}

/* A program that expects no message may have freed the buffer. */
static bool is_still_on_device(const struct region *user)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    agate_status_t status = user->layout ? agate_layout_query(user->base, user->layout, &info)
                                         : agate_pointer_query(user->base, &info);
    return status == AGATE_SUCCESS && is_on_device(&info);
}

agate_status_t repost(struct transfer *receive)
{
    const struct stage *stage = &receive->stages[0];
    agate_status_t status =
        is_still_on_device(&stage->user) ? transfer_watch_output(receive) : AGATE_SUCCESS;

    /* In any case, since a sender may be waiting for it. */
    if (REAL(MPI_Start)(&receive->spare_request) != MPI_SUCCESS) {
        fprintf(stderr,
                "agate: MPI_Finalize: the library has lost a receive whose request was freed\n");
    }
    repost_forget(receive);
    return status;
}
