/* SPDX-License-Identifier: BSD-3-Clause */
/* Each test has two halves: the owner's and the peer's. The child process is the owner. */
#include "suite.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 2 << 20 };

static agate_registration_t *offer(const void *ptr, size_t size)
{
    agate_registration_t *registration;
    agate_descriptor_t descriptor;
    OK(agate_mem_register(NULL, ptr, size, &registration));
    OK(agate_registration_export(registration, ptr, size, &descriptor));
    send_bytes(&descriptor, sizeof descriptor);
    return registration;
}

static unsigned char *offer_pattern(uint64_t seed, agate_registration_t **registration)
{
    unsigned char *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    write_pattern(ptr, SIZE, seed);
    *registration = offer(ptr, SIZE);
    return ptr;
}

struct opened {
    agate_descriptor_t descriptor;
    agate_mapping_t *mapping;
    void *ptr;
    size_t size;
};

static struct opened open_again(agate_descriptor_t descriptor)
{
    struct opened opened = {.descriptor = descriptor};
    OK(agate_mapping_open(NULL, &descriptor, sizeof descriptor, &opened.mapping));
    OK(agate_mapping_get_range(opened.mapping, &opened.ptr, &opened.size));
    return opened;
}

static agate_descriptor_t receive_descriptor(void)
{
    agate_descriptor_t descriptor;
    receive_bytes(&descriptor, sizeof descriptor);
    return descriptor;
}

static size_t trim(bool all)
{
    size_t left;
    OK(agate_mapping_trim(all, &left));
    return left;
}

/* The owner offers an interior range; the peer reads it, twice over, and writes to it. */
static void own_interior(unsigned char *base, size_t size)
{
    write_pattern(base, size, 1);
    agate_registration_t *registration = offer(base + 1001, size - 2000);
    meet();
    EXPECT_PATTERN(base, 1001, 1);
    EXPECT_FILLED(base + 1001, size - 2000, 0x42);
    EXPECT_PATTERN_FROM(base + size - 999, size - 999, 999, 1);
    OK(agate_registration_release(registration));
}

static void use_interior(void)
{
    struct opened first = open_again(receive_descriptor());
    struct opened second = open_again(first.descriptor);
    ck_assert_ptr_eq(first.ptr, second.ptr);
    ck_assert_int_eq(query(first.ptr).kind, AGATE_MEMORY_DEVICE);
    OK(agate_mapping_close(first.mapping));
    EXPECT_PATTERN_FROM(second.ptr, 1001, second.size, 1);
    OK(agate_fill(second.ptr, 0x42, second.size));
    OK(agate_mapping_close(second.mapping));
    ck_assert_uint_eq(route("mapping_hit").calls, 1);
    ck_assert_uint_eq(trim(true), 0);
    meet();
    expect_child_success();
}

START_TEST(plain_memory_is_shared_from_an_interior_pointer)
{
    if (start_child(_i)) {
        use_interior();
    } else {
        memory(AGATE_MEMORY_DEVICE, 512); /* so that the next one need not start a page */
        own_interior(memory(AGATE_MEMORY_DEVICE, 10000), 10000);
    }
}
END_TEST

START_TEST(vmm_range_is_shared_across_its_allocations)
{
    size_t part;
    if (start_child(_i)) {
        use_interior();
    } else {
        unsigned char *base = app->vmm_alloc(0, 4, true, &part);
        own_interior(base + part, 3 * part);
        app->vmm_free(base, 4, part);
    }
}
END_TEST

START_TEST(pool_memory_is_shared_and_unmapped_when_closed)
{
    if (start_child(_i)) {
        struct opened first = open_again(receive_descriptor());
        struct opened second = open_again(receive_descriptor());
        EXPECT_PATTERN(first.ptr, SIZE, 0);
        OK(agate_mapping_close(first.mapping));
        EXPECT_PATTERN(second.ptr, SIZE, 1); /* the pool outlasts the first pointer */
        OK(agate_mapping_close(second.mapping));
        ck_assert_uint_eq(trim(false), 0);
        use_interior();
        return;
    }
    unsigned char *pooled[3];
    for (int i = 0; i < 3; i++) {
        pooled[i] = app->pool_alloc(0, SIZE, true);
        write_pattern(pooled[i], SIZE, i);
    }
    offer(pooled[0], SIZE);
    offer(pooled[1], SIZE);
    own_interior(pooled[2], SIZE);
    for (int i = 0; i < 3; i++) {
        app->pool_free(pooled[i]);
    }
}
END_TEST

static bool other_device_has_access(void)
{
    bool can_access;
    OK(agate_device_can_access(other_device, device, &can_access));
    return can_access;
}

/* In round 1 it is VMM memory. */
START_TEST(mapping_belongs_to_the_device_that_opened_it)
{
    size_t part = SIZE / 2;
    if (!start_child(_i)) {
        unsigned char *base =
            _i == 0 ? memory(AGATE_MEMORY_DEVICE, SIZE) : app->vmm_alloc(0, 2, true, &part);
        write_pattern(base, 2 * part, 3);
        agate_registration_t *registration = offer(base, 2 * part);
        meet();
        OK(agate_registration_release(registration));
        if (_i == 1) {
            app->vmm_free(base, 2, part);
        }
        return;
    }
    struct opened opened = {.descriptor = receive_descriptor()};
    agate_status_t status = agate_mapping_open(other_device, &opened.descriptor,
                                               sizeof opened.descriptor, &opened.mapping);
    ck_assert_int_eq(status, other_device_has_access() ? AGATE_SUCCESS : AGATE_ERR_UNSUPPORTED);
    if (status == AGATE_SUCCESS) {
        OK(agate_mapping_get_range(opened.mapping, &opened.ptr, &opened.size));
        ck_assert_ptr_eq(query(opened.ptr).device, other_device);
        ck_assert_ptr_eq(query((char *) opened.ptr + opened.size - 1).device, other_device);
        EXPECT_PATTERN(opened.ptr, opened.size, 3);
        OK(agate_mapping_close(opened.mapping));
        ck_assert_uint_eq(trim(true), 0);
    }
    meet();
    expect_child_success();
}
END_TEST

/* An owner that did not answer would be taken for gone, and its memory for freed. */
START_TEST(owner_answers_though_its_program_has_taken_every_descriptor)
{
    enum { LIMIT = 256 };
    if (!start_child(_i)) {
        agate_registration_t *registration;
        struct rlimit limit;
        int taken[LIMIT], count = 0;
        offer_pattern(4, &registration);
        meet();
        usleep(50000); /* for its thread to be done with the first request */
        getrlimit(RLIMIT_NOFILE, &limit);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, limit.rlim_max});
        while ((taken[count] = dup(STDERR_FILENO)) >= 0) {
            count++;
        }
        meet();
        meet();
        while (count > 0) {
            close(taken[--count]);
        }
        setrlimit(RLIMIT_NOFILE, &limit);
        OK(agate_registration_release(registration));
        return;
    }
    OK(agate_mapping_close(open_again(receive_descriptor()).mapping));
    meet();
    meet();
    ck_assert_uint_ge(trim(false), SIZE);
    ck_assert_uint_ge(trim(false), SIZE);
    ck_assert_uint_eq(trim(true), 0);
    meet();
    expect_child_success();
}
END_TEST

/* Under a limit of 3, giving up a descriptor does not help the owner to another. */
START_TEST(owner_without_descriptors_turns_peers_away_and_serves_them_later)
{
    if (!start_child(_i)) {
        agate_registration_t *registration;
        struct rlimit limit;
        offer_pattern(4, &registration);
        getrlimit(RLIMIT_NOFILE, &limit);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max});
        meet();
        meet();
        setrlimit(RLIMIT_NOFILE, &limit);
        usleep(200000); /* for its thread to listen again */
        meet();
        meet();
        OK(agate_registration_release(registration));
        return;
    }
    agate_descriptor_t descriptor = receive_descriptor();
    agate_mapping_t *mapping;
    meet();
    for (int attempt = 0; attempt < 2; attempt++) {
        FAILS(agate_mapping_open(NULL, &descriptor, sizeof descriptor, &mapping),
              AGATE_ERR_NOT_FOUND, "too many open files");
    }
    meet();
    meet();
    struct opened opened = open_again(descriptor);
    EXPECT_PATTERN(opened.ptr, SIZE, 4);
    OK(agate_mapping_close(opened.mapping));
    ck_assert_uint_eq(trim(true), 0);
    meet();
    expect_child_success();
}
END_TEST

START_TEST(memory_allocated_again_at_the_same_address_is_never_stale)
{
    enum { ROUNDS = 4 };
    bool is_peer = start_child(_i);
    for (int round = 0; round < ROUNDS; round++) {
        if (is_peer) {
            struct opened opened = open_again(receive_descriptor());
            EXPECT_PATTERN(opened.ptr, SIZE, round);
            OK(agate_mapping_close(opened.mapping));
            meet();
        } else {
            agate_registration_t *registration;
            void *ptr = offer_pattern(round, &registration);
            meet();
            OK(agate_registration_release(registration));
            OK(agate_mem_free(ptr));
        }
    }
    if (is_peer) {
        ck_assert(probe == NULL || stats_now().mappings == 1);
        expect_child_success();
    }
}
END_TEST

START_TEST(one_entry_caches_stay_right_with_several_transfers_in_flight)
{
    enum { TRANSFERS = 4 };
    restart_with("rcache_max_entries", "1");
    restart_with("rcache_max_mappings", "1");
    if (!start_child(_i)) {
        agate_registration_t *registration;
        for (int i = 0; i < TRANSFERS; i++) {
            offer_pattern(i, &registration);
        }
        meet();
        return;
    }
    agate_stream_t *stream = stream_of(CREATED);
    unsigned char *received = memory(AGATE_MEMORY_DEVICE, (size_t) TRANSFERS * SIZE);
    struct opened held = open_again(receive_descriptor());
    for (size_t i = 1; i < TRANSFERS; i++) {
        struct opened opened = open_again(receive_descriptor());
        delay(stream);
        OK(agate_copy_async(received + i * SIZE, opened.ptr, SIZE, stream));
        OK(agate_mapping_close(opened.mapping));
    }
    OK(agate_copy_async(received, held.ptr, SIZE, stream));
    OK(agate_stream_sync(stream));
    for (size_t i = 0; i < TRANSFERS; i++) {
        EXPECT_PATTERN(received + i * SIZE, SIZE, i);
    }
    ck_assert_uint_eq(trim(false), SIZE);
    OK(agate_mapping_close(held.mapping));
    trim(true);
    meet();
    expect_child_success();
}
END_TEST

START_TEST(mappings_are_bounded_in_bytes_and_dropped_once_freed)
{
    restart_with("rcache_max_mapped_bytes", "4m");
    if (!start_child(_i)) {
        agate_registration_t *registration;
        offer_pattern(0, &registration);
        offer_pattern(1, &registration);
        void *last = offer_pattern(2, &registration);
        meet();
        OK(agate_registration_release(registration));
        OK(agate_mem_free(last));
        meet();
        meet();
        return;
    }
    for (int i = 0; i < 3; i++) {
        OK(agate_mapping_close(open_again(receive_descriptor()).mapping));
    }
    ck_assert_uint_eq(trim(false), 2 * (size_t) SIZE);
    meet();
    meet();
    ck_assert_uint_eq(trim(false), SIZE);
    meet();
    expect_child_success();
    ck_assert_uint_eq(trim(false), 0);
}
END_TEST

/* A query takes several driver calls, so one that meets the unmapping may fail. */
static void await_unmapping(const void *ptr)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    agate_status_t status;
    while ((status = agate_pointer_query(ptr, &info)) == AGATE_SUCCESS &&
           info.kind == AGATE_MEMORY_DEVICE) {
        usleep(1000);
    }
    if (status != AGATE_SUCCESS) {
        allow_failing_calls();
    }
    ck_assert_int_ne(query(ptr).kind, AGATE_MEMORY_DEVICE);
}

/* The peer's only calls meanwhile are pointer queries. */
START_TEST(idle_mapping_goes_by_itself_once_its_memory_is_freed)
{
    enum { KEPT, CLOSED_BUSY, FREED, MAPPINGS };
    restart_with("rcache_sweep_ms", "5");
    if (!start_child(_i)) {
        agate_registration_t *registrations[MAPPINGS];
        void *ptrs[MAPPINGS];
        for (int i = 0; i < MAPPINGS; i++) {
            ptrs[i] = offer_pattern(i, &registrations[i]);
        }
        meet();
        for (int i = CLOSED_BUSY; i < MAPPINGS; i++) {
            OK(agate_registration_release(registrations[i]));
            OK(agate_mem_free(ptrs[i]));
        }
        meet();
        return;
    }
    struct opened opened[MAPPINGS];
    for (int i = 0; i < MAPPINGS; i++) {
        opened[i] = open_again(receive_descriptor());
        OK((i == CLOSED_BUSY ? agate_mapping_close : agate_mapping_close_idle)(opened[i].mapping));
    }
    meet();
    await_unmapping(opened[FREED].ptr);
    ck_assert_int_eq(query(opened[KEPT].ptr).kind, AGATE_MEMORY_DEVICE);
    ck_assert_int_eq(query(opened[CLOSED_BUSY].ptr).kind, AGATE_MEMORY_DEVICE);
    meet();
    expect_child_success();
    await_unmapping(opened[KEPT].ptr);
    ck_assert_uint_eq(trim(false), 0);
}
END_TEST

START_TEST(no_mapping_is_dropped_while_a_stream_is_parked)
{
    restart_with("rcache_sweep_ms", "1");
    restart_with("rcache_max_mappings", "1");
    agate_registration_t *registration;
    if (!start_child(_i)) {
        void *freed = offer_pattern(0, &registration);
        meet();
        OK(agate_registration_release(registration));
        OK(agate_mem_free(freed));
        offer_pattern(1, &registration);
        meet();
        return;
    }
    agate_stream_t *stream = stream_of(WRAPPED);
    uint32_t *flag = memset(memory(AGATE_MEMORY_PINNED, 4), 0, 4);
    struct opened stale = open_again(receive_descriptor());
    OK(agate_stream_wait_value(stream, flag, 1));
    OK(agate_mapping_close_idle(stale.mapping));
    meet();
    struct opened fresh = open_again(receive_descriptor());
    EXPECT_PATTERN(fresh.ptr, SIZE, 1);
    usleep(20 * 1000);
    ck_assert_uint_eq(trim(false), 2 * (size_t) SIZE);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(_i == 0 ? agate_stream_sync(stream) : agate_stream_note_unparked(stream));
    await_unmapping(stale.ptr);
    meet();
    expect_child_success();
}
END_TEST

START_TEST(durable_device_memory_can_be_opened_after_its_owners_reset)
{
    if (start_child(_i)) {
        agate_descriptor_t descriptor = receive_descriptor();
        meet();
        struct opened opened = open_again(descriptor);
        EXPECT_PATTERN(opened.ptr, SIZE + 1, 1);
        OK(agate_fill(opened.ptr, 0x42, SIZE + 1));
        OK(agate_mapping_close_idle(opened.mapping));
        meet();
        expect_child_success();
        return;
    }
    agate_alloc_options_t options = {.struct_size = sizeof options, .flags = AGATE_ALLOC_DURABLE};
    void *ptr;
    OK(agate_mem_alloc_with(device, SIZE + 1, &options, &ptr));
    write_pattern(ptr, SIZE + 1, 1);
    agate_registration_t *registration = offer(ptr, SIZE + 1);
    app->device_reset(0);
    meet();
    meet();
    EXPECT_FILLED(ptr, SIZE + 1, 0x42);
    OK(agate_registration_release(registration));
    app->device_reset(0);
    OK(agate_mem_free(ptr));
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_PAGEABLE);
}
END_TEST

START_TEST(open_fails_clearly_when_the_owner_has_let_go_stopped_or_died)
{
    restart_with("rcache_timeout_ms", "1000");
    agate_registration_t *registration;
    if (!start_child(_i)) {
        offer_pattern(0, &registration);
        OK(agate_registration_release(registration));
        void *freed = offer_pattern(1, &registration);
        offer_pattern(2, &registration);
        OK(agate_mem_free(freed));
        meet();
        meet(); /* never: it is killed */
        return;
    }
    agate_descriptor_t released = receive_descriptor(), freed = receive_descriptor();
    agate_descriptor_t valid = receive_descriptor();
    agate_mapping_t *mapping;
    siginfo_t stopped;
    meet();
    memory(AGATE_MEMORY_DEVICE, 1); /* the driver opens descriptors of its own for a context */
    int descriptors = open_descriptor_count();
    FAILS(agate_mapping_open(NULL, &released, sizeof released, &mapping), AGATE_ERR_NOT_FOUND,
          "released");
    FAILS(agate_mapping_open(NULL, &freed, sizeof freed, &mapping), AGATE_ERR_NOT_FOUND, "freed");
    kill(child_pid(), SIGSTOP);
    waitid(P_PID, child_pid(), &stopped, WSTOPPED);
    FAILS(agate_mapping_open(NULL, &valid, sizeof valid, &mapping), AGATE_ERR_SYSTEM, "in time");
    bool is_open = true;
    OK(agate_mapping_open_async(NULL, &valid, sizeof valid, &mapping));
    OK(agate_mapping_query(mapping, &is_open));
    ck_assert(!is_open);
    OK(agate_mapping_close(mapping));
    ck_assert_int_eq(open_descriptor_count(), descriptors);
    kill_child();
    FAILS(agate_mapping_open(NULL, &valid, sizeof valid, &mapping), AGATE_ERR_NOT_FOUND, "exited");
    ck_assert_uint_eq(trim(false), 0);
}
END_TEST

START_TEST(owners_forked_worker_does_not_keep_peers_waiting)
{
    agate_registration_t *registration;
    agate_descriptor_t descriptor;
    agate_mapping_t *mapping;
    siginfo_t stopped;
    void *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    OK(agate_mem_register(NULL, ptr, SIZE, &registration));
    OK(agate_registration_export(registration, ptr, SIZE, &descriptor));
    pid_t worker = fork();
    if (worker == 0) {
        raise(SIGSTOP);
        _exit(0);
    }
    ck_assert_int_gt(worker, 0);
    waitid(P_PID, worker, &stopped, WSTOPPED);
    restart_with("rcache_timeout_ms", "1000");
    agate_status_t status = agate_mapping_open(NULL, &descriptor, sizeof descriptor, &mapping);
    kill(worker, SIGKILL);
    waitpid(worker, NULL, 0);
    FAILS(status, AGATE_ERR_NOT_FOUND, "exited or finalized");
}
END_TEST

START_TEST(shared_event_orders_the_work_of_two_processes)
{
    enum { ROUNDS = FLAVOURS + 1 };
    agate_event_t *event;
    agate_descriptor_t descriptor;
    if (!start_child(_i)) {
        agate_registration_t *registration;
        void *ptr = offer_pattern(0, &registration);
        OK(agate_event_create_shared(device, &event));
        OK(agate_event_export(event, &descriptor));
        send_bytes(&descriptor, sizeof descriptor);
        for (int round = 0; round < ROUNDS; round++) {
            agate_stream_t *stream = stream_of(round % FLAVOURS);
            meet();
            delay(stream);
            OK(agate_fill_async(ptr, round + 1, SIZE, stream));
            OK(agate_event_record(event, stream));
            meet();
        }
        meet();
        return;
    }
    struct opened opened = open_again(receive_descriptor());
    unsigned char *received = memory(AGATE_MEMORY_PINNED, SIZE);
    descriptor = receive_descriptor();
    OK(agate_event_open(NULL, &descriptor, sizeof descriptor, &event));
    for (int round = 0; round < ROUNDS; round++) {
        agate_stream_t *stream = stream_of(round % FLAVOURS);
        meet();
        meet();
        OK(round < FLAVOURS ? agate_stream_wait_event(stream, event) : agate_event_sync(event));
        OK(agate_copy_async(received, opened.ptr, SIZE, stream));
        OK(agate_stream_sync(stream));
        EXPECT_FILLED(received, SIZE, round + 1);
    }
    OK(agate_event_destroy(event));
    OK(agate_mapping_close(opened.mapping));
    trim(true);
    meet();
    expect_child_success();
}
END_TEST

START_TEST(a_process_can_open_its_own_descriptors)
{
    unsigned char *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_registration_t *registration;
    agate_descriptor_t descriptor;
    agate_event_t *event, *alias;
    OK(agate_mem_register(NULL, ptr, SIZE, &registration));
    FAILS(agate_registration_export(registration, ptr + 1, SIZE, &descriptor),
          AGATE_ERR_INVALID_ARGUMENT, "not a part");
    OK(agate_registration_export(registration, ptr + 5, 7, &descriptor));
    struct opened opened = open_again(descriptor);
    ck_assert_ptr_eq(opened.ptr, ptr + 5);
    ck_assert_uint_eq(opened.size, 7);
    FAILS(agate_event_open(NULL, &descriptor, sizeof descriptor, &alias), AGATE_ERR_BAD_DESCRIPTOR,
          "memory, not an event");
    FAILS(agate_event_export(new_event(), &descriptor), AGATE_ERR_INVALID_ARGUMENT,
          "create_shared");
    if (HAS(SHARE_EVENTS)) {
        OK(agate_event_create_shared(device, &event));
        OK(agate_event_export(event, &descriptor));
        OK(agate_event_open(device, &descriptor, sizeof descriptor, &alias));
        OK(agate_event_destroy(alias));
        OK(agate_event_destroy(event));
        FAILS(agate_event_open(device, &descriptor, sizeof descriptor, &alias), AGATE_ERR_NOT_FOUND,
              "destroyed");
    }
}
END_TEST

void add_sharing_tests(void)
{
    bool shares = HAS(SHARE_MEMORY);
    ADD_IF(shares, plain_memory_is_shared_from_an_interior_pointer, 1);
    ADD_IF(shares && app->vmm_alloc, vmm_range_is_shared_across_its_allocations, 1);
    ADD_IF(shares && app->pool_alloc && HAS(MEMORY_POOLS),
           pool_memory_is_shared_and_unmapped_when_closed, 1);
    ADD_IF(shares && device_count > 1, mapping_belongs_to_the_device_that_opened_it,
           app->vmm_alloc ? 2 : 1);
    ADD_IF(shares, owner_answers_though_its_program_has_taken_every_descriptor, 1);
    ADD_IF(shares, owner_without_descriptors_turns_peers_away_and_serves_them_later, 1);
    ADD_IF(shares, memory_allocated_again_at_the_same_address_is_never_stale, 1);
    ADD_IF(shares, one_entry_caches_stay_right_with_several_transfers_in_flight, 1);
    ADD_IF(shares, mappings_are_bounded_in_bytes_and_dropped_once_freed, 1);
    ADD_IF(shares, idle_mapping_goes_by_itself_once_its_memory_is_freed, 1);
    ADD_IF(shares && HAS(DURABLE_MEMORY) && app->device_reset,
           durable_device_memory_can_be_opened_after_its_owners_reset, 1);
    ADD_IF(shares && HAS(STREAM_VALUES), no_mapping_is_dropped_while_a_stream_is_parked, 2);
    ADD_IF(shares, open_fails_clearly_when_the_owner_has_let_go_stopped_or_died, 1);
    ADD_IF(shares, owners_forked_worker_does_not_keep_peers_waiting, 1);
    ADD_IF(shares && HAS(SHARE_EVENTS), shared_event_orders_the_work_of_two_processes, 1);
    ADD_IF(shares, a_process_can_open_its_own_descriptors, 1);
}
