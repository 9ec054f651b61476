/* SPDX-License-Identifier: BSD-3-Clause */
/* The datatypes and operators of reductions, on any number of ranks. */
#include "trial.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int allreduce_in_place(enum mode mode, void *data, int count, MPI_Datatype type, MPI_Op op)
{
    return IN_MODE(mode, Allreduce, Iallreduce, MPI_IN_PLACE, data, count, type, op, WORLD);
}

/* Real numbers get small whole values, and other types bytes that tell signed from unsigned. */
static void fill_operand(unsigned char *bytes, size_t size, MPI_Datatype type)
{
    static const unsigned char samples[] = {0, 1, 0xfe, 0, 3, 0xff, 2};
    bool is_float = type == MPI_FLOAT || type == MPI_C_FLOAT_COMPLEX;
    bool is_double = type == MPI_DOUBLE || type == MPI_C_DOUBLE_COMPLEX;
    for (size_t i = 0; i < size; i++) {
        int small = (int) (i / 4 + rank) % 5 + 1;
        if (is_float && i % sizeof(float) == 0) {
            memcpy(bytes + i, &(float){(float) small}, sizeof(float));
        } else if (is_double && i % sizeof(double) == 0) {
            memcpy(bytes + i, &(double){-small}, sizeof(double));
        } else if (!is_float && !is_double) {
            bytes[i] = type == MPI_C_BOOL ? (i >> rank) % 2 : samples[(i / 8 * (rank + 1)) % 7];
        }
    }
}

/* One element at a time, since some libraries' vector code saturates. Some also compare unsigned
 * numbers as signed, so the order of those has a test of its own. */
START_TEST(predefined_operators_give_what_the_library_gives)
{
    enum { SIZE = 64, FIRST_SIGNED = 6 };
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR,
                                  MPI_UINT16_T,
                                  MPI_UNSIGNED,
                                  MPI_UNSIGNED_LONG,
                                  MPI_UINT64_T,
                                  MPI_BYTE,
                                  MPI_SIGNED_CHAR,
                                  MPI_CHAR,
                                  MPI_SHORT,
                                  MPI_INT,
                                  MPI_LONG,
                                  MPI_INT64_T,
                                  MPI_AINT,
                                  MPI_FLOAT,
                                  MPI_DOUBLE,
                                  MPI_C_BOOL,
                                  MPI_C_FLOAT_COMPLEX,
                                  MPI_C_DOUBLE_COMPLEX,
                                  MPI_2INT};
    const MPI_Op ops[] = {MPI_MIN,  MPI_MAX,  MPI_SUM, MPI_PROD, MPI_LAND,   MPI_LOR,
                          MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
    void *on_device = device_ramp(SIZE, 0);
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        for (size_t o = t < FIRST_SIGNED ? 2 : 0; o < sizeof ops / sizeof *ops; o++) {
            unsigned char expected[SIZE], found[SIZE];
            int size, error = MPI_SUCCESS;
            if ((types[t] == MPI_FLOAT || types[t] == MPI_DOUBLE) && o >= 4 && o <= 6) {
                continue; /* not defined, but a library accepts it and then goes wrong */
            }
            MPI_Type_size(types[t], &size);
            fill_operand(expected, SIZE, types[t]);
            ASSERT_AGATE(agate_copy(on_device, expected, SIZE));
            for (int at = 0; at < SIZE; at += size) {
                error = MPI_Allreduce(MPI_IN_PLACE, expected + at, 1, types[t], ops[o], WORLD);
            }
            ck_assert_int_eq(class_of(allreduce_in_place(BLOCKING_MODE, on_device, SIZE / size,
                                                         types[t], ops[o])),
                             class_of(error));
            ASSERT_AGATE(agate_copy(found, on_device, SIZE));
            ck_assert_msg(memcmp(found, expected, SIZE) == 0, "type %zu, operator %zu", t, o);
        }
    }
}
END_TEST

/* Only on the device: staged, it is the library's answer, and MPICH 4.0's is wrong. */
START_TEST(unsigned_numbers_are_ordered_as_unsigned)
{
    int *on_device = device_ramp(1, rank == 0 ? -1 : rank);
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, on_device, 1, MPI_UNSIGNED, MPI_MAX, WORLD));
    ck_assert_int_eq(int_at(on_device), -1);
}
END_TEST

/* Open MPI 4.1's vector code saturates instead. */
START_TEST(a_sum_of_chars_wraps_around_in_every_mode)
{
    enum { SIZE = 4096 };
    char *on_device = (char *) device_ramp(SIZE / sizeof(int), 0), found[SIZE];
    ASSERT_AGATE(agate_fill(on_device, 100, SIZE));
    ASSERT_MPI(allreduce_in_place(_i, on_device, SIZE, MPI_CHAR, MPI_SUM));
    ASSERT_AGATE(agate_copy(found, on_device, SIZE));
    for (int i = 0; i < SIZE; i++) {
        ck_assert_int_eq(found[i], (char) (100 * world_size()));
    }
}
END_TEST

/* Element i has its greatest value on the ranks from i on, so the first of them must win. */
#define LOCATION_TEST(name, Value, type)                                                           \
    START_TEST(name)                                                                               \
    {                                                                                              \
        enum { COUNT = 3001 };                                                                     \
        static struct {                                                                            \
            Value value;                                                                           \
            int index;                                                                             \
        } pairs[COUNT];                                                                            \
        for (int i = 0; i < COUNT; i++) {                                                          \
            pairs[i].value = rank >= i % world_size() ? 7 : -7;                                    \
            pairs[i].index = 10 + rank;                                                            \
        }                                                                                          \
        void *on_device = device_ramp(sizeof pairs, 0);                                            \
        ASSERT_AGATE(agate_copy(on_device, pairs, sizeof pairs));                                  \
        ASSERT_MPI(allreduce_in_place(_i, on_device, COUNT, type, MPI_MAXLOC));                    \
        ASSERT_AGATE(agate_copy(pairs, on_device, sizeof pairs));                                  \
        int right = 0;                                                                             \
        for (int i = 0; i < COUNT; i++) {                                                          \
            right += pairs[i].value == 7 && pairs[i].index == 10 + i % world_size();               \
        }                                                                                          \
        ck_assert_int_eq(right, COUNT);                                                            \
    }                                                                                              \
    END_TEST

LOCATION_TEST(maxloc_takes_shorts, short, MPI_SHORT_INT)
LOCATION_TEST(maxloc_takes_longs, long, MPI_LONG_INT)
LOCATION_TEST(maxloc_takes_floats, float, MPI_FLOAT_INT)
LOCATION_TEST(maxloc_takes_doubles, double, MPI_DOUBLE_INT)
LOCATION_TEST(maxloc_takes_long_doubles, long double, MPI_LONG_DOUBLE_INT)

enum place { ALL_ON_DEVICE, ALL_ON_HOST, ONE_ON_HOST, PLACES };

/* A copy of `size` bytes in that place. */
static void *placed(enum place place, void *on_host, size_t size)
{
    if (place == ALL_ON_HOST || (place == ONE_ON_HOST && rank == 0)) {
        return on_host;
    }
    void *memory = device_ramp(size / sizeof(int) + 1, 0);
    ASSERT_AGATE(agate_copy(memory, on_host, size));
    return memory;
}

static void fetch(void *on_host, const void *memory, size_t size)
{
    ASSERT_AGATE(on_host == memory ? AGATE_SUCCESS : agate_copy(on_host, memory, size));
}

/* The first two of every three elements. */
static MPI_Datatype two_of_three(MPI_Datatype element)
{
    MPI_Datatype two, type;
    MPI_Aint lower, extent;
    ASSERT_MPI(MPI_Type_get_extent(element, &lower, &extent));
    ASSERT_MPI(MPI_Type_contiguous(2, element, &two));
    ASSERT_MPI(MPI_Type_create_resized(two, 0, 3 * extent, &type));
    ASSERT_MPI(MPI_Type_commit(&type));
    ASSERT_MPI(MPI_Type_free(&two));
    return type;
}

/* Few libraries would take it themselves. */
START_TEST(a_derived_type_of_one_basic_type_is_reduced)
{
    enum { COUNT = 700, MOST_RANKS = 8 };
    static int values[MOST_RANKS * COUNT * 3];
    int counts[MOST_RANKS], size = world_size();
    for (int i = 0; i < size * COUNT * 3; i++) {
        values[i] = i + rank;
        counts[i % size] = COUNT;
    }
    MPI_Datatype type = two_of_three(MPI_INT);
    int *data = placed(_i / MODES, values, sizeof values);
    ASSERT_MPI(IN_MODE(_i % MODES, Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, data, counts,
                       type, MPI_MAX, WORLD));
    fetch(values, data, sizeof values);
    for (int i = 0; i < COUNT * 3; i++) {
        ck_assert_int_eq(values[i], i % 3 == 2 ? i + rank : rank * COUNT * 3 + i + size - 1);
    }
    ASSERT_MPI(MPI_Type_free(&type));
}
END_TEST

START_TEST(a_local_reduction_takes_derived_types_and_any_memory)
{
    enum { COUNT = 900 };
    int in[COUNT], inout[COUNT];
    for (int i = 0; i < COUNT; i++) {
        in[i] = 1000 * i;
        inout[i] = i;
    }
    bool is_strided = _i / 4;
    MPI_Datatype type = two_of_three(MPI_INT);
    int *result = placed(_i % 2, inout, sizeof inout);
    ASSERT_MPI(MPI_Reduce_local(placed(_i / 2 % 2, in, sizeof in), result,
                                is_strided ? COUNT / 3 : COUNT, is_strided ? type : MPI_INT,
                                MPI_SUM));
    fetch(inout, result, sizeof inout);
    for (int i = 0; i < COUNT; i++) {
        ck_assert_int_eq(inout[i], is_strided && i % 3 == 2 ? i : 1001 * i);
    }
    ASSERT_MPI(MPI_Type_free(&type));
}
END_TEST

START_TEST(a_rank_may_reduce_by_itself)
{
    int *data = device_ramp(2, 5);
    ASSERT_MPI(
        IN_MODE(_i, Allreduce, Iallreduce, data, data + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF));
    ck_assert_int_eq(int_at(data + 1), 5);
}
END_TEST

/* `big` is the least number beside which a 1 is rounded away, and its successor is 2 more. */
struct half_type {
    MPI_Datatype type;
    uint16_t one, big;
};

enum { HALF_TYPES = 4 };

static MPI_Datatype supplied(const char *function)
{
    MPI_Datatype (*get)(void);
    *(void **) &get = dlsym(RTLD_DEFAULT, function);
    ck_assert(get);
    return get();
}

/* The layer's own two, and then the library's where it has them. */
static struct half_type half_type(int index)
{
    struct half_type half = index % 2
                                ? (struct half_type){supplied("MPIX_Type_bfloat16"), 0x3f80, 0x4380}
                                : (struct half_type){supplied("MPIX_Type_float16"), 0x3c00, 0x6800};
#ifdef MPIX_C_FLOAT16
    half.type = index == 2 && MPIX_C_FLOAT16 != MPI_DATATYPE_NULL ? MPIX_C_FLOAT16 : half.type;
#endif
#ifdef MPIX_BFLOAT16
    half.type = index == 3 ? MPIX_BFLOAT16 : half.type;
#endif
    return half;
}

/* Of `big` and then ones, rounded to even once. Rounding at each step would leave it `big`. */
static uint16_t half_sum(struct half_type half, int ranks)
{
    int ones = ranks - 1;
    return (uint16_t) (half.big + ones / 2 + (ones % 4 == 3));
}

START_TEST(halves_are_accumulated_as_floats_and_rounded_once)
{
    enum { COUNT = 999 };
    struct half_type half = half_type(_i % HALF_TYPES);
    enum mode mode = _i / HALF_TYPES % MODES;
    MPI_Datatype strided = two_of_three(half.type);
    int size; /* which MPICH 4.0 takes to be 0 for a type that is made of its own */
    ASSERT_MPI(MPI_Type_size(strided, &size));
    ck_assert(size > 0 || _i % HALF_TYPES == 2);
    for (int is_scan = 0; is_scan <= (size > 0); is_scan++) {
        uint16_t values[COUNT], own = rank == 0 ? half.big : half.one;
        for (int i = 0; i < COUNT; i++) {
            values[i] = own;
        }
        void *data = placed(_i / HALF_TYPES / MODES, values, sizeof values);
        ASSERT_MPI(is_scan ? IN_MODE(mode, Scan, Iscan, MPI_IN_PLACE, data, COUNT / 3, strided,
                                     MPI_SUM, WORLD)
                           : allreduce_in_place(mode, data, COUNT, half.type, MPI_SUM));
        fetch(values, data, sizeof values);
        for (int i = 0; i < COUNT; i++) {
            ck_assert_uint_eq(values[i], !is_scan    ? half_sum(half, world_size())
                                         : i % 3 < 2 ? half_sum(half, rank + 1)
                                                     : own);
        }
    }
    ASSERT_MPI(MPI_Type_free(&strided));
}
END_TEST

/* As integers, -1 would be the greater. */
START_TEST(halves_are_ordered_as_numbers_and_travel_as_they_are)
{
    struct half_type half = half_type(_i % HALF_TYPES);
    uint16_t values[] = {half.one | 0x8000, half.one}, received = 0;
    uint16_t *data = placed(_i / HALF_TYPES, values, sizeof values);
    ASSERT_MPI(MPI_Reduce_local(data + 1, data, 1, half.type, MPI_MAX));
    ASSERT_MPI(MPI_Sendrecv(data, 1, half.type, (rank + 1) % world_size(), 0, &received, 1,
                            half.type, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE));
    ck_assert_uint_eq(received, half.one);
}
END_TEST

/* On host memory, MPICH 4.0 itself would crash in this. */
START_TEST(a_reduction_in_place_may_have_any_root)
{
    enum { COUNT = 3000 };
    struct half_type half = half_type(1);
    static uint16_t values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = rank == 0 ? half.big : half.one;
    }
    void *data = placed(_i, values, sizeof values);
    ASSERT_MPI(MPI_Reduce(rank == 1 ? MPI_IN_PLACE : data, rank == 1 ? data : NULL, COUNT,
                          half.type, MPI_MAX, 1, WORLD));
    fetch(values, data, sizeof values);
    ck_assert_uint_eq(values[COUNT - 1], rank <= 1 ? half.big : half.one);
}
END_TEST

START_TEST(freeing_a_supplied_type_does_no_harm)
{
    struct half_type half = half_type(0);
    ASSERT_MPI(MPI_Type_free(&half.type));
    ASSERT_MPI(allreduce_in_place(BLOCKING_MODE, &half.one, 1, half_type(0).type, MPI_MAX));
    ck_assert_uint_eq(half.one, half_type(0).one);
}
END_TEST

#ifdef OPEN_MPI /* MPICH refuses it on any type */
START_TEST(the_first_rank_of_an_exclusive_scan_needs_no_output)
{
    struct half_type half = half_type(0);
    uint16_t result = 0;
    ASSERT_MPI(MPI_Exscan(&half.one, rank == 0 ? NULL : &result, 1, half.type, MPI_MAX, WORLD));
    ck_assert_uint_eq(result, rank == 0 ? 0 : half.one);
}
END_TEST
#endif

START_TEST(supplied_halves_are_not_accumulated_as_integers)
{
    MPI_Datatype type = half_type(0).type;
    MPI_Win window;
    uint16_t *memory, one = half_type(0).one;
    ASSERT_MPI(MPI_Win_allocate(sizeof one, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &window));
    ASSERT_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    ASSERT_MPI(MPI_Win_fence(0, window));
    assert_error(MPI_Accumulate(&one, 1, type, 0, 0, 1, type, MPI_SUM, window), MPI_ERR_OP,
                 "16-bit floats");
    ASSERT_MPI(MPI_Accumulate(&one, 1, type, 0, 0, 1, type, MPI_REPLACE, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    ck_assert_uint_eq(*memory, one);
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST

void add_operator_cases(Suite *suite)
{
    tcase_add_test(scripted_case(suite, "coll-operators"),
                   predefined_operators_give_what_the_library_gives);

    TCase *tests = scripted_case(suite, "coll-on-device");
    tcase_add_test(tests, unsigned_numbers_are_ordered_as_unsigned);
    tcase_add_loop_test(tests, a_sum_of_chars_wraps_around_in_every_mode, 0, MODES);
    tcase_add_loop_test(tests, maxloc_takes_shorts, 0, MODES);
    tcase_add_loop_test(tests, maxloc_takes_longs, 0, MODES);
    tcase_add_loop_test(tests, maxloc_takes_floats, 0, MODES);
    tcase_add_loop_test(tests, maxloc_takes_doubles, 0, MODES);
    tcase_add_loop_test(tests, maxloc_takes_long_doubles, 0, MODES);
    tcase_add_loop_test(tests, a_derived_type_of_one_basic_type_is_reduced, 0, MODES);
    tcase_add_loop_test(tests, a_local_reduction_takes_derived_types_and_any_memory, 0, 8);
    tcase_add_loop_test(tests, a_rank_may_reduce_by_itself, 0, MODES);
    tcase_add_loop_test(tests, halves_are_accumulated_as_floats_and_rounded_once, 0,
                        HALF_TYPES * MODES);

    tests = case_create(suite, "coll-converted");
    tcase_add_loop_test(tests, a_derived_type_of_one_basic_type_is_reduced, 0, MODES * PLACES);
    tcase_add_loop_test(tests, halves_are_accumulated_as_floats_and_rounded_once, 0,
                        HALF_TYPES * MODES * PLACES);
    tcase_add_loop_test(tests, halves_are_ordered_as_numbers_and_travel_as_they_are, 0,
                        HALF_TYPES * 2);
    tcase_add_loop_test(tests, a_reduction_in_place_may_have_any_root, 0, PLACES);
    tcase_add_test(tests, freeing_a_supplied_type_does_no_harm);
#ifdef OPEN_MPI
    tcase_add_test(tests, the_first_rank_of_an_exclusive_scan_needs_no_output);
#endif
    tcase_add_test(scripted_case(suite, "coll-accumulate"),
                   supplied_halves_are_not_accumulated_as_integers);
}
