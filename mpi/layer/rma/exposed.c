/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/exposed.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool range_locate(struct buffer *buffer, const void *base, size_t size, struct failure *failure)
{
    *buffer = (struct buffer){.address = base, .count = (MPI_Count) size};
    if (size == 0 || !base || !layer.inspects_buffers) {
        return true;
    }
    if (!(buffer->type = datatype_of(MPI_BYTE))) {
        failure_set_no_memory(failure);
        return false;
    }
    bool is_located = failure_check(failure, buffer_locate(buffer)) &&
                      (!buffer->context.device || failure_check(failure, buffer_describe(buffer)));
    buffer->is_uniform &= !buffer->region.layout;
    region_release(&buffer->region);
    if (is_located && buffer->context.device && buffer->origin != AGATE_ORIGIN_VMM &&
        buffer->context.anchor == base &&
        size > (size_t) (buffer->allocation_end - (const char *) base)) {
        char reason[128];
        snprintf(reason, sizeof reason, "the size is %zu bytes, but the allocation ends after %td",
                 size, buffer->allocation_end - (const char *) base);
        failure_set(failure, MPI_ERR_SIZE, reason);
        return false;
    }
    return is_located;
}

/* With `exposed_lock` held. */
static void publish(struct rma_control *control, int index, const struct exposed *exposed)
{
    control->exposed_count = MAX(control->exposed_count, (uint32_t) index + 1);
    seqlock_write(&control->exposed_seqlock, &control->exposed[index], exposed, sizeof *exposed);
}

/* With `exposed_lock` held. Returns the index of an unused entry, or -1. */
static int claim(struct rma_window *window, struct exposed *exposed)
{
    int *count = &window->counts[exposed->is_in_library], index = 0;
    if (*count == (exposed->is_in_library ? MOST_LISTED : MOST_ATTACHED)) {
        return -1;
    }
    while (window_own_control(window)->exposed[index].number != 0) {
        index++;
    }
    ++*count;
    exposed->number = ++window->attached_count;
    return index;
}

bool exposed_add(struct rma_window *window, const struct buffer *buffer, struct failure *failure)
{
    struct rma_control *control = window_own_control(window);
    struct exposed exposed = {.address = (uintptr_t) buffer->address, .size = buffer->count};
    pthread_mutex_lock(&window->exposed_lock);
    int index = claim(window, &exposed);
    if (index >= 0) {
        struct own_range *own = &window->own[index];
        own->context = buffer->context;
        exposed.is_mappable = window->maps && window->local_count > 1 && buffer->context.device &&
                              buffer_is_worth_mapping(buffer) &&
                              expose_buffer(&own->exposure, buffer, (struct range){0, exposed.size},
                                            ADMIT_ALWAYS, &exposed.key);
        if (exposed.is_mappable) {
            export_hold(exposed.key.ipc.export.name);
        }
        publish(control, index, &exposed);
        control->has_exposed = true;
    } else {
        failure_set(failure, MPI_ERR_RMA_ATTACH,
                    "a rank may attach at most 256 ranges of device memory to a window; attach "
                    "fewer and larger ones");
    }
    pthread_mutex_unlock(&window->exposed_lock);
    return index >= 0;
}

void exposed_add_in_library(struct rma_window *window, const void *base, size_t size)
{
    struct exposed exposed = {.address = (uintptr_t) base, .size = size, .is_in_library = true};
    pthread_mutex_lock(&window->exposed_lock);
    int index = claim(window, &exposed);
    if (index >= 0) {
        publish(window_own_control(window), index, &exposed);
    } else {
        window_own_control(window)->unlisted_count++;
    }
    pthread_mutex_unlock(&window->exposed_lock);
}

/* With `exposed_lock` held. */
static void withdraw(struct rma_window *window, int index, bool is_for_good)
{
    struct exposed exposed = window_own_control(window)->exposed[index];
    publish(window_own_control(window), index, &(struct exposed){0});
    exposure_release(&window->own[index].exposure);
    window->own[index] = (struct own_range){0};
    window->counts[exposed.is_in_library]--;
    if (exposed.is_mappable) {
        export_end_hold(exposed.key.ipc.export.name, is_for_good);
    }
}

static bool remove_at(struct rma_window *window, const void *base, bool is_in_library)
{
    const struct rma_control *control = window_own_control(window);
    bool is_found = false;
    pthread_mutex_lock(&window->exposed_lock);
    for (int i = 0; i < (int) control->exposed_count && !is_found; i++) {
        const struct exposed *each = &control->exposed[i];
        if ((is_found = each->number != 0 && each->address == (uintptr_t) base &&
                        each->is_in_library == is_in_library)) {
            withdraw(window, i, false);
        }
    }
    pthread_mutex_unlock(&window->exposed_lock);
    return is_found;
}

bool exposed_remove(struct rma_window *window, const void *base)
{
    return remove_at(window, base, false);
}

void exposed_remove_in_library(struct rma_window *window, const void *base)
{
    struct rma_control *control = window_own_control(window);
    if (!remove_at(window, base, true) && control->unlisted_count > 0) {
        control->unlisted_count--;
    }
}

void exposed_remove_all(struct rma_window *window)
{
    const struct rma_control *control = window_own_control(window);
    pthread_mutex_lock(&window->exposed_lock);
    for (int i = 0; i < (int) control->exposed_count; i++) {
        if (control->exposed[i].number != 0) {
            withdraw(window, i, true);
        }
    }
    pthread_mutex_unlock(&window->exposed_lock);
}

/* Returns the index, or -1. */
static int search(const struct rma_control *control, uint64_t address, struct exposed *found)
{
    for (int index = (int) control->exposed_count - 1; index >= 0; index--) {
        seqlock_copy(found, &control->exposed[index], offsetof(struct exposed, is_in_library));
        if (address - found->address < found->size) {
            seqlock_copy(found, &control->exposed[index], sizeof *found);
            return index;
        }
    }
    return -1;
}

static bool find_any(struct rma_window *window, int rank, uint64_t address, struct exposed *found,
                     struct context *context)
{
    const struct peer *peer = &window->peers[rank];
    int index;
    if (rank == window->rank) {
        pthread_mutex_lock(&window->exposed_lock);
        if ((index = search(peer->control, address, found)) >= 0 && context) {
            *context = window->own[index].context;
        }
        pthread_mutex_unlock(&window->exposed_lock);
        return index >= 0;
    }
    for (struct backoff backoff = {0}; !node_has_died(peer->member); backoff_pause(&backoff)) {
        uint32_t sequence = seqlock_begin_read(&peer->control->exposed_seqlock);
        index = search(peer->control, address, found);
        if (seqlock_end_read(&peer->control->exposed_seqlock, sequence)) {
            return index >= 0;
        }
        node_watch();
    }
    return false;
}

bool exposed_find(struct rma_window *window, int rank, uint64_t address, struct exposed *found,
                  struct context *context)
{
    return find_any(window, rank, address, found, context) && !found->is_in_library;
}

static bool byte_may_be_in_library(struct rma_window *window, int rank, uint64_t address)
{
    struct exposed found;
    return find_any(window, rank, address, &found, NULL)
               ? found.is_in_library
               : window->peers[rank].control->unlisted_count > 0;
}

/* A datatype may join several of the library's ranges. */
bool exposed_may_be_in_library(struct rma_window *window, int rank, uint64_t lower, uint64_t upper)
{
    return upper == lower || (byte_may_be_in_library(window, rank, lower) &&
                              byte_may_be_in_library(window, rank, upper - 1));
}

void failure_set_outside(struct failure *failure, const struct exposed *exposed, uint64_t lower,
                         uint64_t upper)
{
    char reason[160];
    if (exposed) {
        snprintf(reason, sizeof reason,
                 "the access to bytes %" PRId64 " to %" PRId64 " is outside the %" PRIu64
                 " bytes that the target exposes",
                 (int64_t) (lower - exposed->address), (int64_t) (upper - 1 - exposed->address),
                 exposed->size);
    } else {
        snprintf(reason, sizeof reason,
                 "the access to %" PRIu64 " bytes at %#" PRIx64
                 " is outside the memory that the target exposes",
                 upper - lower, lower);
    }
    failure_set(failure, MPI_ERR_RMA_RANGE, reason);
}

void exposed_record_fence(struct rma_window *window, struct fence *fence, struct failure *failure)
{
    const struct rma_control *control = window_own_control(window);
    const struct context *latest = NULL;
    pthread_mutex_lock(&window->exposed_lock);
    for (int i = 0; i < (int) control->exposed_count; i++) {
        const struct context *context = &window->own[i].context;
        if (context->device && !(latest && contexts_match(latest, context))) {
            fence_record(fence, latest = context, failure);
        }
    }
    pthread_mutex_unlock(&window->exposed_lock);
}

void exposed_await_fence(struct fence *fence, struct failure *failure)
{
    for (struct backoff backoff = {0}; !fence_poll(fence, failure);) {
        progress_step(&backoff);
    }
    fence_reset(fence);
}

void exposed_follow_default_streams(struct rma_window *window, struct failure *failure)
{
    struct fence fence = {0};
    exposed_record_fence(window, &fence, failure);
    exposed_await_fence(&fence, failure);
}
