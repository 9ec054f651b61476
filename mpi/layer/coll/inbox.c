/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/inbox.h"

enum {
    MOST_INBOXES = 16,
    CALLS_TO_REPAY = 4, /* the first use costs a mapping of every peer */
    CALLS_OF_REST = 256,
};

static atomic_int inbox_count;

static bool take_memory(struct inbox *inbox, agate_device_t *device)
{
    inbox->device = device;
    if (++inbox_count <= MOST_INBOXES &&
        device_has(device, AGATE_CAP_KERNELS | AGATE_CAP_SHARE_MEMORY) &&
        expose_block(&inbox->exposure, POOL_DEVICE_FLAGGED, device, INBOX_SIZE, true,
                     &inbox->key) &&
        block_clear(&inbox->exposure.block, inbox->exposure.block.span.size)) {
        return true;
    }
    exposure_release(&inbox->exposure);
    inbox_count--;
    inbox_rest(inbox);
    return false;
}

const struct remote_key *inbox_offer(struct inbox *inbox, agate_device_t *device)
{
    if (inbox->calls < CALLS_TO_REPAY && ++inbox->calls < CALLS_TO_REPAY) {
        return NULL;
    }
    /* Once the flags have run out, they begin again in new memory. */
    if (inbox->exposure.memory && (inbox->flag == UINT32_MAX || inbox->device != device ||
                                   !block_is_valid(&inbox->exposure.block))) {
        inbox_release(inbox);
    }
    inbox->flag = inbox->flag == UINT32_MAX ? 0 : inbox->flag;
    return inbox->exposure.memory || take_memory(inbox, device) ? &inbox->key : NULL;
}

void inbox_rest(struct inbox *inbox)
{
    inbox->calls = -CALLS_OF_REST;
}

void inbox_release(struct inbox *inbox)
{
    if (inbox->exposure.memory) {
        exposure_release(&inbox->exposure);
        inbox_count--;
    }
}
