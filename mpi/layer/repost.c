/* SPDX-License-Identifier: BSD-3-Clause */
#include "repost.h"

#include "live_comms.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Only so many are held, so that testing them stays cheap. */
enum { MOST_UNKNOWN = 256 };
static MPI_Request unknown[MOST_UNKNOWN];
static int unknown_count;
static bool has_lost_track;

static bool is_complete(MPI_Request request)
{
    int done = 0;
    return REAL(MPI_Request_get_status)(request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

/* Each leaves the list before the library sees it, since the library may call the layer. */
static void free_unknown(bool pending_too)
{
    MPI_Request held[MOST_UNKNOWN];
    int count = unknown_count;
    memcpy(held, unknown, count * sizeof(MPI_Request));
    unknown_count = 0;
    for (int i = 0; i < count; i++) {
        bool is_pending = !is_complete(held[i]);
        if (is_pending && !pending_too && unknown_count < MOST_UNKNOWN) {
            unknown[unknown_count++] = held[i];
        } else {
            has_lost_track |= is_pending;
            REAL(MPI_Request_free)(&held[i]);
        }
    }
}

bool repost_hold_unknown(MPI_Request *request)
{
    if (*request == MPI_REQUEST_NULL || is_complete(*request)) {
        return false;
    }
    pthread_mutex_lock(&lock);
    if (unknown_count == MOST_UNKNOWN && !has_lost_track) {
        free_unknown(false);
    }
    has_lost_track |= unknown_count == MOST_UNKNOWN;
    bool is_held = !has_lost_track;
    if (is_held) {
        unknown[unknown_count++] = *request;
        *request = MPI_REQUEST_NULL;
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
    REAL(MPI_Start)(&receive->spare_request);
    repost_forget(receive);
    return status;
}
