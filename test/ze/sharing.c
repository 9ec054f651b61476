/* SPDX-License-Identifier: BSD-3-Clause */
/* What is particular to ze in sharing; the conformance suite has the rest. */
#include "fixture.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* More records than a shared event has slots. */
enum { RECORDS = 150 };

/* How many descriptors the owner has in use, up to the first that ze picks for a peer's handle. */
enum { FIRST_LEVEL = 248, LAST_LEVEL = 256 };

static int line;
static pid_t peer;

/* Before the library starts, as a child of a process that has started it may not use it. */
static void fork_peer(void (*body)(void))
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    peer = check_fork();
    ck_assert_int_ge(peer, 0);
    line = ends[peer == 0];
    close(ends[peer != 0]);
    start();
    if (peer == 0) {
        body();
        finish();
        exit(EXIT_SUCCESS);
    }
}

static void join_peer(void)
{
    int status;
    ck_assert_int_eq(waitpid(peer, &status, 0), peer);
    ck_assert_int_eq(status, 0);
}

static void tell(const void *bytes, size_t size)
{
    ck_assert_int_eq(write(line, bytes, size), size);
}

static void hear(void *bytes, size_t size)
{
    ck_assert_int_eq(read(line, bytes, size), size);
}

static void meet(void)
{
    tell("", 1);
    hear(&(char){0}, 1);
}

static agate_event_t *offer_event(void)
{
    agate_event_t *event;
    agate_descriptor_t descriptor;
    OK(agate_event_create_shared(device(0), &event));
    OK(agate_event_export(event, &descriptor));
    tell(&descriptor, sizeof descriptor);
    return event;
}

static agate_event_t *accept_event(void)
{
    agate_event_t *event;
    agate_descriptor_t descriptor;
    hear(&descriptor, sizeof descriptor);
    OK(agate_event_open(device(0), &descriptor, sizeof descriptor, &event));
    return event;
}

/* Waits for every record on a stream that is held back, and so keeps all the slots. */
static void lag_behind(void)
{
    struct gate gate = gate_new(adopt_new_context(0));
    agate_event_t *event = accept_event();
    for (int record = 0; record < RECORDS; record++) {
        meet();
        OK(agate_stream_wait_event(gate.stream, event));
        meet();
    }
    gate_open(&gate);
    OK(agate_stream_sync(gate.stream));
    gate_destroy(&gate);
}

START_TEST(records_go_on_while_a_peer_has_yet_to_pass_earlier_ones)
{
    fork_peer(lag_behind);
    void *pinned;
    agate_stream_t *stream = new_stream(0);
    agate_event_t *event = offer_event();
    OK(agate_mem_alloc_pinned(device(0), 1, &pinned));
    for (int record = 0; record < RECORDS; record++) {
        OK(agate_fill_async(pinned, (uint8_t) record, 1, stream));
        OK(agate_event_record(event, stream));
        OK(agate_event_sync(event));
        ck_assert_int_eq(*(uint8_t *) pinned, record);
        meet();
        meet();
    }
    join_peer();
    finish();
}
END_TEST

static void watch_held_record(void)
{
    int before = open_descriptor_count();
    agate_event_t *event = accept_event();
    meet();
    ck_assert(!event_done(event));
    meet();
    OK(agate_event_sync(event));
    OK(agate_event_destroy(event));
    finish();
    ck_assert_int_eq(open_descriptor_count(), before);
    start();
}

/* Had the slots not come back, the last record would wait on the host for a gate that is shut. */
START_TEST(a_peer_sees_a_pending_record_after_many_finished_ones)
{
    fork_peer(watch_held_record);
    struct gate gate = gate_new(adopt_new_context(0));
    agate_stream_t *stream = new_stream(0);
    agate_event_t *event = offer_event();
    for (int record = 0; record < RECORDS; record++) {
        OK(agate_event_record(event, stream));
        OK(agate_event_sync(event));
    }
    OK(agate_event_record(event, gate.stream));
    meet();
    meet();
    gate_open(&gate);
    join_peer();
    gate_destroy(&gate);
    finish();
}
END_TEST

static void read_mappings(void)
{
    for (int level = FIRST_LEVEL; level <= LAST_LEVEL; level++) {
        agate_descriptor_t descriptor;
        agate_mapping_t *mapping;
        void *ptr;
        hear(&descriptor, sizeof descriptor);
        OK(agate_mapping_open(NULL, &descriptor, sizeof descriptor, &mapping));
        OK(agate_mapping_get_range(mapping, &ptr, NULL));
        expect_bytes(ptr, SIZE, 9);
        OK(agate_mapping_close(mapping));
        meet();
    }
}

/* At one level, the owner's descriptor has the number that the peer would pick for its own. */
START_TEST(memory_from_the_drivers_pool_is_shared_at_its_offset)
{
    fork_peer(read_mappings);
    ze_context_handle_t context = adopt_new_context(0);
    for (int level = FIRST_LEVEL; level <= LAST_LEVEL; level++) {
        agate_registration_t *registration;
        agate_descriptor_t descriptor;
        uint64_t offset;
        uint8_t bytes[2];
        int fd;
        do {
            fd = dup(line);
            ck_assert_int_ge(fd, 0);
        } while (fd < level - 1);
        char *ptr = native_alloc(context, native_device(0), SIZE + 1);
        OK(agate_fill(ptr, 8, 1));
        OK(agate_fill(ptr + 1, 9, SIZE));
        OK(agate_mem_register(NULL, ptr, SIZE + 1, &registration));
        OK(agate_registration_export_dmabuf(registration, ptr, &fd, &offset));
        ck_assert_int_eq(pread(fd, bytes, 2, (off_t) offset), 2);
        ck_assert(bytes[0] == 8 && bytes[1] == 9);
        close(fd);
        OK(agate_registration_export(registration, ptr + 1, SIZE, &descriptor));
        tell(&descriptor, sizeof descriptor);
        meet();
        OK(agate_registration_release(registration));
        ZE_OK(zeMemFree, context, ptr);
    }
    join_peer();
    finish();
}
END_TEST

void add_sharing_tests(Suite *suite)
{
    TCase *tcase = add_case(suite, "shared events", "standin opens_event_pool");
    tcase_add_test(tcase, records_go_on_while_a_peer_has_yet_to_pass_earlier_ones);
    tcase_add_test(tcase, a_peer_sees_a_pending_record_after_many_finished_ones);
    tcase_add_test(add_case(suite, "shared memory", "standin"),
                   memory_from_the_drivers_pool_is_shared_at_its_offset);
}
