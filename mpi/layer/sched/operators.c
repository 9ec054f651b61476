/* SPDX-License-Identifier: BSD-3-Clause */
#include "sched/operators.h"

#include "core/engine.h"
#include "pmpi/quirks.h"

#include <limits.h>
#include <string.h>

enum { OPERATORS = AGATE_OP_MAXLOC + 1, MAX_TYPES = 64, MOST_WIDTHS = 4 };

enum {
    SUMS = 1 << AGATE_OP_SUM | 1 << AGATE_OP_PROD,
    ORDER = 1 << AGATE_OP_MIN | 1 << AGATE_OP_MAX,
    LOGIC = 1 << AGATE_OP_LAND | 1 << AGATE_OP_LOR | 1 << AGATE_OP_LXOR,
    BITS = 1 << AGATE_OP_BAND | 1 << AGATE_OP_BOR | 1 << AGATE_OP_BXOR,
    LOCATION = 1 << AGATE_OP_MINLOC | 1 << AGATE_OP_MAXLOC,
    INTEGRAL = SUMS | ORDER | LOGIC | BITS,
};

enum family {
    NO_FAMILY,
    SIGNED,
    UNSIGNED,
    OTHER_INTEGER, /* Fortran's, and MPI's own such as MPI_AINT */
    SIGNED_TEXT,
    UNSIGNED_TEXT,
    RAW,
    BOOLEAN,
    REAL_NUMBER,
    COMPLEX_NUMBER,
    LONG_REAL, /* apart from Fortran's types of that size, which have another format */
    LONG_COMPLEX,
    FLOAT16,
    BFLOAT16,
    INTEGER_AND_INDEX,
    REAL_AND_INDEX,
    LONG_REAL_AND_INDEX,
    TWO_REALS,
};

/* clang-format off */
#define SIGNED_WIDTHS {{1, AGATE_INT8}, {2, AGATE_INT16}, {4, AGATE_INT32}, {8, AGATE_INT64}}
#define UNSIGNED_WIDTHS {{1, AGATE_UINT8}, {2, AGATE_UINT16}, {4, AGATE_UINT32}, {8, AGATE_UINT64}}

static const struct {
    unsigned standard, extensions; /* the operators; the second if the library takes them */
    struct {
        MPI_Count size;
        agate_type_t type;
    } widths[MOST_WIDTHS];
} families[] = {
    [SIGNED] = {INTEGRAL, 0, SIGNED_WIDTHS},
    [UNSIGNED] = {INTEGRAL, 0, UNSIGNED_WIDTHS},
    [OTHER_INTEGER] = {SUMS | ORDER | BITS, LOGIC, SIGNED_WIDTHS},
    [SIGNED_TEXT] = {0, INTEGRAL, SIGNED_WIDTHS},
    [UNSIGNED_TEXT] = {0, INTEGRAL, UNSIGNED_WIDTHS},
    [RAW] = {BITS, INTEGRAL, UNSIGNED_WIDTHS},
    [BOOLEAN] = {LOGIC, 0, UNSIGNED_WIDTHS},
    [REAL_NUMBER] = {SUMS | ORDER, 0, {{4, AGATE_FLOAT}, {8, AGATE_DOUBLE}}},
    [COMPLEX_NUMBER] = {SUMS, 0, {{8, AGATE_COMPLEX_FLOAT}, {16, AGATE_COMPLEX_DOUBLE}}},
    [LONG_REAL] = {SUMS | ORDER, 0, {{sizeof(long double), AGATE_LONG_DOUBLE}}},
    [LONG_COMPLEX] = {SUMS, 0, {{2 * sizeof(long double), AGATE_COMPLEX_LONG_DOUBLE}}},
    [FLOAT16] = {SUMS | ORDER, 0, {{2, AGATE_HALF}}},
    [BFLOAT16] = {SUMS | ORDER, 0, {{2, AGATE_BFLOAT16}}},
    [INTEGER_AND_INDEX] = {LOCATION, 0,
                           {{6, AGATE_INT16_INT32}, {8, AGATE_INT32_INT32}, {12, AGATE_INT64_INT32}}},
    [REAL_AND_INDEX] = {LOCATION, 0, {{8, AGATE_FLOAT_INT32}, {12, AGATE_DOUBLE_INT32}}},
    [LONG_REAL_AND_INDEX] = {LOCATION, 0, {{sizeof(long double) + 4, AGATE_LONG_DOUBLE_INT32}}},
    [TWO_REALS] = {LOCATION, 0, {{8, AGATE_FLOAT_FLOAT}, {16, AGATE_DOUBLE_DOUBLE}}},
};
/* clang-format on */

static MPI_Op operators[OPERATORS];

static struct known_type {
    MPI_Datatype handle;
    enum family family;
} types[MAX_TYPES];

static atomic_bool is_listed;

/* Open MPI's handles are not constants. */
static void list_handles(void)
{
    const MPI_Op all_operators[OPERATORS] = {
        [AGATE_OP_SUM] = MPI_SUM,   [AGATE_OP_PROD] = MPI_PROD,     [AGATE_OP_MIN] = MPI_MIN,
        [AGATE_OP_MAX] = MPI_MAX,   [AGATE_OP_LAND] = MPI_LAND,     [AGATE_OP_LOR] = MPI_LOR,
        [AGATE_OP_LXOR] = MPI_LXOR, [AGATE_OP_BAND] = MPI_BAND,     [AGATE_OP_BOR] = MPI_BOR,
        [AGATE_OP_BXOR] = MPI_BXOR, [AGATE_OP_MINLOC] = MPI_MINLOC, [AGATE_OP_MAXLOC] = MPI_MAXLOC};
    /* The commonest come first. */
    const struct known_type all_types[MAX_TYPES] = {
        {MPI_DOUBLE, REAL_NUMBER},
        {MPI_FLOAT, REAL_NUMBER},
        {MPI_INT, SIGNED},
        {MPI_DOUBLE_PRECISION, REAL_NUMBER},
        {MPI_REAL, REAL_NUMBER},
        {MPI_INTEGER, OTHER_INTEGER},
        {MPI_LONG, SIGNED},
        {MPI_LONG_LONG, SIGNED},
        {MPI_SHORT, SIGNED},
        {MPI_SIGNED_CHAR, SIGNED},
        {MPI_INT64_T, SIGNED},
        {MPI_INT32_T, SIGNED},
        {MPI_INT16_T, SIGNED},
        {MPI_INT8_T, SIGNED},
        {MPI_UNSIGNED, UNSIGNED},
        {MPI_UNSIGNED_LONG, UNSIGNED},
        {MPI_UNSIGNED_LONG_LONG, UNSIGNED},
        {MPI_UNSIGNED_SHORT, UNSIGNED},
        {MPI_UNSIGNED_CHAR, UNSIGNED},
        {MPI_UINT64_T, UNSIGNED},
        {MPI_UINT32_T, UNSIGNED},
        {MPI_UINT16_T, UNSIGNED},
        {MPI_UINT8_T, UNSIGNED},
        {MPI_C_DOUBLE_COMPLEX, COMPLEX_NUMBER},
        {MPI_C_FLOAT_COMPLEX, COMPLEX_NUMBER},
        {MPI_CXX_DOUBLE_COMPLEX, COMPLEX_NUMBER},
        {MPI_CXX_FLOAT_COMPLEX, COMPLEX_NUMBER},
        {MPI_DOUBLE_COMPLEX, COMPLEX_NUMBER},
        {MPI_COMPLEX, COMPLEX_NUMBER},
        {MPI_C_BOOL, BOOLEAN},
        {MPI_CXX_BOOL, BOOLEAN},
        {MPI_LOGICAL, BOOLEAN},
        {MPI_BYTE, RAW},
        {MPI_CHAR, CHAR_MIN < 0 ? SIGNED_TEXT : UNSIGNED_TEXT},
        {MPI_CHARACTER, CHAR_MIN < 0 ? SIGNED_TEXT : UNSIGNED_TEXT},
        {MPI_AINT, OTHER_INTEGER},
        {MPI_OFFSET, OTHER_INTEGER},
        {MPI_COUNT, OTHER_INTEGER},
        {MPI_DOUBLE_INT, REAL_AND_INDEX},
        {MPI_FLOAT_INT, REAL_AND_INDEX},
        {MPI_2INT, INTEGER_AND_INDEX},
        {MPI_LONG_INT, INTEGER_AND_INDEX},
        {MPI_SHORT_INT, INTEGER_AND_INDEX},
        {MPI_2INTEGER, INTEGER_AND_INDEX},
        {MPI_2REAL, TWO_REALS},
        {MPI_2DOUBLE_PRECISION, TWO_REALS},
        {MPI_LONG_DOUBLE, LONG_REAL},
        {MPI_C_LONG_DOUBLE_COMPLEX, LONG_COMPLEX},
        {MPI_CXX_LONG_DOUBLE_COMPLEX, LONG_COMPLEX},
        {MPI_LONG_DOUBLE_INT, LONG_REAL_AND_INDEX},
#if defined(MPI_REAL8) && defined(MPI_REAL4) && defined(MPI_INTEGER8) && defined(MPI_INTEGER4)
        {MPI_REAL8, REAL_NUMBER},
        {MPI_REAL4, REAL_NUMBER},
        {MPI_INTEGER8, OTHER_INTEGER},
        {MPI_INTEGER4, OTHER_INTEGER},
#endif
#if defined(MPI_COMPLEX16) && defined(MPI_COMPLEX8) && defined(MPI_INTEGER2) &&                    \
    defined(MPI_INTEGER1)
        {MPI_COMPLEX16, COMPLEX_NUMBER},
        {MPI_COMPLEX8, COMPLEX_NUMBER},
        {MPI_INTEGER2, OTHER_INTEGER},
        {MPI_INTEGER1, OTHER_INTEGER},
#endif
    };
    engine_lock();
    if (!is_listed) {
        memcpy(operators, all_operators, sizeof operators);
        memcpy(types, all_types, sizeof types);
        is_listed = true;
    }
    engine_unlock();
}

/* OPERATORS for a user's. */
static int number_of(MPI_Op op)
{
    if (!is_listed) {
        list_handles();
    }
    int number = 0;
    while (number < OPERATORS && operators[number] != op) {
        number++;
    }
    return number;
}

static enum family family_of(const struct basic_type *basic)
{
    if (basic->half != HALF_NONE) {
        return basic->half == HALF_FLOAT16 ? FLOAT16 : BFLOAT16;
    }
    const struct known_type *known = types;
    while (known->handle && known->handle != basic->handle) {
        known++;
    }
    if (known->handle) {
        return known->family;
    }
    int combiner = type_combiner(basic->handle);
    return combiner == MPI_COMBINER_F90_INTEGER   ? OTHER_INTEGER
           : combiner == MPI_COMBINER_F90_REAL    ? REAL_NUMBER
           : combiner == MPI_COMBINER_F90_COMPLEX ? COMPLEX_NUMBER
                                                  : NO_FAMILY;
}

/* Libraries check the pair even in a call with no elements. */
static int ask_library(MPI_Datatype type, MPI_Op op)
{
    char operand = 0, result;
    pthread_mutex_lock(&engine_probe_lock);
    int error = REAL(MPI_Allreduce)(&operand, &result, 0, type, op, engine_self_comm());
    pthread_mutex_unlock(&engine_probe_lock);
    return error;
}

/* Every rank must come to the same answer, and one with no devices has no communicator to ask on.
 */
bool library_reduces(const struct datatype *type)
{
    return !basic_type_is_supplied(&type->basic) && !quirk_reduces_only_standard_types() &&
           (LAYER_ABI != ABI_OPENMPI || type->handle == type->basic.handle);
}

static bool library_takes(struct datatype *type, int number)
{
    unsigned bit = 1U << number;
    if (!(type->asked_operators & bit) && engine_self_comm() != MPI_COMM_SELF) {
        type->taken_operators |=
            ask_library(type->handle, operators[number]) == MPI_SUCCESS ? bit : 0;
        type->asked_operators |= bit;
    }
    return type->taken_operators & bit;
}

static bool is_defined(enum family family, MPI_Datatype basic, int number)
{
    if (!(families[family].extensions >> number & 1) || families[family].standard >> number & 1) {
        return families[family].standard >> number & 1;
    }
    struct datatype *type = datatype_of(basic);
    return type && library_takes(type, number);
}

bool arithmetic_of(const struct datatype *type, MPI_Op op, struct arithmetic *arithmetic)
{
    const struct basic_type *basic = &type->basic;
    int number = number_of(op);
    enum family family = number < OPERATORS && basic->size > 0 ? family_of(basic) : NO_FAMILY;
    for (int i = 0; family != NO_FAMILY && i < MOST_WIDTHS; i++) {
        if (families[family].widths[i].size == basic->size) {
            *arithmetic = (struct arithmetic){families[family].widths[i].type, number, basic->size};
            return is_defined(family, basic->handle, number);
        }
    }
    return false;
}
