/* SPDX-License-Identifier: BSD-3-Clause */
/* Files and windows. */
#include "behaviour.h"

#include <stdlib.h>
#include <unistd.h>

enum { IN_FILE = 4, ASKED = 8 };

static MPI_File open_short_file(void)
{
    const int numbers[IN_FILE] = {0, 1, 2, 3};
    char path[] = "/tmp/agate-short-XXXXXX";
    int made = mkstemp(path);
    ck_assert(made >= 0 && write(made, numbers, sizeof numbers) == sizeof numbers);
    close(made);
    MPI_File file;
    ASSERT_MPI(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE,
                             MPI_INFO_NULL, &file));
    return file;
}

START_TEST(a_read_at_the_end_of_the_file_spares_the_rest_of_its_buffer)
{
    int *buffer = device_ramp(ASKED, 100);
    MPI_File file = open_short_file();
    ASSERT_MPI(MPI_File_read_at(file, 0, buffer, ASKED, MPI_INT, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_File_close(&file));
    assert_ramp(buffer, IN_FILE, 0);
    assert_ramp(buffer + IN_FILE, ASKED - IN_FILE, 100 + IN_FILE);
}
END_TEST

#ifndef OPEN_MPI
/* Open MPI's own nonblocking read never ends there. */
START_TEST(such_a_read_does_not_undo_what_was_written_there_meanwhile)
{
    int *buffer = device_ramp(ASKED, 100);
    MPI_File file = open_short_file();
    MPI_Request request;
    ASSERT_MPI(MPI_File_iread_at(file, 0, buffer, ASKED, MPI_INT, &request));
    ASSERT_AGATE(
        agate_copy(buffer + IN_FILE, device_ramp(ASKED, 200), sizeof(int[ASKED - IN_FILE])));
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no file requests */
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_File_close(&file));
    assert_ramp(buffer, IN_FILE, 0);
    assert_ramp(buffer + IN_FILE, ASKED - IN_FILE, 200);
}
END_TEST

enum { MEMBERS = 2000, INTS = 2 * MEMBERS + 1 };

/* Two ints in every three. The members are ints, or by turns ints and one repeated struct. */
static MPI_Datatype many_members(bool are_nested)
{
    static int lengths[MEMBERS];
    static MPI_Aint offsets[MEMBERS];
    static MPI_Datatype types[MEMBERS];
    MPI_Datatype nested, type;
    ASSERT_MPI(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(short)},
                                      (MPI_Datatype[]){MPI_SHORT, MPI_UNSIGNED_SHORT}, &nested));
    for (int i = 0; i < MEMBERS; i++) {
        lengths[i] = 2;
        offsets[i] = (MPI_Aint) sizeof(int[3]) * i;
        types[i] = are_nested && i % 2 ? nested : MPI_INT;
    }
    ASSERT_MPI(MPI_Type_create_struct(MEMBERS, lengths, offsets, types, &type));
    ASSERT_MPI(MPI_Type_commit(&type));
    ASSERT_MPI(MPI_Type_free(&nested));
    return type;
}

/* MPICH 4.0 aborts in that MPI_Get_accumulate once a few hundred datatypes have been alive. */
START_TEST(a_struct_of_many_members_takes_few_datatypes)
{
    static int origin[INTS], result[INTS];
    int *exposed, *buffer = device_ramp(3 * MEMBERS, 0);
    MPI_Datatype members = many_members(_i), one_int;
    MPI_Win window;
    ASSERT_MPI(MPI_Type_contiguous(1, MPI_INT, &one_int));
    ASSERT_MPI(MPI_Type_commit(&one_int));
    ck_assert(exposed = calloc(INTS, sizeof *exposed));
    ASSERT_MPI(MPI_Win_create(exposed, sizeof origin, sizeof(int), MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(
        MPI_Sendrecv_replace(buffer, 1, members, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Get_accumulate(origin, INTS, MPI_INT, result, INTS, MPI_INT, peer, 0, INTS,
                                  one_int, MPI_SUM, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    assert_ramp(buffer, 3 * MEMBERS, 0);
    ASSERT_MPI(MPI_Win_free(&window));
    ASSERT_MPI(MPI_Type_free(&one_int));
    ASSERT_MPI(MPI_Type_free(&members));
    free(exposed);
}
END_TEST
#endif

void add_storage_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "storage");
    tcase_add_test(tests, a_read_at_the_end_of_the_file_spares_the_rest_of_its_buffer);
#ifndef OPEN_MPI
    tcase_add_test(tests, such_a_read_does_not_undo_what_was_written_there_meanwhile);
    tcase_add_loop_test(tests, a_struct_of_many_members_takes_few_datatypes, 0, 2);
#endif
}
