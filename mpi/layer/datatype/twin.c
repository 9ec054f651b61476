/* SPDX-License-Identifier: BSD-3-Clause */
/* Each builder here returns a new type, or MPI_DATATYPE_NULL on failure, and consumes the types
 * it is given. */
#include "twin.h"

#include "contents.h"

#include <limits.h>
#include <stdlib.h>

static MPI_Datatype gapless(MPI_Datatype type);

static void release(MPI_Datatype type)
{
    if (type != MPI_DATATYPE_NULL && !type_is_predefined(type)) {
        REAL(MPI_Type_free)(&type);
    }
}

static MPI_Datatype back_to_back(MPI_Datatype *members, int count)
{
    int *lengths = calloc(count + 1, sizeof *lengths);
    MPI_Aint *offsets = calloc(count + 1, sizeof *offsets);
    bool complete = lengths && offsets;
    for (int i = 0; complete && i < count; i++) {
        complete = members[i] != MPI_DATATYPE_NULL;
        lengths[i] = 1;
        offsets[i + 1] = offsets[i] + (complete ? type_size(members[i]) : 0);
    }

    MPI_Datatype padded = MPI_DATATYPE_NULL, type = MPI_DATATYPE_NULL;
    if (complete &&
        REAL(MPI_Type_create_struct)(count, lengths, offsets, members, &padded) == MPI_SUCCESS) {
        REAL(MPI_Type_create_resized)(padded, 0, offsets[count], &type);
    }
    release(padded);
    for (int i = 0; i < count; i++) {
        release(members[i]);
    }
    free(lengths);
    free(offsets);
    return type;
}

static MPI_Datatype copies(MPI_Datatype element, MPI_Count count)
{
    if (count == 1 || element == MPI_DATATYPE_NULL) {
        return element;
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    REAL(MPI_Type_contiguous)(count <= INT_MAX ? (int) count : INT_MAX, element, &type);
    if (count > INT_MAX) {
        MPI_Datatype parts[] = {copies(type, count / INT_MAX), copies(element, count % INT_MAX)};
        return back_to_back(parts, 2);
    }
    release(element);
    return type;
}

static MPI_Datatype from_struct(struct contents *contents)
{
    MPI_Count count = number_at(contents_counts(contents, 1), 0);
    struct numbers lengths = contents_counts(contents, count);
    MPI_Datatype *members = count < INT_MAX ? calloc(count + 1, sizeof(MPI_Datatype)) : NULL;
    if (!members) {
        return MPI_DATATYPE_NULL;
    }
    int used = 0;
    for (MPI_Count i = 0; i < count; i++) {
        if (number_at(lengths, i) > 0 && type_size(contents->types[i]) > 0) {
            members[used++] = copies(gapless(contents->types[i]), number_at(lengths, i));
        }
    }
    MPI_Datatype type = back_to_back(members, used);
    free(members);
    return type;
}

/* Leaves `type` alone. The result may be a predefined type. */
static MPI_Datatype gapless(MPI_Datatype type)
{
    MPI_Datatype value;
    MPI_Aint index_offset;
    if (type_is_padded_pair(type, &value, &index_offset)) {
        return back_to_back((MPI_Datatype[]){value, MPI_INT}, 2);
    }
    if (type_is_predefined(type)) {
        return type;
    }
    struct contents contents;
    if (!contents_open(type, &contents)) {
        return MPI_DATATYPE_NULL;
    }
    MPI_Datatype result;
    if (contents.combiner == MPI_COMBINER_STRUCT) {
        result = from_struct(&contents);
    } else {
        MPI_Datatype element = contents.types[0];
        result = copies(gapless(element), type_size(type) / type_size(element));
    }
    contents_close(&contents);
    return result;
}

MPI_Datatype twin_create(MPI_Datatype type)
{
    MPI_Datatype inner = gapless(type), twin = MPI_DATATYPE_NULL;
    if (inner != MPI_DATATYPE_NULL && REAL(MPI_Type_contiguous)(1, inner, &twin) == MPI_SUCCESS) {
        REAL(MPI_Type_commit)(&twin);
    }
    release(inner);
    return twin;
}
