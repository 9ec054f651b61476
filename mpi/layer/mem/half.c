/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/half.h"

#include <pthread.h>
#include <string.h>

/* A supplied type is an hvector of one MPI_UINT16_T, marked by its stride, which has no effect. An
 * attribute would not do: a library may return a bare copy of a type from the contents of another.
 */
static const MPI_Aint strides[HALF_KINDS] = {
    [HALF_FLOAT16] = 0x41460f16, [HALF_BFLOAT16] = 0x4146bf16};

/* The supplied types take the first name of their kind. */
static const char *const names[HALF_KINDS][4] = {
    [HALF_FLOAT16] = {"MPIX_C_FLOAT16", "MPIX_SHORT_FLOAT", "MPI_REAL2"},
    [HALF_BFLOAT16] = {"MPIX_BFLOAT16", "MPIX_C_BF16"},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(MPI_Datatype) supplied[HALF_KINDS];

/* By name, since the library at run time may have types that its header had not. But MPICH 4 gives
 * its type no name. */
enum half half_of_predefined(MPI_Datatype type)
{
    enum { MPICH_FLOAT16 = 0x4c000246 };
    if (LAYER_ABI != ABI_OPENMPI && (uintptr_t) type == MPICH_FLOAT16) {
        return HALF_FLOAT16;
    }
    char name[MPI_MAX_OBJECT_NAME] = "";
    if (type_size(type) == sizeof(uint16_t)) {
        REAL(MPI_Type_get_name)(type, name, &(int){0});
    }
    for (enum half half = HALF_FLOAT16; half < HALF_KINDS; half++) {
        for (const char *const *known = names[half]; *known; known++) {
            if (strcmp(name, *known) == 0) {
                return half;
            }
        }
    }
    return HALF_NONE;
}

enum half half_of_derived(const struct contents *contents)
{
    bool is_alike = contents->combiner == MPI_COMBINER_HVECTOR && !contents->large &&
                    contents->types[0] == MPI_UINT16_T && contents->ints[0] == 1 &&
                    contents->ints[1] == 1;
    for (enum half half = HALF_FLOAT16; is_alike && half < HALF_KINDS; half++) {
        if (contents->addresses[0] == strides[half]) {
            return half;
        }
    }
    return HALF_NONE;
}

MPI_Datatype half_datatype(enum half half)
{
    if (!supplied[half]) {
        MPI_Datatype made;
        pthread_mutex_lock(&lock);
        if (!supplied[half] && REAL(MPI_Type_create_hvector)(1, 1, strides[half], MPI_UINT16_T,
                                                             &made) == MPI_SUCCESS) {
            REAL(MPI_Type_commit)(&made);
            REAL(MPI_Type_set_name)(made, names[half][0]);
            supplied[half] = made;
        }
        pthread_mutex_unlock(&lock);
    }
    return supplied[half] ? supplied[half] : MPI_DATATYPE_NULL;
}

bool half_is_supplied(MPI_Datatype type)
{
    return type && (type == supplied[HALF_FLOAT16] || type == supplied[HALF_BFLOAT16]);
}

void halves_free(void)
{
    for (enum half half = HALF_FLOAT16; half < HALF_KINDS; half++) {
        MPI_Datatype type = atomic_exchange(&supplied[half], (MPI_Datatype) 0);
        if (type) {
            REAL(MPI_Type_free)(&type);
        }
    }
}
