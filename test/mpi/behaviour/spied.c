/* SPDX-License-Identifier: BSD-3-Clause */
/* What the layer asks of the library, as ../spy.c counts it. Each rank sends to itself, so that it
 * never polls for another. */
#include "behaviour.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { FEW = 300, MANY = 10 * FEW };
enum ending { FREED, IN_ORDER, REVERSED, ALL, ENDINGS };

static long spied(const char *counter)
{
    const long *count = dlsym(RTLD_DEFAULT, counter);
    ck_assert_msg(count, "the spy is not loaded");
    return *count;
}

static long polls_for(int count, enum ending ending, bool has_many_tags, int *in)
{
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    const int *out = device_ramp(count, count);
    long before = spied("spied_polls");
    int error = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        error |= MPI_Irecv(&in[i], 1, MPI_INT, rank, has_many_tags * i, WORLD, &requests[i]);
        error |= ending == FREED ? MPI_Request_free(&requests[i]) : MPI_SUCCESS;
    }
    for (int i = 0; i < count; i++) {
        error |= MPI_Bsend(&out[i], 1, MPI_INT, rank, has_many_tags * i, WORLD);
    }
    for (int i = 0; i < count && (ending == IN_ORDER || ending == REVERSED); i++) {
        error |= MPI_Wait(&requests[ending == IN_ORDER ? i : count - 1 - i], MPI_STATUS_IGNORE);
    }
    ASSERT_MPI(error | MPI_Waitall(count, requests, statuses));
    long polls = spied("spied_polls") - before;
    assert_ramp(in, count, count);
    return polls;
}

START_TEST(a_request_takes_no_more_polls_when_many_are_open)
{
    static char attached[MANY * (sizeof(int) + MPI_BSEND_OVERHEAD)];
    static int host[MANY];
    int *in = _i & 1 ? device_ramp(MANY, 0) : host, size;
    ASSERT_MPI(MPI_Buffer_attach(attached, sizeof attached));
    long few = 0, most = 0, many = LONG_MAX;
    /* A busy machine adds polls, of requests whose copies are late, so both are counted again. */
    for (int tries = 0; tries < 5 && many > most; tries++) {
        few = polls_for(FEW, _i / 4, _i & 2, in);
        most = 2 * few * (MANY / FEW);
        many = polls_for(MANY, _i / 4, _i & 2, in);
    }
    ASSERT_MPI(MPI_Buffer_detach(&(void *){NULL}, &size));
    ck_assert_int_gt(few, 0);
    ck_assert_int_le(many, most);
}
END_TEST

/* A library that did cancel it would leave its record to be taken for the next message's. */
START_TEST(an_empty_send_is_never_cancelled)
{
    int *in = device_ramp(4, 0), cancelled;
    MPI_Request request;
    MPI_Status status;
    ASSERT_MPI((_i ? MPI_Send_init : MPI_Isend)(NULL, 0, MPI_INT, peer, 0, WORLD, &request));
    ASSERT_MPI(_i ? MPI_Start(&request) : MPI_SUCCESS);
    long before = spied("spied_cancels");
    ASSERT_MPI(MPI_Cancel(&request));
    ck_assert_int_eq(spied("spied_cancels"), before);
    ASSERT_MPI(MPI_Wait(&request, &status));
    ASSERT_MPI(MPI_Test_cancelled(&status, &cancelled));
    ck_assert(!cancelled);
    ASSERT_MPI(_i ? MPI_Request_free(&request) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Recv(in, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Sendrecv(device_ramp(4, 9), 4, MPI_INT, peer, 0, in, 4, MPI_INT, peer, 0, WORLD,
                            MPI_STATUS_IGNORE));
    assert_ramp(in, 4, 9);
}
END_TEST

START_TEST(the_end_of_a_split_collective_names_the_host_copy_too)
{
    int *in = device_ramp(4, 7);
    MPI_File file;
    char path[] = "/tmp/agate-split-XXXXXX";
    int made = mkstemp(path);
    ck_assert(made >= 0 && ftruncate(made, 4 * sizeof *in) == 0 && close(made) == 0);
    ASSERT_MPI(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE,
                             MPI_INFO_NULL, &file));
    ASSERT_MPI(MPI_File_read_all_begin(file, in, 4, MPI_INT));
    ASSERT_MPI(MPI_File_read_all_end(file, in, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_File_close(&file));
    const void *const *given = dlsym(RTLD_DEFAULT, "spied_last_buffer");
    ck_assert(given && *given && *given != in);
    ck_assert_int_eq(int_at(in + 3), 0);
}
END_TEST

void add_spied_cases(Suite *suite)
{
    TCase *tests = scripted_case(suite, "spied");
    tcase_add_loop_test(tests, a_request_takes_no_more_polls_when_many_are_open, 0, 4 * ENDINGS);
    tcase_add_loop_test(tests, an_empty_send_is_never_cancelled, 0, 2);
    tcase_add_test(tests, the_end_of_a_split_collective_names_the_host_copy_too);
}
