/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocation, and every route of a contiguous copy. */
#include "scenario.h"

enum { SIZE = 3000, KINDS = AGATE_MEMORY_PAGEABLE + 1 };

static void use_and_free(void *ptr)
{
    EXPECT(has_pattern(with_pattern(ptr, SIZE, 1), SIZE, 1));
    DO(agate_mem_free(ptr));
}

static void use_durable(agate_memory_kind_t kind)
{
    agate_alloc_options_t options = {sizeof options, kind, AGATE_ALLOC_DURABLE, NULL, 0};
    void *ptr;
    DO(agate_mem_alloc_with(first_device(), SIZE, &options, &ptr));
    use_and_free(ptr);
}

static void allocation(void)
{
    agate_stream_t *stream = new_stream();
    unsigned char *result = memory(AGATE_MEMORY_PINNED, SIZE);
    void *ptr;
    for (unsigned char way = 1; way <= 3; way++) {
        if (way == 1) {
            DO(agate_mem_alloc(first_device(), SIZE, &ptr));
        } else {
            DO(agate_mem_alloc_async(SIZE, NULL, stream, &ptr));
        }
        DO(agate_fill_async(ptr, way, SIZE, stream));
        DO(agate_copy_async(result, ptr, SIZE, stream));
        DO(way < 3 ? agate_mem_free_async(ptr, stream) : agate_mem_free(ptr));
        DO(agate_stream_sync(stream));
        EXPECT(is_filled(result, SIZE, way));
    }
    DO(agate_mem_alloc_pinned(first_device(), SIZE, &ptr));
    use_and_free(ptr);
    bool freed = false;
    DO(agate_mem_alloc(first_device(), SIZE, &ptr));
    DO(agate_mem_try_free(ptr, &freed));
    DO(agate_mem_free(freed ? NULL : ptr));
    if (HAS(MANAGED)) {
        DO(agate_mem_alloc_managed(first_device(), SIZE, &ptr));
        use_and_free(ptr);
    }
    if (HAS(RESIDENCY)) {
        agate_device_t *device = first_device();
        agate_alloc_options_t options = {sizeof options, AGATE_MEMORY_DEVICE, 0, &device, 1};
        DO(agate_mem_alloc_with(device, SIZE, &options, &ptr));
        use_and_free(ptr);
    }
    if (HAS(HOST_REGISTER)) {
        use_durable(AGATE_MEMORY_PINNED);
    }
    if (HAS(DURABLE_MEMORY)) {
        use_durable(AGATE_MEMORY_DEVICE);
    }
}

/* What a program leaves is released by agate_finalize(). */
static void leftovers(void)
{
    agate_stream_t *stream;
    agate_event_t *event;
    agate_registration_t *registration;
    agate_handoff_t *handoff;
    void *kept, *freed;
    DO(agate_stream_create(first_device(), &stream));
    DO(agate_mem_alloc_async(SIZE, NULL, stream, &kept));
    DO(agate_mem_alloc(first_device(), SIZE, &freed));
    DO(agate_mem_register(NULL, kept, SIZE, &registration));
    DO(agate_copy_async(kept, freed, SIZE, stream));
    DO(agate_mem_free_async(freed, stream));
    DO(agate_event_create(&event));
    DO(agate_event_record(event, stream));
    if (HAS(STREAM_VALUES)) {
        DO(agate_handoff_create(stream, &AGATE_SIZED(agate_handoff_options_t), &handoff));
    }
}

/* Through a chain in which each kind follows each other one. */
static void pass_along(agate_stream_t *stream, unsigned seed)
{
    static const int chain[] = {3, 0, 0, 1, 0, 2, 1, 1, 2, 2, 3, 1, 3, 3, 2, 0, 3};
    unsigned char *buffers[KINDS], *from = NULL;
    for (int kind = 0; kind < KINDS; kind++) {
        buffers[kind] = memory((agate_memory_kind_t) kind, COUNT_OF(chain) * SIZE);
    }
    for (size_t i = 0; i < COUNT_OF(chain); i++) {
        unsigned char *to = buffers[chain[i]] + i * SIZE;
        if (from == NULL) {
            with_pattern(to, SIZE, seed);
        } else {
            DO(stream != NULL ? agate_copy_async(to, from, SIZE, stream)
                              : agate_copy(to, from, SIZE));
        }
        from = to;
    }
    DO(stream != NULL ? agate_stream_sync(stream) : AGATE_SUCCESS);
    EXPECT(has_pattern(from, SIZE, seed));
}

static void copies(void)
{
    pass_along(NULL, 1);
    pass_along(new_stream(), 2);
}

static void there_and_back(size_t size)
{
    EXPECT(has_pattern(with_pattern(memory(AGATE_MEMORY_DEVICE, size), size, 3), size, 3));
}

static void pipelined_copies(void)
{
    there_and_back(520 << 10);
}

static void threaded_copies(void)
{
    there_and_back(8 << 20);
}

static void copy_by_way_of(agate_device_t *far)
{
    agate_stream_t *stream = new_stream(), *far_stream;
    agate_event_t *event;
    unsigned char *near = with_pattern(memory(AGATE_MEMORY_DEVICE, SIZE), SIZE, 4);
    unsigned char *away = memory_on(far, AGATE_MEMORY_DEVICE, SIZE);
    DO(agate_copy(away, near, SIZE));
    DO(agate_event_create(&event));
    DO(agate_stream_create(far, &far_stream));
    DO(agate_fill_async(near, 0, SIZE, stream));
    DO(agate_event_record(event, stream));
    DO(agate_stream_wait_event(far_stream, event));
    DO(agate_copy_async(near, away, SIZE, far_stream));
    DO(agate_stream_sync(far_stream));
    EXPECT(has_pattern(near, SIZE, 4));
    (void) FAILED(agate_stream_destroy(far_stream));
    DO(agate_event_destroy(event));
}

static void two_devices(void)
{
    agate_device_t *other = device_of(component_name, 1);
    copy_by_way_of(other != NULL ? other : first_device());
}

static void two_vendors(void)
{
    copy_by_way_of(device_of("sim", 0));
}

/* A move that fails may have done a part, so its data is written anew. */
static void moves(void)
{
    agate_stream_t *stream = new_stream();
    unsigned char *ptr = memory(AGATE_MEMORY_DEVICE, SIZE + 2);
    do {
        DO(agate_stream_sync(stream));
        with_pattern(ptr, SIZE, 5);
    } while (FAILED(agate_move(ptr + 1, ptr, SIZE)) ||
             FAILED(agate_move_async(ptr + 2, ptr + 1, SIZE, stream)) ||
             FAILED(agate_move_async(ptr, ptr + 2, SIZE, stream)));
    DO(agate_stream_sync(stream));
    EXPECT(has_pattern(ptr, SIZE, 5));
    DO(agate_fill(ptr, 6, SIZE));
    EXPECT(is_filled(ptr, SIZE, 6));
}

const struct scenario memory_scenarios[] = {
    {.name = "allocation", .run = allocation},
    {.name = "leftovers", .run = leftovers},
    {.name = "copies", .run = copies},
    {.name = "pipelined_copies", .run = pipelined_copies},
    {.name = "threaded_copies", .run = threaded_copies},
    {.name = "two_devices", .run = two_devices},
    {.name = "two_vendors", .run = two_vendors, .wants_sim_too = true},
    {.name = "moves", .run = moves},
    {0},
};
