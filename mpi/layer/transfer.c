/* SPDX-License-Identifier: BSD-3-Clause */
#include "transfer.h"

#include "deferred.h"
#include "live_comms.h"
#include "node/digest.h"
#include "reserve.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct transfer *transfer_create(void)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);
    if (transfer) {
        pthread_mutex_init(&transfer->lock, NULL);
    }
    return transfer;
}

static void stage_release(struct stage *stage)
{
    region_release(&stage->user);
    region_release(&stage->host);
    staging_return(&stage->staging);
    for (int i = 0; i < stage->own_type_count && layer.active; i++) {
        REAL(MPI_Type_free)(&stage->own_types[i]);
    }
    free(stage->own_types);
    free(stage->types);
    free(stage->displacements);
}

void transfer_destroy(struct transfer *transfer)
{
    if (!transfer) {
        return;
    }
    deferred_destroy(transfer->deferred);
    for (int i = 0; i < transfer->stage_count; i++) {
        stage_release(&transfer->stages[i]);
    }
    transfer_destroy(transfer->companion);
    pthread_mutex_destroy(&transfer->lock);
    free(transfer->partition_delivered);
    free(transfer);
}

void transfers_destroy(struct transfer *list)
{
    while (list) {
        struct transfer *next = list->next;
        transfer_destroy(list);
        list = next;
    }
}

int transfer_raise(const struct transfer *transfer, const char *call, agate_status_t status)
{
    if (status == AGATE_SUCCESS) {
        return MPI_SUCCESS;
    }
    struct subject subject = transfer->subject;
    bool is_live = subject.kind == SUBJECT_COMM && comm_is_live(subject.comm);
    return error_raise_agate(is_live ? subject : ON_NOTHING, call, status);
}

agate_status_t transfer_load(const struct transfer *transfer)
{
    for (int i = 0; i < transfer->stage_count; i++) {
        const struct stage *stage = &transfer->stages[i];
        agate_status_t status = region_copy(&stage->host, &stage->user, stage->load);
        if (status != AGATE_SUCCESS) {
            return status;
        }
    }
    return AGATE_SUCCESS;
}

static const struct stage *output_of(const struct transfer *transfer)
{
    for (int i = 0; i < transfer->stage_count; i++) {
        if (transfer->stages[i].store.size > 0) {
            return &transfer->stages[i];
        }
    }
    return NULL;
}

static const unsigned char canary[] = {0xa7, 0x5c, 0xe1, 0x39, 0x8d, 0xf2, 0x46, 0xcb};

/* Empty if the host copy starts out as the user's buffer is. */
static struct range canary_range(const struct stage *stage)
{
    struct range range = stage->store;
    range_limit(&range, stage->load.size > 0 ? 0 : sizeof canary);
    range.offset += stage->store.size - range.size;
    return range;
}

static struct region window_on(const void *bytes, struct range range)
{
    return (struct region){.base = address_plus(bytes, -(MPI_Count) range.offset)};
}

agate_status_t transfer_set_canary(const struct transfer *transfer)
{
    const struct stage *stage = output_of(transfer);
    if (!stage) {
        return AGATE_SUCCESS;
    }
    struct range range = canary_range(stage);
    if (!stage->host.layout) {
        memcpy(stage->host.base + range.offset, canary, range.size);
        return AGATE_SUCCESS;
    }
    struct region window = window_on(canary, range);
    return region_copy(&stage->host, &window, range);
}

static bool is_unwritten(const struct stage *stage, size_t reported)
{
    unsigned char end[sizeof canary];
    struct range range = canary_range(stage);
    struct region window = window_on(end, range);
    return range.size > 0 && reported >= stage->store.size &&
           region_copy(&window, &stage->host, range) == AGATE_SUCCESS &&
           memcmp(end, canary, range.size) == 0;
}

agate_status_t transfer_start(struct transfer *transfer)
{
    agate_status_t status = transfer->direct_buffer
                                ? agate_stream_sync_default(transfer->direct_buffer)
                                : transfer_load(transfer);
    if (status == AGATE_SUCCESS && transfer->is_receive) {
        status = transfer_set_canary(transfer);
    }
    if (status != AGATE_SUCCESS) {
        return status;
    }
    for (int i = 0; i < transfer->stage_count; i++) {
        const struct stage *stage = &transfer->stages[i];
        if (!transfer->may_go_unused || stage->load.size > 0) {
            report_count(stage->route, stage->user.size);
        }
    }
    if (transfer->partition_count > 0) {
        memset(transfer->partition_delivered, 0, transfer->partition_count * sizeof(bool));
    }
    if (transfer->envelope.is_known) {
        static _Atomic uint64_t receives_started;
        transfer->envelope.order =
            atomic_fetch_add_explicit(&receives_started, 1, memory_order_relaxed);
    }
    transfer->in_flight = true;
    return AGATE_SUCCESS;
}

bool transfer_has_output(const struct transfer *transfer)
{
    return output_of(transfer) != NULL;
}

agate_device_t *transfer_output_device(const struct transfer *transfer)
{
    const struct stage *output = output_of(transfer);
    return output ? output->device : NULL;
}

/* What follows the message in the staging memory is stale, and in the user's is not ours. */
size_t transfer_bytes_received(const struct transfer *transfer, int error, const MPI_Status *status)
{
    int cancelled = 0;
    MPI_Count bytes = 0;
    REAL(MPI_Test_cancelled)(status, &cancelled);
    if (!cancelled) {
        REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes);
    }
    const struct stage *suspect = error == MPI_SUCCESS ? NULL : output_of(transfer);
    return bytes <= 0 || (suspect && is_unwritten(suspect, (size_t) bytes)) ? 0 : (size_t) bytes;
}

static uint64_t digest_of(const struct stage *stage)
{
    return digest_add_bytes(0, stage->staging.memory, stage->staging_size);
}

agate_status_t transfer_watch_output(struct transfer *transfer)
{
    const struct stage *output = output_of(transfer);
    agate_status_t status = output && output->load.size < output->store.size
                                ? region_copy(&output->host, &output->user, output->store)
                                : AGATE_SUCCESS;
    transfer->is_watched = output && status == AGATE_SUCCESS;
    transfer->digest = transfer->is_watched ? digest_of(output) : 0;
    return status;
}

agate_status_t transfer_store_if_changed(struct transfer *transfer)
{
    const struct stage *output = output_of(transfer);
    bool has_changed = transfer->is_watched && digest_of(output) != transfer->digest;
    transfer->is_watched = false;
    return has_changed ? region_copy(&output->user, &output->host, output->store) : AGATE_SUCCESS;
}

void transfer_limit_to_read(struct transfer *transfer, const MPI_Status *status)
{
    struct range *store = &transfer->stages[0].store;
    MPI_Count bytes = -1;
    /* Some libraries count a read in an int, so the status of a larger one is not trusted. */
    if (transfer->is_file_read && status && store->size <= INT_MAX &&
        REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes) == MPI_SUCCESS && bytes >= 0) {
        range_limit(store, (size_t) bytes);
    }
}

static agate_status_t store(const struct transfer *transfer, size_t at_most)
{
    for (int i = 0; i < transfer->stage_count; i++) {
        const struct stage *stage = &transfer->stages[i];
        struct range range = stage->store;
        range_limit(&range, at_most);
        if (transfer->may_go_unused && stage->store.size > 0) {
            reserve_note_outcome(range.size > 0);
            if (range.size > 0) {
                report_count(stage->route, stage->user.size);
            }
        }
        agate_status_t status = region_copy(&stage->user, &stage->host, range);
        if (status != AGATE_SUCCESS) {
            return status;
        }
    }
    return AGATE_SUCCESS;
}

static struct range partition_range(const struct transfer *transfer, int first, int end)
{
    size_t size = transfer->stages[0].user.size / transfer->partition_count;
    return (struct range){first * size, (end - first) * size};
}

/* Skips those delivered before: the user may have written to them since. */
static agate_status_t store_partitions(struct transfer *transfer, int first, int end)
{
    const struct stage *stage = &transfer->stages[0];
    agate_status_t status = AGATE_SUCCESS;
    for (; first < end && status == AGATE_SUCCESS; first++) {
        int run = first;
        while (first < end && !transfer->partition_delivered[first]) {
            first++;
        }
        status = region_copy(&stage->user, &stage->host, partition_range(transfer, run, first));
        memset(&transfer->partition_delivered[run], status == AGATE_SUCCESS,
               (first - run) * sizeof(bool));
    }
    return status;
}

static agate_status_t deliver(struct transfer *transfer, int error, const MPI_Status *status)
{
    if (transfer->is_receive) {
        bool arrived = error == MPI_SUCCESS || error_class_of(error) == MPI_ERR_TRUNCATE;
        return arrived ? store(transfer, transfer_bytes_received(transfer, error, status))
                       : AGATE_SUCCESS;
    }
    if (error != MPI_SUCCESS || !transfer_has_output(transfer)) {
        return AGATE_SUCCESS;
    }
    transfer_limit_to_read(transfer, status);
    return transfer->partition_count > 0 ? store_partitions(transfer, 0, transfer->partition_count)
                                         : store(transfer, SIZE_MAX);
}

static agate_status_t deliver_once(struct transfer *transfer, int error, const MPI_Status *status,
                                   bool is_last_chance)
{
    pthread_mutex_lock(&transfer->lock);
    agate_status_t result = transfer->in_flight ? deliver(transfer, error, status) : AGATE_SUCCESS;
    transfer->in_flight = result != AGATE_SUCCESS && !is_last_chance;
    pthread_mutex_unlock(&transfer->lock);
    return result;
}

agate_status_t transfer_deliver(struct transfer *transfer, int error, const MPI_Status *status)
{
    return deliver_once(transfer, error, status, true);
}

agate_status_t transfer_deliver_early(struct transfer *transfer, int error,
                                      const MPI_Status *status)
{
    return deliver_once(transfer, error, status, false);
}

bool transfer_set_partitions(struct transfer *transfer, int count)
{
    transfer->partition_delivered = calloc(count, sizeof(bool));
    transfer->partition_count = transfer->partition_delivered ? count : 0;
    return transfer->partition_delivered != NULL;
}

/* Anything else is an error, which is the library's to report. */
static bool are_partitions(const struct transfer *transfer, int first, int last)
{
    return first >= 0 && first <= last && last < transfer->partition_count;
}

agate_status_t transfer_load_partitions(struct transfer *transfer, int first, int last)
{
    if (!are_partitions(transfer, first, last) || transfer_has_output(transfer)) {
        return AGATE_SUCCESS;
    }
    const struct stage *stage = &transfer->stages[0];
    return region_copy(&stage->host, &stage->user, partition_range(transfer, first, last + 1));
}

agate_status_t transfer_deliver_partition(struct transfer *transfer, int partition)
{
    agate_status_t status = AGATE_SUCCESS;
    pthread_mutex_lock(&transfer->lock);
    if (transfer->in_flight && are_partitions(transfer, partition, partition)) {
        status = store_partitions(transfer, partition, partition + 1);
    }
    pthread_mutex_unlock(&transfer->lock);
    return status;
}
