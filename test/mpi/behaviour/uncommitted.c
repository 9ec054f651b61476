/* SPDX-License-Identifier: BSD-3-Clause */
/* An uncommitted datatype is an error also in the calls that have no communicator. */
#include "behaviour.h"

#include <stdlib.h>
#include <unistd.h>

enum { INTS = 4, PACKED_INTS = 2 };

static int pack_external(int *data, MPI_Datatype type)
{
    int packed[PACKED_INTS];
    MPI_Aint position = 0;
    ASSERT_MPI(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    return MPI_Pack_external("external32", data, 1, type, packed, sizeof packed, &position);
}

static int write_file(int *data, MPI_Datatype type)
{
    char path[] = "/tmp/agate-test-XXXXXX";
    MPI_File file;
    close(mkstemp(path));
    ASSERT_MPI(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE,
                             MPI_INFO_NULL, &file));
    int error = MPI_File_write(file, data, 1, type, MPI_STATUS_IGNORE);
    ASSERT_MPI(MPI_File_close(&file));
    return error;
}

static int put(int *data, MPI_Datatype type)
{
    int *exposed;
    MPI_Win window;
    ASSERT_MPI(
        MPI_Win_allocate(INTS * sizeof *exposed, 1, MPI_INFO_NULL, WORLD, &exposed, &window));
    ASSERT_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    ASSERT_MPI(MPI_Win_fence(0, window));
    int error = MPI_Put(data, 1, type, peer, 0, PACKED_INTS, MPI_INT, window);
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Win_free(&window));
    return error;
}

static int receive_matched(int *data, MPI_Datatype type)
{
    int ints[PACKED_INTS] = {0};
    MPI_Request request;
    MPI_Message message;
    ASSERT_MPI(MPI_Isend(ints, PACKED_INTS, MPI_INT, rank, 0, WORLD, &request));
    ASSERT_MPI(MPI_Mprobe(rank, 0, WORLD, &message, MPI_STATUS_IGNORE));
    int error = MPI_Mrecv(data, 1, type, &message, MPI_STATUS_IGNORE);
    if (message != MPI_MESSAGE_NULL) {
        ASSERT_MPI(MPI_Mrecv(data, PACKED_INTS, MPI_INT, &message, MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    return error;
}

static int (*const calls[])(int *, MPI_Datatype) = {pack_external, write_file, put,
                                                    receive_matched};

START_TEST(an_uncommitted_type_is_refused_until_it_is_committed)
{
    int *on_device = device_ramp(INTS, 0);
    MPI_Datatype type;
    ASSERT_MPI(MPI_Type_vector(PACKED_INTS, 1, 2, MPI_INT, &type));
    assert_error(calls[_i](on_device, type), MPI_ERR_TYPE, "has not been committed");
    ASSERT_MPI(MPI_Type_commit(&type));
    ASSERT_MPI(calls[_i](on_device, type));
    ASSERT_MPI(MPI_Type_free(&type));
}
END_TEST

void add_uncommitted_cases(Suite *suite)
{
    tcase_add_loop_test(case_create(suite, "uncommitted"),
                        an_uncommitted_type_is_refused_until_it_is_committed, 0,
                        sizeof calls / sizeof *calls);
}
