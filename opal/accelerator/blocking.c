/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/blocking.h"

agate_status_t blocking_stream_for(const struct pointer *pointer, agate_stream_t **stream)
{
    struct context *context;
    TRY(context_get(pointer->device, pointer->facts.context, &context));
    agate_status_t status = stream_borrow(context, STREAM_FOLLOWING, stream);
    context_release(context);
    return status;
}

agate_status_t blocking_wait_for_default_stream(const struct pointer *pointer,
                                                const agate_stream_t *follower)
{
    const struct context *followed = follower != NULL ? follower->context : NULL;
    if (pointer->device == NULL || (followed != NULL && followed->device == pointer->device &&
                                    followed->key.handle == pointer->facts.context)) {
        return AGATE_SUCCESS;
    }
    struct context *context;
    TRY(context_get(pointer->device, pointer->facts.context, &context));
    agate_status_t status = context == followed ? AGATE_SUCCESS : stream_sync_default(context);
    context_release(context);
    return status;
}

agate_status_t blocking_begin(const struct pointer *operands, size_t count, agate_stream_t **stream)
{
    /* Device memory is reached from its own context only, so it has the first choice. */
    const struct pointer *leader = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!pointer_on_host(&operands[i]) &&
            (leader == NULL || operands[i].facts.kind < leader->facts.kind)) {
            leader = &operands[i];
        }
    }
    *stream = NULL;
    if (leader != NULL) {
        TRY(blocking_stream_for(leader, stream));
    }
    for (size_t i = 0; i < count; i++) {
        agate_status_t status = &operands[i] == leader
                                    ? AGATE_SUCCESS
                                    : blocking_wait_for_default_stream(&operands[i], *stream);
        if (status != AGATE_SUCCESS) {
            stream_finish(*stream, status);
            *stream = NULL;
            return status;
        }
    }
    return AGATE_SUCCESS;
}
