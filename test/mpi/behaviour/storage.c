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

/* A long takes fewer bytes there than in memory. */
START_TEST(a_read_that_converts_fills_as_much_as_on_host_memory)
{
    long on_host[IN_FILE] = {-1, -1, -1, -1}, found[IN_FILE];
    void *on_device = device_ramp(2 * IN_FILE, 0);
    ASSERT_AGATE(agate_copy(on_device, on_host, sizeof on_host));
    MPI_File file = open_short_file();
    if (MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL) ==
        MPI_SUCCESS) {
        ASSERT_MPI(MPI_File_read_at(file, 0, on_host, IN_FILE, MPI_LONG, MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_File_read_at(file, 0, on_device, IN_FILE, MPI_LONG, MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_File_close(&file));
    ASSERT_AGATE(agate_copy(found, on_device, sizeof found));
    ck_assert_mem_eq(found, on_host, sizeof found);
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

/* MPICH 4.0 aborts in this once a few hundred datatypes have been alive. */
static void assert_get_accumulate_works(void)
{
    static int exposed[INTS], origin[INTS], result[INTS];
    MPI_Datatype one_int;
    MPI_Win window;
    origin[INTS - 1] = 5;
    exposed[INTS - 1] = 2;
    ASSERT_MPI(MPI_Type_contiguous(1, MPI_INT, &one_int));
    ASSERT_MPI(MPI_Type_commit(&one_int));
    ASSERT_MPI(MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Get_accumulate(origin, INTS, MPI_INT, result, INTS, MPI_INT, peer, 0, INTS,
                                  one_int, MPI_SUM, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    ck_assert(result[INTS - 1] == 2 && exposed[INTS - 1] == 7);
    ASSERT_MPI(MPI_Win_free(&window));
    ASSERT_MPI(MPI_Type_free(&one_int));
}

static void swap(int *buffer, MPI_Datatype type)
{
    ASSERT_MPI(MPI_Sendrecv_replace(buffer, 1, type, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE));
}

START_TEST(a_struct_of_many_members_does_not_break_one_sided_calls)
{
    int *buffer = device_ramp(3 * MEMBERS, 0);
    MPI_Datatype members = many_members(_i);
    swap(buffer, members);
    assert_ramp(buffer, 3 * MEMBERS, 0);
    assert_get_accumulate_works();
    ASSERT_MPI(MPI_Type_free(&members));
}
END_TEST

/* The program's alone are too few for that. */
START_TEST(nor_do_the_packed_forms_of_many_datatypes)
{
    enum { TYPES = 200 };
    MPI_Datatype types[TYPES];
    int *buffer = device_ramp(2 * (TYPES + 2), 0);
    for (int i = 0; i < TYPES; i++) {
        ASSERT_MPI(MPI_Type_vector(i + 2, 1, 2, MPI_INT, &types[i]));
        ASSERT_MPI(MPI_Type_commit(&types[i]));
        swap(buffer, types[i]);
    }
    assert_get_accumulate_works();
    for (int i = 0; i < TYPES; i++) {
        ASSERT_MPI(MPI_Type_free(&types[i]));
    }
}
END_TEST
#endif

void add_storage_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "storage");
    tcase_add_test(tests, a_read_at_the_end_of_the_file_spares_the_rest_of_its_buffer);
    if (!library_is(MPICH_3)) { /* which aborts at such a conversion */
        tcase_add_test(tests, a_read_that_converts_fills_as_much_as_on_host_memory);
    }
#ifndef OPEN_MPI
    tcase_add_test(tests, such_a_read_does_not_undo_what_was_written_there_meanwhile);
    tcase_add_loop_test(tests, a_struct_of_many_members_does_not_break_one_sided_calls, 0, 2);
    tcase_add_test(tests, nor_do_the_packed_forms_of_many_datatypes);
#endif
}
