/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/runs.h"

/* In the order of their launches. A launch that parks starts only once all its runs can, so those
 * that the proxy commands go alone. Receives come first, since a peer's send may wait for them. */
enum kind { POLLED, PARKED_ON_CHANNEL, PARKED_RECEIVE, PARKED_SEND, KINDS };

static enum kind kind_of(const struct queued_message *message)
{
    return !message->parks                  ? POLLED
           : message_is_on_channel(message) ? PARKED_ON_CHANNEL
           : message->queued.base.is_send   ? PARKED_SEND
                                            : PARKED_RECEIVE;
}

static void launch(struct call *call, const struct runs *runs, struct queued_message **batch,
                   size_t count)
{
    struct comm *comm = batch[0]->queued.base.comm;
    struct call part = call_part(call, comm);
    struct submission submission = runs->submission;
    bool has_begun = submission_begin(&part, comm, &submission);
    if (has_begun) {
        messages_launch(&part, batch, count, submission.on);
    }
    for (size_t i = 0; i < count; i++) {
        runs->then(batch[i], part.error);
    }
    if (has_begun) {
        submission_end(&submission);
    }
    call_end_part(call, &part);
}

void runs_flush(struct call *call, struct runs *runs)
{
    enum kind kinds[MOST_RUNS];
    for (size_t i = 0; i < runs->count; i++) {
        kinds[i] = kind_of(runs->messages[i]);
    }
    for (enum kind kind = POLLED; kind < KINDS; kind++) {
        struct queued_message *batch[MOST_IN_A_LAUNCH];
        size_t count = 0, most = kind <= PARKED_ON_CHANNEL ? MOST_IN_A_LAUNCH : 1;
        for (size_t i = 0; i < runs->count; i++) {
            if (kinds[i] != kind) {
                continue;
            }
            if (count == most ||
                (count > 0 && batch[0]->queued.base.comm != runs->messages[i]->queued.base.comm)) {
                launch(call, runs, batch, count);
                count = 0;
            }
            batch[count++] = runs->messages[i];
        }
        if (count > 0) {
            launch(call, runs, batch, count);
        }
    }
    runs->count = 0;
}

void runs_add(struct call *call, struct runs *runs, struct queued_message *message)
{
    if (runs->count == MOST_RUNS) {
        runs_flush(call, runs);
    }
    runs->messages[runs->count++] = message;
}
