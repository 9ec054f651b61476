/* SPDX-License-Identifier: BSD-3-Clause */
/* Results are read from pinned memory by the CPU where a copy could hide a missing wait. */
#include "suite.h"

#include <string.h>

enum { SIZE = 4096 };

/* Queues slow work that ends by setting the returned flag to 1. */
static volatile unsigned char *queue_late_flag(agate_stream_t *stream)
{
    agate_device_t *holder;
    OK(agate_stream_get_device(stream, &holder));
    unsigned char *flag = memset(memory(AGATE_MEMORY_PINNED, SIZE), 0, SIZE);
    void *ones = memory_on(holder, AGATE_MEMORY_DEVICE, SIZE);
    delay(stream);
    OK(agate_fill_async(ones, 1, SIZE, stream));
    OK(agate_copy_async(flag, ones, SIZE, stream));
    return flag;
}

START_TEST(sync_waits_for_the_streams_work)
{
    agate_stream_t *stream = stream_of(_i);
    volatile unsigned char *flag = queue_late_flag(stream);
    bool done;
    OK(agate_stream_sync(stream));
    ck_assert_int_eq(*flag, 1);
    OK(agate_stream_query(stream, &done));
    ck_assert(done);
}
END_TEST

START_TEST(sync_of_a_context_waits_for_its_other_streams)
{
    agate_stream_t *stream = stream_of(_i), *other;
    OK(agate_stream_create_like(stream, &other));
    volatile unsigned char *flag = queue_late_flag(stream);
    OK(agate_stream_sync_context(other));
    ck_assert_int_eq(*flag, 1);
    OK(agate_stream_destroy(other));
}
END_TEST

START_TEST(query_says_done_only_when_the_work_is)
{
    agate_stream_t *stream = stream_of(_i);
    volatile unsigned char *flag = queue_late_flag(stream);
    for (bool done = false; !done;) {
        OK(agate_stream_query(stream, &done));
    }
    ck_assert_int_eq(*flag, 1);
}
END_TEST

/* Parks the stream until the returned flag is set. */
static volatile uint32_t *park(agate_stream_t *stream)
{
    uint32_t *flag = memset(memory(AGATE_MEMORY_PINNED, SIZE), 0, SIZE);
    OK(agate_stream_wait_value(stream, flag, 1));
    return flag;
}

START_TEST(record_of_the_default_stream_marks_its_earlier_work)
{
    void *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_event_t *event = new_event();
    volatile unsigned char *flag = queue_late_flag(stream_of(DEFAULT));
    OK(agate_event_record_default(event, ptr));
    OK(agate_event_sync(event));
    ck_assert_int_eq(*flag, 1);
}
END_TEST

START_TEST(record_of_the_default_stream_marks_no_later_work_and_no_other_stream)
{
    void *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_event_t *event = new_event();
    agate_stream_t *following;
    OK(agate_stream_create_for(ptr, &following));
    volatile uint32_t *other = park(following);
    OK(agate_event_record_default(event, ptr));
    OK(agate_stream_sync_default(ptr));
    volatile uint32_t *later = park(stream_of(DEFAULT));
    OK(agate_event_sync(event));
    *other = *later = 1;
    OK(agate_stream_sync(stream_of(DEFAULT)));
    OK(agate_stream_destroy(following));
}
END_TEST

START_TEST(memory_is_not_freed_on_trial_beside_a_parked_stream)
{
    agate_stream_t *stream = stream_of(CREATED);
    void *ptr;
    bool freed = true;
    OK(agate_mem_alloc(device, SIZE, &ptr));
    volatile uint32_t *flag = park(stream);
    OK(agate_mem_try_free(ptr, &freed));
    ck_assert(!freed);
    *flag = 1;
    OK(agate_stream_sync(stream));
    OK(agate_mem_try_free(ptr, &freed));
    ck_assert(freed);
    FAILS(agate_mem_free(ptr), AGATE_ERR_INVALID_ARGUMENT, "freed already");
}
END_TEST

START_TEST(event_completes_with_the_work_before_it)
{
    agate_stream_t *stream = stream_of(_i % FLAVOURS);
    agate_event_t *event = new_event();
    for (int again = 0; again < 3; again++) {
        volatile unsigned char *flag = queue_late_flag(stream);
        bool done = _i < FLAVOURS;
        OK(agate_event_record(event, stream));
        if (done) {
            OK(agate_event_sync(event));
        }
        while (!done) {
            OK(agate_event_query(event, &done));
        }
        ck_assert_int_eq(*flag, 1);
    }
}
END_TEST

START_TEST(event_never_recorded_is_complete_and_costs_no_driver_call)
{
    agate_stream_t *stream = stream_of(CREATED);
    uint64_t before = stats_now().calls;
    agate_event_t *event = new_event();
    bool done = false;
    OK(agate_event_query(event, &done));
    ck_assert(done);
    OK(agate_event_sync(event));
    OK(agate_stream_wait_event(stream, event));
    OK(agate_event_destroy(event));
    ck_assert_uint_eq(stats_now().calls, before);
}
END_TEST

static void expect_wait_to_order(agate_stream_t *producer, agate_stream_t *consumer)
{
    agate_stream_t *idle = stream_of(CREATED);
    agate_event_t *event = new_event();
    void *scratch = memory(AGATE_MEMORY_DEVICE, SIZE);
    volatile unsigned char *flag = queue_late_flag(producer);
    OK(agate_event_record(event, producer));
    OK(agate_stream_wait_event(consumer, event));
    /* Neither a later record nor the event's end may release the wait. */
    OK(agate_event_record(event, idle));
    OK(agate_event_record(event, idle));
    OK(agate_event_destroy(event));
    OK(agate_fill_async(scratch, 0, SIZE, consumer));
    OK(agate_stream_sync(consumer));
    ck_assert_int_eq(*flag, 1);
}

START_TEST(wait_for_an_event_orders_two_streams)
{
    expect_wait_to_order(stream_of(_i / FLAVOURS), stream_of(_i % FLAVOURS));
}
END_TEST

START_TEST(wait_for_an_event_orders_two_devices)
{
    agate_stream_t *producer;
    OK(agate_stream_create(other_device, &producer));
    expect_wait_to_order(producer, stream_of(_i));
}
END_TEST

START_TEST(wrapped_stream_is_the_same_stream_and_outlives_its_handle)
{
    agate_stream_t *original = stream_of(_i), *wrapper;
    agate_native_t native, again;
    agate_device_t *holder;
    OK(agate_stream_get_native(original, &native));
    OK(agate_stream_wrap(device, native, &wrapper));
    OK(agate_stream_get_native(wrapper, &again));
    ck_assert_uint_eq(again.handle, native.handle);
    OK(agate_stream_get_device(wrapper, &holder));
    ck_assert_ptr_eq(holder, device);
    volatile unsigned char *flag = queue_late_flag(wrapper);
    OK(agate_stream_destroy(wrapper));
    OK(agate_stream_sync(original));
    ck_assert_int_eq(*flag, 1);
}
END_TEST

START_TEST(wrap_refuses_another_vendors_or_devices_stream)
{
    agate_stream_t *wrapper;
    agate_native_t native;
    OK(agate_stream_get_native(stream_of(CREATED), &native));
    FAILS(agate_stream_wrap(device, (agate_native_t){"other_t", native.handle}, &wrapper),
          AGATE_ERR_INVALID_ARGUMENT, native.type);
    if (other_device != NULL &&
        (app->streams_hide_their_device == NULL || !app->streams_hide_their_device())) {
        FAILS(agate_stream_wrap(other_device, native, &wrapper), AGATE_ERR_INVALID_ARGUMENT,
              "device 0");
    }
}
END_TEST

START_TEST(destroy_waits_for_a_created_streams_work)
{
    agate_stream_t *stream = stream_of(CREATED);
    volatile unsigned char *flag = queue_late_flag(stream);
    OK(agate_stream_destroy(stream));
    ck_assert_int_eq(*flag, 1);
}
END_TEST

/* With the application's own memory, since freeing ours would wait anyway. */
START_TEST(finalize_waits_for_the_work_of_a_stream_that_is_left)
{
    agate_stream_t *stream = stream_of(_i == 0 ? CREATED : DEFAULT);
    unsigned char *flag = memset(memory(AGATE_MEMORY_PAGEABLE, SIZE), 0, SIZE);
    app->pin(0, flag, SIZE);
    OK(agate_fill_async(flag, 1, SIZE, stream));
    OK(agate_finalize());
    unsigned char seen = *(volatile unsigned char *) flag;
    OK(agate_init());
    if (query(flag).kind == AGATE_MEMORY_PINNED) {
        app->unpin(flag);
    }
    ck_assert_int_eq(seen, 1);
}
END_TEST

START_TEST(stream_for_a_pointer_follows_the_default_stream)
{
    void *scratch = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_stream_t *stream;
    for (int again = 0; again < 3; again++) {
        volatile unsigned char *flag = queue_late_flag(stream_of(DEFAULT));
        OK(agate_stream_create_for(scratch, &stream));
        OK(agate_fill_async(scratch, 0, SIZE, stream));
        OK(agate_stream_destroy(stream));
        ck_assert_int_eq(*flag, 1);
    }
    FAILS(agate_stream_create_for(&stream, &stream), AGATE_ERR_INVALID_ARGUMENT, "pageable");
}
END_TEST

START_TEST(sync_of_the_default_stream_waits_for_it)
{
    void *ptr = memory(_i == 0 ? AGATE_MEMORY_DEVICE : AGATE_MEMORY_PINNED, SIZE);
    volatile unsigned char *flag = queue_late_flag(stream_of(DEFAULT));
    OK(agate_stream_sync_default(ptr));
    ck_assert_int_eq(*flag, 1);
    OK(agate_stream_sync_default(&ptr)); /* pageable */
}
END_TEST

START_TEST(stream_beside_a_pointer_is_on_its_device)
{
    agate_device_t *holder = other_device != NULL ? other_device : device, *found;
    void *ptr = memory_on(holder, AGATE_MEMORY_DEVICE, SIZE);
    agate_stream_t *stream;
    OK(agate_stream_create_beside(ptr, &stream));
    OK(agate_stream_get_device(stream, &found));
    ck_assert_ptr_eq(found, holder);
    OK(agate_fill_async(ptr, 7, SIZE, stream));
    OK(agate_stream_destroy(stream));
    EXPECT_FILLED(ptr, SIZE, 7);
    FAILS(agate_stream_create_beside(&stream, &stream), AGATE_ERR_INVALID_ARGUMENT, "pageable");
}
END_TEST

START_TEST(streams_and_events_are_pooled)
{
    agate_event_t *event = new_event();
    struct sim_stats warm = {0};
    for (int i = 0; i < 100; i++) {
        agate_stream_t *stream;
        OK(agate_stream_create(device, &stream));
        OK(agate_event_record(event, stream));
        OK(agate_stream_destroy(stream));
        warm = i == 50 ? stats_now() : warm;
    }
    ck_assert_int_eq(stats_now().streams, warm.streams);
    ck_assert_int_eq(stats_now().events, warm.events);
}
END_TEST

void add_stream_tests(void)
{
    ADD(sync_waits_for_the_streams_work, FLAVOURS);
    ADD(sync_of_a_context_waits_for_its_other_streams, FLAVOURS);
    ADD(query_says_done_only_when_the_work_is, FLAVOURS);
    ADD(event_completes_with_the_work_before_it, 2 * FLAVOURS);
    ADD(event_never_recorded_is_complete_and_costs_no_driver_call, 1);
    ADD(wait_for_an_event_orders_two_streams, FLAVOURS * FLAVOURS);
    ADD_IF(device_count > 1, wait_for_an_event_orders_two_devices, FLAVOURS);
    ADD(wrapped_stream_is_the_same_stream_and_outlives_its_handle, FLAVOURS);
    ADD(wrap_refuses_another_vendors_or_devices_stream, 1);
    ADD(destroy_waits_for_a_created_streams_work, 1);
    ADD_IF(app->pin, finalize_waits_for_the_work_of_a_stream_that_is_left, 2);
    ADD(stream_for_a_pointer_follows_the_default_stream, 1);
    ADD(sync_of_the_default_stream_waits_for_it, 2);
    ADD(record_of_the_default_stream_marks_its_earlier_work, 1);
    ADD_IF(HAS(STREAM_VALUES), record_of_the_default_stream_marks_no_later_work_and_no_other_stream,
           1);
    ADD_IF(HAS(STREAM_VALUES), memory_is_not_freed_on_trial_beside_a_parked_stream, 1);
    ADD(stream_beside_a_pointer_is_on_its_device, 1);
    ADD_IF(probe, streams_and_events_are_pooled, 1);
}
