/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/grant.h"

#include "mem/view.h"

#include <stdlib.h>

enum { RETRY_NS = 1000000000 };

/* In a page of the sender's shared memory. */
struct grant_request {
    _Atomic enum attach_result answer;
    uint64_t next; /* in the list of the member that is asked, or of the unused ones */
    struct remote_key key;
    struct remote_range range; /* which the answer widens to all that was mapped */
};

struct grant {
    struct grant *next;
    int member;
    struct remote_range range;
    enum attach_result state;
    uint64_t request; /* its offset, while it is pending */
    uint64_t asked_at;
};

/* The proxy's. */
static struct grant *grants;
static uint64_t unused_requests;

/* Under the stream list's lock: the others' requests that are being mapped. */
static _Atomic uint64_t unanswered;

static struct grant_request *request_at(uint64_t offset)
{
    return offset != 0 ? view_of(offset, SMALLEST_PAGE, NULL) : NULL;
}

static void ask(struct grant *grant, const struct remote_key *key)
{
    grant->request =
        unused_requests ? unused_requests : view_alloc(SMALLEST_PAGE, SEGMENT_OPTIONAL);
    grant->asked_at = clock_ns();
    struct grant_request *request = request_at(grant->request);
    grant->state = request ? ATTACH_PENDING : ATTACH_FAILED;
    if (request) {
        _Atomic uint64_t *list = &node_member(grant->member)->new_grant;
        unused_requests = unused_requests ? request->next : 0;
        *request = (struct grant_request){ATTACH_PENDING, *list, *key, grant->range};
        for (uint64_t first = request->next;
             !atomic_compare_exchange_weak(list, &first, grant->request);) {
            request->next = first;
        }
        progress_wake(grant->member);
    }
}

static void take_answer(struct grant *grant)
{
    struct grant_request *request = request_at(grant->request);
    if ((grant->state = request->answer) != ATTACH_PENDING) {
        grant->range = request->range;
        request->next = unused_requests;
        unused_requests = grant->request;
    }
}

/* One is forgotten when its export's place goes to another, and a refusal after a while. */
static bool is_outdated(const struct grant *grant, const struct remote_range *wanted)
{
    return (grant->state == ATTACH_FAILED && clock_ns() - grant->asked_at > RETRY_NS) ||
           (grant->state == ATTACH_DONE && grant->range.object != wanted->object &&
            (uint32_t) grant->range.object == (uint32_t) wanted->object);
}

enum attach_result grant_find(const struct remote_key *key, size_t size, int member)
{
    if (member == node.self) {
        return ATTACH_DONE;
    }
    struct remote_range range = remote_range_of(key, size, node.self);
    struct grant **link = &grants, *grant;
    while ((grant = *link)) {
        if (grant->state == ATTACH_PENDING) {
            take_answer(grant);
        }
        if (is_outdated(grant, &range)) {
            *link = grant->next;
            free(grant);
        } else if (grant->member == member && remote_range_holds(&grant->range, &range)) {
            break;
        } else {
            link = &grant->next;
        }
    }
    if (!grant && (grant = *link = malloc(sizeof *grant))) {
        *grant = (struct grant){.member = member, .range = range};
        ask(grant, key);
    }
    return !grant || (grant->state == ATTACH_PENDING &&
                      clock_ns() - grant->asked_at > MAPPING_PATIENCE_NS)
               ? ATTACH_FAILED
               : grant->state;
}

/* A stream without endpoints receives through the host. */
static agate_device_t *device_to_map_on(void)
{
    agate_device_t *device = gpu_latest();
    const struct stream *stream;
    LIST_FOREACH (stream, &stream_list, link) {
        device = stream->agate && !stream->is_freed && !stream->has_endpoints ? NULL : device;
    }
    return device;
}

static void answer_all(uint64_t offset, agate_device_t *device)
{
    for (struct grant_request *request; (request = request_at(offset));) {
        struct remote_range *range = &request->range;
        struct mapping_use use = {0};
        uint64_t next = request->next;
        enum attach_result result =
            device ? mapping_use(&use, &request->key, range->upper - range->lower, range->owner,
                                 device, UINT64_MAX)
                   : ATTACH_FAILED;
        if (result == ATTACH_PENDING) {
            request->next = atomic_exchange(&unanswered, offset);
        } else {
            *range = result == ATTACH_DONE ? use.whole : *range;
            request->answer = result;
        }
        mapping_end_use(&use);
        offset = next;
    }
}

enum progress_need grants_progress(enum progress_caller caller)
{
    (void) caller;
    _Atomic uint64_t *list = &node_self()->new_grant;
    if (*list == 0 && unanswered == 0) {
        return PROGRESS_IDLE;
    }
    if (pthread_mutex_trylock(&stream_list_lock) == 0) {
        agate_device_t *device = device_to_map_on();
        answer_all(atomic_exchange(&unanswered, 0), device);
        answer_all(atomic_exchange(list, 0), device);
        pthread_mutex_unlock(&stream_list_lock);
    }
    return PROGRESS_SOON;
}

void grants_stop(void)
{
    for (struct grant *next; grants; grants = next) {
        next = grants->next;
        free(grants);
    }
    unused_requests = 0;
    unanswered = 0;
}
