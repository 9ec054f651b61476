/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/windows.h"

#include "mem/view.h"

#include <string.h>

/* A multiple of every element's size, and of what a device reads at once. */
enum { CHUNK_UNIT = 256, SMALLEST_POOL_CHUNK = 4096 };

static struct workspace *workspace_of(const struct windows *windows, int rank)
{
    return windows->node_comm->locals[rank].workspace;
}

void windows_init(struct windows *windows, struct node_comm *node_comm,
                  const struct node_pattern *part)
{
    memset(windows, 0, offsetof(struct windows, workers));
    memset(windows->all, 0, part->ranks * sizeof *windows->all);
    windows->node_comm = node_comm;
    windows->part = part;
    windows->all_are_mapped = true;
}

/* Where the copies of an input and an output lie in their memory, counted in chunks. */
struct arrangement {
    size_t output_start;
    size_t total;
};

static struct arrangement arrange(const struct node_pattern *part, bool input, bool output)
{
    if (part->from != EACH && part->to != EACH) {
        return (struct arrangement){0, input || output}; /* the result replaces its operand */
    }
    size_t inputs = input ? block_count(part, INPUT) : 0;
    return (struct arrangement){inputs, inputs + (output ? block_count(part, OUTPUT) : 0)};
}

static size_t whole_units(size_t size)
{
    return size / CHUNK_UNIT * CHUNK_UNIT;
}

static void set_chunk(struct windows *windows, size_t chunk)
{
    const struct node_pattern *part = windows->part;
    windows->chunk = chunk;
    windows->starts[0] = 0;
    for (int i = 1; (part->from == EACH || part->to == EACH) && i < part->ranks; i++) {
        struct range before = part->blocks[i - 1];
        range_limit(&before, chunk);
        windows->starts[i] = windows->starts[i - 1] + before.size;
    }
}

static bool offer_buffer(struct windows *windows, enum direction direction,
                         enum admission admission, struct offered_window *offered)
{
    const struct side *side = windows->part->sides[direction];
    if (!expose_buffer(&windows->exposed[direction], &side->buffer, side_range(side), admission,
                       &offered->key)) {
        return false;
    }
    /* Another process will use it, on a stream that knows nothing of this one's. */
    sched_add_fence(windows->node_comm->sched);
    own_window(windows, direction)->memory = windows->exposed[direction].memory;
    offered->offset = 0;
    return true;
}

/* Takes room for as large a chunk as there is, and returns its size or 0. Half of the pool is left
 * to messages and other threads. */
static size_t take_from_pool(struct windows *windows, size_t chunks, enum reach reach,
                             struct remote_key *key)
{
    size_t whole = whole_units(node_pattern_longest_block(windows->part) + CHUNK_UNIT - 1);
    size_t most = whole_units(layer.device_limit / 2 / chunks);
    size_t least = whole < SMALLEST_POOL_CHUNK ? whole : SMALLEST_POOL_CHUNK;
    bool may_grow = true;
    for (size_t chunk = whole < most ? whole : most; chunk >= least;
         chunk = whole_units(chunk / 2), may_grow = false) {
        if (expose_block(&windows->copies, pool_kind_within(reach), windows->part->device,
                         chunk * chunks, may_grow, key)) {
            return chunk;
        }
    }
    return 0;
}

bool windows_offer(struct windows *windows, const struct placement *placement)
{
    const struct node_pattern *part = windows->part;
    int rank = windows->node_comm->local_rank;
    struct workspace *own = workspace_of(windows, rank);
    own->gpu = gpu_name(part->device);
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct offered_window *offered = &own->windows[direction];
        offered->is_used = node_pattern_uses(part, rank, direction);
        offered->is_copy =
            offered->is_used &&
            !offer_buffer(windows, direction, placement->admissions[direction], offered);
        own_window(windows, direction)->is_copy = offered->is_copy;
    }

    struct remote_key key;
    struct arrangement places =
        arrange(part, own->windows[INPUT].is_copy, own->windows[OUTPUT].is_copy);
    own->chunk =
        places.total > 0 ? take_from_pool(windows, places.total, placement->reach, &key) : SIZE_MAX;
    for (enum direction direction = INPUT; own->chunk > 0 && direction <= OUTPUT; direction++) {
        struct offered_window *offered = &own->windows[direction];
        if (offered->is_copy) {
            offered->key = key;
            offered->offset = direction == OUTPUT ? places.output_start * own->chunk : 0;
            own_window(windows, direction)->memory = windows->copies.memory + offered->offset;
        }
    }
    return own->chunk > 0;
}

/* Processes that share a GPU take turns on it, which is slow, or at best run side by side, which is
 * no faster than one of them. So the first of them works for all. */
static void choose_workers(struct windows *windows)
{
    size_t chunk = SIZE_MAX;
    for (int rank = 0; rank < windows->part->ranks; rank++) {
        const struct workspace *workspace = workspace_of(windows, rank);
        int first = 0;
        while (workspace_of(windows, first)->gpu != workspace->gpu) {
            first++;
        }
        windows->workers[rank] = first == rank ? windows->worker_count++ : windows->workers[first];
        windows->is_worker |= first == rank && rank == windows->node_comm->local_rank;
        chunk = workspace->chunk < chunk ? workspace->chunk : chunk;
    }
    set_chunk(windows, chunk);
}

static enum attach_result map(struct windows *windows, int rank, enum direction direction)
{
    const struct offered_window *offered = &workspace_of(windows, rank)->windows[direction];
    struct window *window = &windows->all[rank][direction];
    int member = windows->node_comm->comm->local[rank].member;
    if (member == node.self || !offered->is_used) {
        return ATTACH_DONE;
    }
    enum attach_result result =
        attachment_open(&window->attachment, &offered->key, member, windows->part->device);
    if (result == ATTACH_DONE) {
        window->memory = window->attachment.memory + offered->offset;
        window->is_copy = offered->is_copy;
    } else if (result == ATTACH_FAILED) {
        gpu_note_mapping_failure(member, node.self, offered->key.ipc.reach);
    }
    return result;
}

/* That of the memory that this rank brought, or else of that which it has mapped. */
static void find_context(struct windows *windows)
{
    windows->context = (struct context){.device = windows->part->device};
    for (int i = 0; !windows->context.anchor && i < windows->part->ranks; i++) {
        const struct window *both =
            windows->all[(windows->node_comm->local_rank + i) % windows->part->ranks];
        windows->context.anchor = both[both[INPUT].memory ? INPUT : OUTPUT].memory;
    }
}

/* It goes on after a failure, so that every owner learns of it in one call. */
enum attach_result windows_open(struct windows *windows)
{
    if (windows->worker_count == 0) {
        choose_workers(windows);
    }
    for (; windows->is_worker && windows->opened_count < DIRECTIONS * windows->part->ranks;
         windows->opened_count++) {
        enum attach_result result =
            map(windows, windows->opened_count / DIRECTIONS, windows->opened_count % DIRECTIONS);
        if (result == ATTACH_PENDING) {
            return result;
        }
        windows->all_are_mapped &= result == ATTACH_DONE;
    }
    find_context(windows);
    return windows->all_are_mapped ? ATTACH_DONE : ATTACH_FAILED;
}

static void place_on_ring(struct windows *windows, int rank, struct workspace *workspace)
{
    size_t output_start = arrange(windows->part, true, true).output_start * windows->chunk;
    windows->workers[rank] = rank;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct window *window = &windows->all[rank][direction];
        window->is_copy = node_pattern_uses(windows->part, rank, direction);
        window->memory =
            window->is_copy ? workspace->ring + (direction == OUTPUT ? output_start : 0) : NULL;
    }
}

void windows_open_ring(struct windows *windows)
{
    const struct node_pattern *part = windows->part;
    const struct block *own = &windows->node_comm->own_workspace;
    view_of(block_extent(own)->offset, block_extent(own)->size, part->device);
    windows->is_ring = windows->is_worker = true;
    windows->worker_count = part->ranks;
    windows->context = (struct context){0};
    set_chunk(windows, whole_units(RING_ROOM / arrange(part, true, true).total));
    place_on_ring(windows, windows->node_comm->local_rank, (struct workspace *) own->memory);
}

void windows_find_ring(struct windows *windows)
{
    for (int rank = 0; rank < windows->part->ranks; rank++) {
        place_on_ring(windows, rank, workspace_of(windows, rank));
    }
}

void windows_close(struct windows *windows)
{
    for (enum direction direction = INPUT; direction <= OUTPUT && !windows->is_ring; direction++) {
        for (int rank = 0; rank < windows->part->ranks; rank++) {
            attachment_close(&windows->all[rank][direction].attachment);
        }
        exposure_release(&windows->exposed[direction]);
    }
    exposure_release(&windows->copies);
}

char *windows_find(const struct windows *windows, int rank, enum direction direction, int block,
                   size_t at)
{
    const struct window *window = &windows->all[rank][direction];
    if (!has_blocks(windows->part, direction)) {
        return window->memory + (window->is_copy ? 0 : at);
    }
    return window->memory +
           (window->is_copy ? windows->starts[block] : windows->part->blocks[block].offset + at);
}

static void add_run(struct windows *windows, enum direction direction, size_t start,
                    struct range run)
{
    const struct side *side = windows->part->sides[direction];
    const struct region *user = &side->buffer.region;
    /* With a second chunk, the copy of its input must follow that of the first one's output. */
    bool may_batch = !windows->is_ring && side->buffer.is_uniform &&
                     windows->chunk >= node_pattern_longest_block(windows->part);
    run.offset += side->offset;
    struct region copy = region_at(own_window(windows, direction)->memory + start, run.offset);
    sched_add_copy(windows->node_comm->sched,
                   side->buffer.context.device ? &side->buffer.context : &windows->context,
                   direction == INPUT ? copy : *user, direction == INPUT ? *user : copy, run)
        ->may_batch = may_batch;
}

/* Chunks that adjoin in the buffer and in the window go in one copy. */
void windows_add_copies(struct windows *windows, enum direction direction, size_t at)
{
    if (!own_window(windows, direction)->is_copy) {
        return;
    }
    struct range run = {0};
    size_t start = 0;
    for (int i = 0; i < block_count(windows->part, direction); i++) {
        struct range block =
            node_pattern_block(windows->part, windows->node_comm->local_rank, direction, i);
        struct range chunk = {block.offset + at, block.size > at ? block.size - at : 0};
        range_limit(&chunk, windows->chunk);
        if (chunk.offset == run.offset + run.size && windows->starts[i] == start + run.size) {
            run.size += chunk.size;
        } else {
            add_run(windows, direction, start, run);
            run = chunk;
            start = windows->starts[i];
        }
    }
    add_run(windows, direction, start, run);
}
