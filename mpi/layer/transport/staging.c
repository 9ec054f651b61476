/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/staging.h"

#include "base/backoff.h"
#include "base/digest.h"
#include "sched/host.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_CLASSES = sizeof(size_t) * CHAR_BIT, UNUSED_TO_EXPECT_NONE = 64 };

static const unsigned char canary[] = {0xa7, 0x5c, 0xe1, 0x39, 0x8d, 0xf2, 0x46, 0xcb};

/* By the logarithm of their size: counts down the speculative receives that did not need their host
 * memory, since one last did. Until it is 0, the next gets pinned memory. */
static atomic_int use_expected[SIZE_CLASSES];

static atomic_int *expectation_for(size_t size)
{
    return &use_expected[SIZE_CLASSES - 1 - __builtin_clzl(size | 1)];
}

struct staging *staging_create(void)
{
    struct staging *staging = malloc(sizeof *staging);
    if (staging) {
        memset(staging, 0, offsetof(struct staging, sched));
        staging->references = 1;
        sched_init(&staging->sched, staging->steps, MAX_STAGES + 1, &staging->fence);
    }
    return staging;
}

struct reused_block {
    atomic_int references;
    size_t size;
    struct block block;
};

void reused_block_release(struct reused_block *reused)
{
    if (reused && --reused->references == 0) {
        pool_discard(&reused->block);
        pool_return(&reused->block);
        free(reused);
    }
}

/* It grows by a good part, so that rising sizes replace it only a few times. */
static bool reuse(struct reused_block **latest, struct stage *stage, size_t size)
{
    if (!*latest || (*latest)->size < size) {
        struct reused_block *larger = calloc(1, sizeof *larger);
        size = *latest ? MAX(size, (*latest)->size * 3 / 2) : size;
        if (!larger || !pool_take_host(&larger->block, stage->user.context.device, size)) {
            free(larger);
            return false;
        }
        larger->references = 1;
        larger->size = size;
        reused_block_release(*latest);
        *latest = larger;
    }
    stage->reused = *latest;
    stage->reused->references++;
    stage->block = (struct block){.memory = (*latest)->block.memory, .kind = (*latest)->block.kind};
    return true;
}

static void release_stage(const struct staging *staging, struct stage *stage)
{
    region_release(&stage->user.region);
    region_release(&stage->host);
    reused_block_release(stage->reused);
    if (!staging->is_speculative && !stage->reused) {
        pool_discard(&stage->block);
    }
    pool_return(&stage->block);
    for (int i = 0; i < stage->own_type_count && layer.active; i++) {
        REAL(MPI_Type_free)(&stage->own_types[i]);
    }
    free(stage->own_types);
    free(stage->types);
    free(stage->displacements);
}

void staging_release(struct staging *staging)
{
    if (!staging || (staging->references > 1 && --staging->references > 0)) {
        return;
    }
    for (struct backoff backoff = {0}; !device_work_is_done(&staging->sched.work);) {
        backoff_pause(&backoff);
    }
    for (int i = 0; i < staging->stage_count; i++) {
        release_stage(staging, &staging->stages[i]);
    }
    fence_reset(&staging->fence);
    failure_clear(&staging->sched.work.failure);
    failure_clear(&staging->sched.failure);
    free(staging);
}

struct stage *staging_add_stage(struct staging *staging)
{
    return memset(&staging->stages[staging->stage_count++], 0, sizeof(struct stage));
}

bool staging_take_memory(struct staging *staging, struct stage *stage, size_t size)
{
    bool is_likely_used = !staging->is_speculative || *expectation_for(size) > 0;
    stage->block_size = size;
    if (staging->reusable && stage->user.context.device) {
        return reuse(&staging->reusable[stage - staging->stages], stage, size);
    }
    return pool_take_host(&stage->block, is_likely_used ? stage->user.context.device : NULL, size);
}

void staging_note_unused(const struct staging *staging)
{
    atomic_int *expectation = expectation_for(staging->stages[0].block_size);
    if (*expectation > 0) {
        --*expectation;
    }
}

const struct stage *staging_output(const struct staging *staging)
{
    for (int i = 0; staging && i < staging->stage_count; i++) {
        if (staging->stages[i].store.size > 0) {
            return &staging->stages[i];
        }
    }
    return NULL;
}

void stage_add_load(const struct stage *stage, struct sched *sched)
{
    sched_add_copy(sched, &stage->user.context, stage->host, stage->user.region, stage->load);
}

void stage_add_store(const struct stage *stage, struct sched *sched, size_t at_most,
                     const uint64_t *limit)
{
    struct range range = stage->store;
    range_limit(&range, at_most);
    sched_add_copy(sched, &stage->user.context, stage->user.region, stage->host, range)->limit =
        limit;
}

void staging_widen(const struct staging *staging)
{
    for (const struct stage *stage = staging->stages;
         stage < staging->stages + staging->stage_count; stage++) {
        if (stage->half != HALF_NONE) {
            agate_convert_host(stage->block.memory, AGATE_FLOAT, stage->block.memory,
                               half_agate_type(stage->half), stage->load.size / sizeof(uint16_t));
        }
    }
}

void staging_round(const struct staging *staging)
{
    const struct stage *stage = staging_output(staging);
    if (stage && stage->half != HALF_NONE) {
        agate_convert_host(stage->block.memory, half_agate_type(stage->half), stage->block.memory,
                           AGATE_FLOAT, stage->store.size / sizeof(uint16_t));
    }
}

static bool widen(void *staging)
{
    staging_widen(staging);
    return true;
}

static bool is_on_device(const struct stage *stage)
{
    return stage->route == ROUTE_DIRECT_PACKED;
}

/* Empty if the copy starts out as the program's buffer is, or is out of the CPU's reach. */
static struct range canary_range(const struct stage *stage)
{
    struct range range = stage->store;
    range_limit(&range, stage->load.size > 0 || is_on_device(stage) ? 0 : sizeof canary);
    range.offset += stage->store.size - range.size;
    return range;
}

void staging_set_canary(const struct staging *staging)
{
    const struct stage *stage = staging_output(staging);
    if (stage) {
        struct range range = canary_range(stage);
        memcpy(stage->host.base + range.offset, canary, range.size);
    }
}

static bool is_unwritten(const struct stage *stage, size_t reported)
{
    struct range range = canary_range(stage);
    return reported >= stage->store.size &&
           (range.size > 0 ? memcmp(stage->host.base + range.offset, canary, range.size) == 0
                           : stage->load.size == 0);
}

void staging_begin(struct staging *staging, bool is_blocking)
{
    struct sched *sched = &staging->sched;
    failure_clear(&sched->failure);
    fence_reset(&staging->fence);
    sched->is_blocking = is_blocking;
    staging->is_storing = false;
    for (int i = 0; i < staging->stage_count; i++) {
        const struct context *context = &staging->stages[i].user.context;
        if (i == 0 || !contexts_match(context, &staging->stages[i - 1].user.context)) {
            fence_record(&staging->fence, context, &sched->failure);
        }
    }
    for (int i = 0; i < staging->stage_count; i++) {
        const struct stage *stage = &staging->stages[i];
        stage->route == ROUTE_DIRECT ? sched_add_fence(sched) : stage_add_load(stage, sched);
    }
    if (staging->stage_count > 0 && staging->stages[0].half != HALF_NONE) {
        sched_add_call(sched, widen, staging);
    }
    if (staging->is_receive) {
        staging_set_canary(staging);
    }
}

void staging_count(const struct staging *staging)
{
    for (int i = 0; layer.report && staging && !staging->is_speculative && i < staging->stage_count;
         i++) {
        const struct stage *stage = &staging->stages[i];
        if (!stage->is_counted) {
            report_add(stage->route, stage->user.region.size);
        }
    }
}

/* What follows the message in the host copy is stale, and in the program's buffer is not ours. */
size_t staging_bytes_received(const struct staging *staging, bool is_suspect,
                              const MPI_Status *status)
{
    int cancelled = 0;
    MPI_Count bytes = 0;
    REAL(MPI_Test_cancelled)(status, &cancelled);
    if (!cancelled) {
        REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes);
    }
    const struct stage *suspect = is_suspect ? staging_output(staging) : NULL;
    return bytes <= 0 || (suspect && is_unwritten(suspect, (size_t) bytes)) ? 0 : (size_t) bytes;
}

void staging_limit_to_read(struct staging *staging, const MPI_Status *status)
{
    struct range *store = &staging->stages[0].store;
    MPI_Count bytes = -1;
    /* Some libraries count a read in an int, so the status of a larger one is not trusted. */
    if (staging->is_file_read && status && store->size <= INT_MAX &&
        REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes) == MPI_SUCCESS && bytes >= 0) {
        range_limit(store, (size_t) bytes);
    }
}

static void begin_stores(struct staging *staging, int error, const MPI_Status *status)
{
    size_t at_most = error == MPI_SUCCESS ? SIZE_MAX : 0;
    if (staging->is_receive &&
        (error == MPI_SUCCESS || error_class_of(error) == MPI_ERR_TRUNCATE)) {
        at_most = staging_bytes_received(staging, error != MPI_SUCCESS, status);
    } else if (error == MPI_SUCCESS) {
        staging_limit_to_read(staging, status);
    }
    if (staging->is_speculative && at_most > 0) {
        staging->is_speculative = false;
        *expectation_for(staging->stages[0].block_size) = UNUSED_TO_EXPECT_NONE;
        staging_count(staging);
    } else if (staging->is_speculative) {
        staging_note_unused(staging);
    }
    if (staging->is_receive && !staging->is_speculative) {
        report_shorten(staging->stages[0].route, staging->stages[0].user.region.size, at_most);
    }
    staging_round(staging);
    for (int i = 0; i < staging->stage_count; i++) {
        stage_add_store(&staging->stages[i], &staging->sched, at_most, NULL);
    }
}

bool staging_finish(struct staging *staging, int error, const MPI_Status *status,
                    struct failure *failure)
{
    if (atomic_flag_test_and_set_explicit(&staging->is_polled, memory_order_acquire)) {
        return false;
    }
    if (!staging->is_storing) {
        staging->is_storing = true;
        begin_stores(staging, error, status);
    }
    bool is_over = sched_poll(&staging->sched);
    if (is_over) {
        failure_copy(failure, &staging->sched.failure);
    }
    atomic_flag_clear_explicit(&staging->is_polled, memory_order_release);
    return is_over;
}

static uint64_t digest_of(const struct stage *stage)
{
    return is_on_device(stage) ? 0 : digest_add_bytes(0, stage->block.memory, stage->block_size);
}

void staging_watch_output(struct staging *staging)
{
    const struct stage *output = staging_output(staging);
    output = output && output->half == HALF_NONE ? output : NULL;
    if (output && output->load.size < output->store.size) {
        sched_add_copy(&staging->sched, &output->user.context, output->host, output->user.region,
                       output->store);
    }
    sched_wait(&staging->sched);
    staging->has_digest = output && !failure_is_set(&staging->sched.failure);
    staging->digest = staging->has_digest ? digest_of(output) : 0;
}

void staging_store_if_changed(struct staging *staging)
{
    const struct stage *output = staging_output(staging);
    if (staging->has_digest && (is_on_device(output) || digest_of(output) != staging->digest)) {
        stage_add_store(output, &staging->sched, SIZE_MAX, NULL);
        sched_wait(&staging->sched);
    }
    staging->has_digest = false;
}
