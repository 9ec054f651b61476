/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/operators.h"

#include "core/engine.h"

#include <string.h>

enum { OPERATORS = AGATE_OP_BXOR + 1, MAX_TYPES = 48 };

enum {
    SUMS = 1 << AGATE_OP_SUM | 1 << AGATE_OP_PROD,
    ORDER = 1 << AGATE_OP_MIN | 1 << AGATE_OP_MAX,
    LOGIC = 1 << AGATE_OP_LAND | 1 << AGATE_OP_LOR | 1 << AGATE_OP_LXOR,
    BITS = 1 << AGATE_OP_BAND | 1 << AGATE_OP_BOR | 1 << AGATE_OP_BXOR,
};

enum family { SIGNED, UNSIGNED, FORTRAN_INTEGER, REAL_NUMBER, COMPLEX_NUMBER, BOOLEAN, RAW };

static const struct {
    unsigned operators;
    size_t smallest, largest;
    agate_type_t types[4]; /* of the smallest size, of twice that, and so on */
} families[] = {
    [SIGNED] = {SUMS | ORDER | LOGIC | BITS,
                1,
                8,
                {AGATE_INT8, AGATE_INT16, AGATE_INT32, AGATE_INT64}},
    [UNSIGNED] = {SUMS | ORDER | LOGIC | BITS,
                  1,
                  8,
                  {AGATE_UINT8, AGATE_UINT16, AGATE_UINT32, AGATE_UINT64}},
    [FORTRAN_INTEGER] = {SUMS | ORDER | BITS, 4, 8, {AGATE_INT32, AGATE_INT64}},
    [REAL_NUMBER] = {SUMS | ORDER, 4, 8, {AGATE_FLOAT, AGATE_DOUBLE}},
    [COMPLEX_NUMBER] = {SUMS, 8, 16, {AGATE_COMPLEX_FLOAT, AGATE_COMPLEX_DOUBLE}},
    [BOOLEAN] = {LOGIC, 1, 1, {AGATE_UINT8}},
    [RAW] = {BITS, 1, 1, {AGATE_UINT8}},
};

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
        [AGATE_OP_SUM] = MPI_SUM,   [AGATE_OP_PROD] = MPI_PROD, [AGATE_OP_MIN] = MPI_MIN,
        [AGATE_OP_MAX] = MPI_MAX,   [AGATE_OP_LAND] = MPI_LAND, [AGATE_OP_LOR] = MPI_LOR,
        [AGATE_OP_LXOR] = MPI_LXOR, [AGATE_OP_BAND] = MPI_BAND, [AGATE_OP_BOR] = MPI_BOR,
        [AGATE_OP_BXOR] = MPI_BXOR};
    /* The commonest come first. */
    const struct known_type all_types[MAX_TYPES] = {
        {MPI_DOUBLE, REAL_NUMBER},
        {MPI_FLOAT, REAL_NUMBER},
        {MPI_INT, SIGNED},
        {MPI_DOUBLE_PRECISION, REAL_NUMBER},
        {MPI_REAL, REAL_NUMBER},
        {MPI_INTEGER, FORTRAN_INTEGER},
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
        {MPI_BYTE, RAW},
#if defined(MPI_REAL8) && defined(MPI_REAL4) && defined(MPI_INTEGER8) && defined(MPI_INTEGER4)
        {MPI_REAL8, REAL_NUMBER},
        {MPI_REAL4, REAL_NUMBER},
        {MPI_INTEGER8, FORTRAN_INTEGER},
        {MPI_INTEGER4, FORTRAN_INTEGER},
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

bool arithmetic_of(struct call *call, MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic)
{
    if (!is_listed) {
        list_handles();
    }
    const struct known_type *known = types;
    while (known->handle && known->handle != type) {
        known++;
    }
    int number = 0;
    while (number < OPERATORS && operators[number] != op) {
        number++;
    }
    if (!known->handle || type == MPI_DATATYPE_NULL ||
        !(families[known->family].operators >> number & 1)) {
        return false;
    }
    const struct datatype *described = datatype_of(type);
    if (!described) {
        return call_out_of_memory(call);
    }
    size_t size = families[known->family].smallest;
    for (int i = 0; size <= families[known->family].largest; i++, size *= 2) {
        if (size == (size_t) described->size) {
            *arithmetic = (struct arithmetic){families[known->family].types[i], number, size};
            return true;
        }
    }
    return false;
}
