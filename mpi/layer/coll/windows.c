/* SPDX-License-Identifier: BSD-3-Clause */
#include "windows.h"

#include "../node/gpu.h"

#include "workspace.h"

/* A multiple of every element's size, and of what a device reads at once. */
enum { PIECE_UNIT = 256, SMALLEST_POOL_PIECE = 4096 };

static struct offer *offer_of(const struct windows *windows, int seat)
{
    return &windows->team->desks[seat].desk->offer;
}

/* Where the copies of an input and an output lie in their memory, counted in pieces. */
struct arrangement {
    size_t output_start;
    size_t total;
};

static struct arrangement arrange(const struct plan *plan, bool input, bool output)
{
    if (plan->from != EACH && plan->to != EACH) {
        return (struct arrangement){0, input || output}; /* the result replaces its operand */
    }
    size_t inputs = input ? plan_block_count(plan, INPUT) : 0;
    return (struct arrangement){inputs, inputs + (output ? plan_block_count(plan, OUTPUT) : 0)};
}

static size_t whole_units(size_t size)
{
    return size / PIECE_UNIT * PIECE_UNIT;
}

static void set_piece(struct windows *windows, size_t piece)
{
    const struct plan *plan = windows->plan;
    windows->piece = piece;
    for (int i = 1; (plan->from == EACH || plan->to == EACH) && i < plan->seats; i++) {
        struct range before = plan->blocks[i - 1];
        range_limit(&before, piece);
        windows->starts[i] = windows->starts[i - 1] + before.size;
    }
}

static enum reach reach_for(const void *memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(memory, &info) == AGATE_SUCCESS ? gpu_reach_for(info.origin)
                                                               : REACH_VMM;
}

static bool export_buffer(struct windows *windows, enum direction direction,
                          struct offered_window *offered)
{
    const struct side *side = windows->plan->sides[direction];
    char *memory = side->region.base + side->offset;
    size_t size = side->region.size - side->offset;
    agate_registration_t **registration = &windows->registrations[direction];
    if (!gpu_export(side->device, memory, size, registration, &offered->descriptor)) {
        return false;
    }
    /* Another process will use it, on a stream that knows nothing of this one's. */
    call_check(windows->call, gpu_await_default_stream(memory));
    windows->own[direction].memory = memory;
    offered->offset = 0;
    offered->reach = reach_for(memory);
    return true;
}

/* Takes room for as large a piece as there is, and returns its size or 0. Half of the pool is left
 * to messages and other threads. */
static size_t take_from_pool(struct windows *windows, size_t pieces, enum reach reach)
{
    size_t whole = whole_units(plan_longest_block(windows->plan) + PIECE_UNIT - 1);
    size_t most = whole_units(layer.device_limit / 2 / pieces);
    size_t piece = whole < most ? whole : most;
    size_t least = whole < SMALLEST_POOL_PIECE ? whole : SMALLEST_POOL_PIECE;
    if (piece >= least) {
        pool_grow(windows->plan->device, piece * pieces, reach);
    }
    for (; piece >= least; piece = whole_units(piece / 2)) {
        if (pool_take(windows->plan->device, piece * pieces, reach, &windows->pool_block)) {
            return piece;
        }
    }
    return 0;
}

static bool offer_copies(struct windows *windows, struct offer *offer, enum reach reach)
{
    struct window *own = windows->own;
    struct arrangement places = arrange(windows->plan, own[INPUT].is_copy, own[OUTPUT].is_copy);
    offer->piece = places.total > 0 ? take_from_pool(windows, places.total, reach) : SIZE_MAX;
    for (enum direction direction = INPUT; offer->piece > 0 && direction <= OUTPUT; direction++) {
        struct offered_window *offered = &offer->windows[direction];
        if (own[direction].is_copy) {
            offered->offset = direction == OUTPUT ? places.output_start * offer->piece : 0;
            offered->reach = pool_reach_needed(&windows->pool_block);
            own[direction].memory = windows->pool_block.memory + offered->offset;
            if (pool_export(&windows->pool_block, &offered->descriptor) != AGATE_SUCCESS) {
                return false;
            }
        }
    }
    return offer->piece > 0;
}

bool windows_offer(struct windows *windows, const bool *is_mapped, enum reach reach)
{
    const struct plan *plan = windows->plan;
    int seat = windows->team->seat;
    struct offer *offer = offer_of(windows, seat);
    offer->gpu = node_gpu_name(plan->device);
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct offered_window *offered = &offer->windows[direction];
        offered->is_used = plan_uses(plan, seat, direction);
        offered->is_copy = offered->is_used &&
                           (!is_mapped[direction] || !export_buffer(windows, direction, offered));
        windows->own[direction].is_copy = offered->is_copy;
    }
    return offer_copies(windows, offer, reach);
}

/* Processes that share a GPU take turns on it, which is slow, or at best run side by side, which
 * is no faster than one of them. So the first of them works for all. */
static void choose_workers(struct windows *windows)
{
    windows->worker_count = 0;
    for (int seat = 0; seat < windows->plan->seats; seat++) {
        int first = 0;
        while (offer_of(windows, first)->gpu != offer_of(windows, seat)->gpu) {
            first++;
        }
        windows->workers[seat] = first == seat ? windows->worker_count++ : windows->workers[first];
        windows->is_worker |= first == seat && seat == windows->team->seat;
    }
}

static bool map(struct windows *windows, int seat, enum direction direction)
{
    const struct offered_window *offered = &offer_of(windows, seat)->windows[direction];
    struct window *window = &windows->all[seat][direction];
    void *memory;
    if (seat == windows->team->seat) {
        *window = windows->own[direction];
    } else if (offered->is_used) {
        if (agate_mapping_open(windows->plan->device, &offered->descriptor,
                               sizeof offered->descriptor, &window->mapping) != AGATE_SUCCESS ||
            agate_mapping_get_range(window->mapping, &memory, NULL) != AGATE_SUCCESS) {
            gpu_note_mapping_failure(windows->team->peers->local[seat].member, node.rank,
                                     offered->reach);
            return false;
        }
        window->memory = (char *) memory + offered->offset;
        window->is_copy = offered->is_copy;
    }
    return true;
}

bool windows_open(struct windows *windows)
{
    choose_workers(windows);
    size_t piece = SIZE_MAX;
    bool all_mapped = true;
    for (int seat = 0; seat < windows->plan->seats; seat++) {
        size_t fits = offer_of(windows, seat)->piece;
        piece = fits < piece ? fits : piece;
        /* It goes on after a failure, so that every owner learns of it in one call. */
        if (windows->is_worker && !(map(windows, seat, INPUT) && map(windows, seat, OUTPUT))) {
            all_mapped = false;
        }
    }
    set_piece(windows, piece);
    return all_mapped;
}

static struct window ring_window(const struct windows *windows, struct desk *desk, int seat,
                                 enum direction direction)
{
    if (!plan_uses(windows->plan, seat, direction)) {
        return (struct window){0};
    }
    size_t start = direction == OUTPUT ? arrange(windows->plan, true, true).output_start : 0;
    return (struct window){.memory = desk->ring + start * windows->piece, .is_copy = true};
}

void windows_open_ring(struct windows *windows)
{
    const struct plan *plan = windows->plan;
    struct team *team = windows->team;
    windows->is_ring = windows->is_worker = true;
    windows->worker_count = plan->seats;
    set_piece(windows, whole_units(RING_ROOM / arrange(plan, true, true).total));

    /* The device copies through a pinned mapping of the desk. The CPU works on another, for which
     * libagate sees no reason to wait for a stream. */
    struct desk *pinned = team->workspace->extent.memory;
    pin_refresh(&team->workspace->pin, plan->device, pinned->ring, sizeof pinned->ring);
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        windows->own[direction] = ring_window(windows, pinned, team->seat, direction);
        for (int seat = 0; seat < plan->seats; seat++) {
            windows->all[seat][direction] =
                ring_window(windows, team->desks[seat].desk, seat, direction);
            windows->workers[seat] = seat;
        }
    }
}

void windows_close(struct windows *windows)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        for (int seat = 0; seat < windows->plan->seats; seat++) {
            agate_mapping_t **mapping = &windows->all[seat][direction].mapping;
            if (*mapping) {
                agate_mapping_close_idle(*mapping);
                *mapping = NULL;
            }
        }
        agate_registration_release(windows->registrations[direction]);
        windows->registrations[direction] = NULL;
    }
    pool_return(&windows->pool_block);
}

char *windows_find(const struct windows *windows, int seat, enum direction direction, int block,
                   size_t at)
{
    const struct window *window = &windows->all[seat][direction];
    if (!plan_has_blocks(windows->plan, direction)) {
        return window->memory + (window->is_copy ? 0 : at);
    }
    return window->memory +
           (window->is_copy ? windows->starts[block] : windows->plan->blocks[block].offset + at);
}

static void copy_run(const struct windows *windows, enum direction direction, size_t start,
                     struct range run)
{
    const struct side *side = windows->plan->sides[direction];
    run.offset += side->offset;
    struct region copy = {
        .base = address_plus(windows->own[direction].memory + start, -(MPI_Count) run.offset)};
    if (windows->call->error == MPI_SUCCESS) {
        call_check(windows->call, direction == INPUT ? region_copy(&copy, &side->region, run)
                                                     : region_copy(&side->region, &copy, run));
    }
}

/* Pieces that adjoin in the buffer and in the window go in one copy. */
void windows_copy(const struct windows *windows, enum direction direction, size_t at)
{
    if (!windows->own[direction].is_copy) {
        return;
    }
    struct range run = {0};
    size_t start = 0;
    for (int i = 0; i < plan_block_count(windows->plan, direction); i++) {
        struct range block = plan_block(windows->plan, windows->team->seat, direction, i);
        struct range piece = {block.offset + at, block.size > at ? block.size - at : 0};
        range_limit(&piece, windows->piece);
        if (piece.offset == run.offset + run.size && windows->starts[i] == start + run.size) {
            run.size += piece.size;
        } else {
            copy_run(windows, direction, start, run);
            run = piece;
            start = windows->starts[i];
        }
    }
    copy_run(windows, direction, start, run);
}
