/* SPDX-License-Identifier: BSD-3-Clause */
/* Whose context a resource is made, used and destroyed in, and what happens when it has gone. */
#include "suite.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 8192 };

/* One of everything, all of it used so that the library's pools are filled too. */
struct resources {
    void *on_device, *pinned, *ordered;
    agate_stream_t *stream, *default_stream;
    agate_event_t *event;
    agate_layout_t *layout;
    agate_registration_t *of_device, *of_host;
};

static char host_buffer[2][SIZE];

static struct resources make_resources(int which)
{
    static const agate_block_t blocks[] = {{0, 3}, {10, 5}, {30, 1}};
    struct resources made = {.on_device = memory(AGATE_MEMORY_DEVICE, SIZE),
                             .pinned = memory(AGATE_MEMORY_PINNED, SIZE),
                             .stream = stream_of(CREATED),
                             .default_stream = stream_of(DEFAULT),
                             .event = new_event()};
    OK(agate_mem_alloc_async(SIZE, NULL, made.stream, &made.ordered));
    OK(agate_layout_blocks(blocks, COUNT_OF(blocks), &made.layout));
    OK(agate_mem_register(NULL, made.on_device, SIZE, &made.of_device));
    OK(HAS(HOST_REGISTER) && !is_child
           ? agate_mem_register(device, host_buffer[which], SIZE, &made.of_host)
           : AGATE_SUCCESS);
    write_pattern(made.on_device, SIZE, 1);
    OK(agate_move_async(made.on_device, (char *) made.on_device + 1, 100, made.stream));
    OK(agate_pack_async(made.pinned, made.on_device, made.layout, 0, 9, made.stream));
    OK(agate_event_record(made.event, made.stream));
    OK(agate_stream_sync(made.stream));
    return made;
}

/* Returns NULL on success. It makes no assertion, since it also runs outside the test's thread. */
static void *destroy_resources(void *argument)
{
    const struct resources *made = argument;
    bool failed = agate_registration_release(made->of_device) ||
                  agate_registration_release(made->of_host) || agate_layout_destroy(made->layout) ||
                  agate_event_destroy(made->event) || agate_mem_free(made->ordered) ||
                  agate_mem_free(made->on_device) || agate_mem_free(made->pinned) ||
                  agate_stream_destroy(made->stream) || agate_stream_destroy(made->default_stream);
    if (failed) {
        fprintf(stderr, "%s\n", agate_error_detail());
    }
    return failed ? argument : NULL;
}

static void expect_working_device(void)
{
    struct resources fresh = make_resources(1);
    EXPECT_PATTERN_FROM(fresh.on_device, 1, 100, 1);
    ck_assert_ptr_null(destroy_resources(&fresh));
}

START_TEST(resources_can_be_destroyed_by_another_thread)
{
    struct resources made = make_resources(0);
    pthread_t thread;
    void *failure;
    ck_assert_int_eq(pthread_create(&thread, NULL, destroy_resources, &made), 0);
    pthread_join(thread, &failure);
    ck_assert_ptr_null(failure);
    ck_assert_int_eq(query(made.on_device).kind, AGATE_MEMORY_PAGEABLE);
}
END_TEST

START_TEST(callers_current_context_is_left_as_found)
{
    uintptr_t before = app->current();
    expect_working_device();
    ck_assert_uint_eq(app->current(), before);
    if (other_device != NULL) {
        write_pattern(memory_on(other_device, AGATE_MEMORY_DEVICE, SIZE), SIZE, 1);
        ck_assert_uint_eq(app->current(), before);
    }
}
END_TEST

START_TEST(resources_are_used_and_destroyed_in_their_own_context)
{
    uintptr_t maker = app->context_create(0), bystander = app->context_create(device_count > 1);
    agate_device_t *current;
    app->context_set_current(maker);
    OK(agate_device_get_current(&current));
    ck_assert_ptr_eq(current, device);
    struct resources made = make_resources(0);
    ck_assert_uint_eq(app->current(), maker);

    app->context_set_current(_i == 0 ? bystander : 0);
    OK(agate_fill_async(made.on_device, 7, SIZE, made.stream));
    OK(agate_event_record(made.event, made.stream));
    OK(agate_event_sync(made.event));
    EXPECT_FILLED(made.on_device, SIZE, 7);
    ck_assert_ptr_null(destroy_resources(&made));
    ck_assert_uint_eq(app->current(), _i == 0 ? bystander : 0);
    app->context_destroy(bystander);
    app->context_destroy(maker);
}
END_TEST

START_TEST(memory_of_another_context_can_be_used_on_any_stream)
{
    static const agate_block_t blocks[] = {{8, 8}, {0, 8}};
    uintptr_t context = app->context_create(0);
    agate_layout_t *swapped;
    app->context_set_current(context);
    unsigned char *theirs = app->alloc(0, SIZE);
    app->context_set_current(0);

    agate_stream_t *stream = stream_of(_i);
    unsigned char *ours = memory(AGATE_MEMORY_DEVICE, SIZE);
    OK(agate_layout_blocks(blocks, COUNT_OF(blocks), &swapped));
    delay(stream);
    OK(agate_fill_async(ours, 2, SIZE, stream));
    OK(agate_fill_async(theirs, 3, SIZE, stream));
    OK(agate_reduce_async(theirs, theirs, ours, 8, AGATE_UINT8, AGATE_OP_SUM, stream));
    OK(agate_pack_async(ours, theirs, swapped, 0, 16, stream));
    OK(agate_stream_sync(stream));
    EXPECT_FILLED(ours, 8, 3);
    EXPECT_FILLED(ours + 8, 8, 5);
    OK(agate_layout_destroy(swapped));
    app->context_destroy(context);
}
END_TEST

static void expect_gone(struct resources *made)
{
    allow_failing_calls(); /* using them is the program's mistake; destroying them is not */
    FAILS(agate_stream_sync(made->stream), AGATE_ERR_CONTEXT_GONE, "destroyed or reset");
    FAILS(agate_event_sync(made->event), AGATE_ERR_CONTEXT_GONE, "destroyed or reset");
    FAILS(agate_stream_wait_event(stream_of(CREATED), made->event), AGATE_ERR_CONTEXT_GONE,
          "reset");
}

START_TEST(resources_of_a_destroyed_context_count_as_released)
{
    uintptr_t context = app->context_create(0);
    app->context_set_current(context);
    struct resources made = make_resources(0);
    app->context_destroy(context);

    /* Its successor may well get the same handle and the same addresses. */
    context = app->context_create(0);
    app->context_set_current(context);
    unsigned char *survivor = app->alloc(0, SIZE);
    write_pattern(survivor, SIZE, 5);
    ck_assert_ptr_null(destroy_resources(&made));
    EXPECT_PATTERN(survivor, SIZE, 5);
    expect_working_device();
    app->context_destroy(context);
}
END_TEST

START_TEST(resources_of_a_reset_device_count_as_released)
{
    struct resources made = make_resources(0);
    app->device_reset(0);
    if (_i == 1) {
        unsigned char *survivor = memory(AGATE_MEMORY_DEVICE, SIZE);
        write_pattern(survivor, SIZE, 5);
        ck_assert_ptr_null(destroy_resources(&made));
        EXPECT_PATTERN(survivor, SIZE, 5);
    } else {
        ck_assert_ptr_null(destroy_resources(&made));
    }
    expect_working_device();
}
END_TEST

START_TEST(using_a_stream_or_event_of_a_reset_device_is_a_clear_error)
{
    struct resources made = make_resources(0);
    app->device_reset(0);
    expect_gone(&made);
    OK(agate_event_record(made.event, stream_of(CREATED)));
    OK(agate_event_sync(made.event));
    ck_assert_ptr_null(destroy_resources(&made));
}
END_TEST

START_TEST(durable_memory_outlives_a_reset)
{
    agate_alloc_options_t options = {sizeof options, AGATE_MEMORY_PINNED, AGATE_ALLOC_DURABLE, NULL,
                                     0};
    void *durable;
    OK(agate_mem_alloc_with(device, SIZE, &options, &durable));
    memset(durable, 9, SIZE);
    app->device_reset(0);
    void *on_device = memory(AGATE_MEMORY_DEVICE, SIZE);
    OK(agate_copy(on_device, durable, SIZE));
    EXPECT_FILLED(on_device, SIZE, 9);
    OK(agate_mem_free(durable));
}
END_TEST

static struct resources left_for_exit;

static void destroy_at_exit(void)
{
    uint64_t misuses = stats_now().misuses;
    /* It may fail by now, but must not take device memory for the host's. */
    agate_copy(host_buffer[0], left_for_exit.on_device, 1);
    if (agate_copy(host_buffer[0], host_buffer[1], SIZE) != AGATE_SUCCESS ||
        destroy_resources(&left_for_exit) != NULL || agate_finalize() != AGATE_SUCCESS ||
        stats_now().misuses != misuses) {
        _exit(EXIT_FAILURE);
    }
}

START_TEST(resources_can_be_destroyed_after_the_driver_has_shut_down)
{
    if (start_child(_i)) {
        expect_child_success();
        return;
    }
    /* Registered before the driver's own handler, so it runs after it. */
    atexit(destroy_at_exit);
    OK(agate_init());
    OK(agate_device_get(0, &device));
    probe = app->probe != NULL ? app->probe() : NULL;
    left_for_exit = make_resources(0);
}
END_TEST

START_TEST(start_up_and_host_work_create_no_context)
{
    if (start_child(_i)) {
        expect_child_success();
        return;
    }
    agate_device_t *current;
    OK(agate_init());
    OK(agate_device_get(0, &device));
    OK(agate_device_get_current(&current));
    OK(agate_event_sync(new_event()));
    write_pattern(host_buffer, sizeof host_buffer, 1);
    OK(agate_move(host_buffer[0], host_buffer[0] + 1, 10));
    OK(agate_reduce(host_buffer[0], host_buffer[0], host_buffer[1], 8, AGATE_INT8, AGATE_OP_SUM));
    ck_assert(!app->default_context_exists(0));
    memory(AGATE_MEMORY_DEVICE, SIZE);
    ck_assert(app->default_context_exists(0));
    OK(agate_finalize());
}
END_TEST

START_TEST(forked_child_gets_a_clear_error)
{
    void *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    int status;
    pid_t child = fork();
    if (child == 0) {
        _exit(agate_fill(ptr, 0, SIZE) != AGATE_ERR_FORKED || agate_init() != AGATE_ERR_FORKED ||
              strstr(agate_error_detail(), "fork") == NULL);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    expect_working_device();
}
END_TEST

void add_context_tests(void)
{
    bool has_contexts = app->context_create != NULL && app->alloc != NULL;
    ADD(resources_can_be_destroyed_by_another_thread, 1);
    ADD_IF(app->current, callers_current_context_is_left_as_found, 1);
    ADD_IF(has_contexts, resources_are_used_and_destroyed_in_their_own_context, 2);
    ADD_IF(has_contexts, memory_of_another_context_can_be_used_on_any_stream, FLAVOURS);
    ADD_IF(has_contexts, resources_of_a_destroyed_context_count_as_released, 1);
    ADD_IF(app->device_reset, resources_of_a_reset_device_count_as_released, 2);
    ADD_WITH(PROVOKES_DRIVER, app->device_reset,
             using_a_stream_or_event_of_a_reset_device_is_a_clear_error, 1);
    ADD_IF(app->device_reset && HAS(HOST_REGISTER), durable_memory_outlives_a_reset, 1);
    ADD_WITH(BARE, true, resources_can_be_destroyed_after_the_driver_has_shut_down, 1);
    ADD_WITH(BARE, app->default_context_exists, start_up_and_host_work_create_no_context, 1);
    ADD(forked_child_gets_a_clear_error, 1);
}
