/* SPDX-License-Identifier: BSD-3-Clause */
/* A type's signature is read as runs of one element each, and a struct of those is its packed
 * datatype. That takes few datatypes, however many members the type has. They are scarce: MPICH 4.0
 * misreads the handles that it gives out once a few hundred have been alive together. */
#include "mem/packed_type.h"

#include "mem/contents.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct signature {
    MPI_Datatype *elements;
    int *lengths;
    int count, room;
};

/* A signature of several runs that repeats, as the element of another. */
struct part {
    struct part *next;
    struct signature signature;
    MPI_Datatype type;
};

static bool add_type(struct signature *signature, MPI_Datatype type, MPI_Count times,
                     struct part **parts);

static void signature_release(struct signature *signature)
{
    free(signature->elements);
    free(signature->lengths);
}

static bool signatures_match(const struct signature *a, const struct signature *b)
{
    return a->count == b->count &&
           memcmp(a->elements, b->elements, a->count * sizeof(MPI_Datatype)) == 0 &&
           memcmp(a->lengths, b->lengths, a->count * sizeof *a->lengths) == 0;
}

static bool grow(struct signature *signature)
{
    int room = signature->room < INT_MAX / 2 ? 2 * signature->room + 1 : 0;
    MPI_Datatype *elements =
        room > 0 ? reallocarray(signature->elements, room, sizeof(MPI_Datatype)) : NULL;
    signature->elements = elements ? elements : signature->elements;
    int *lengths = elements ? reallocarray(signature->lengths, room, sizeof *lengths) : NULL;
    signature->lengths = lengths ? lengths : signature->lengths;
    signature->room = lengths ? room : signature->room;
    return lengths != NULL;
}

/* A run that is too long for an int becomes several. */
static bool add_run(struct signature *signature, MPI_Datatype element, MPI_Count length)
{
    while (length > 0) {
        int last = signature->count - 1;
        if (last < 0 || signature->elements[last] != element ||
            signature->lengths[last] == INT_MAX) {
            if (signature->count == signature->room && !grow(signature)) {
                return false;
            }
            last = signature->count++;
            signature->elements[last] = element;
            signature->lengths[last] = 0;
        }
        int room = INT_MAX - signature->lengths[last], taken = length < room ? (int) length : room;
        signature->lengths[last] += taken;
        length -= taken;
    }
    return true;
}

/* A new type with the runs back to back, or MPI_DATATYPE_NULL. */
static MPI_Datatype type_of(const struct signature *signature)
{
    MPI_Datatype type = MPI_DATATYPE_NULL, padded;
    if (signature->count == 1) {
        REAL(MPI_Type_contiguous)(signature->lengths[0], signature->elements[0], &type);
        return type;
    }
    MPI_Aint *offsets = calloc(signature->count + 1, sizeof *offsets);
    for (int i = 0; offsets && i < signature->count; i++) {
        offsets[i + 1] = offsets[i] + signature->lengths[i] * type_size(signature->elements[i]);
    }
    if (offsets && REAL(MPI_Type_create_struct)(signature->count, signature->lengths, offsets,
                                                signature->elements, &padded) == MPI_SUCCESS) {
        REAL(MPI_Type_create_resized)(padded, 0, offsets[signature->count], &type);
        REAL(MPI_Type_free)(&padded);
    }
    free(offsets);
    return type;
}

/* Takes `signature` over, unless an equal one has a part already. */
static MPI_Datatype part_for(struct signature *signature, struct part **parts)
{
    struct part *part = *parts;
    while (part && !signatures_match(&part->signature, signature)) {
        part = part->next;
    }
    if (!part && (part = malloc(sizeof *part))) {
        *part = (struct part){*parts, *signature, type_of(signature)};
        *signature = (struct signature){0};
        *parts = part;
    }
    return part ? part->type : MPI_DATATYPE_NULL;
}

static bool add_repeated(struct signature *signature, MPI_Datatype type, MPI_Count times,
                         struct part **parts)
{
    struct signature one = {0};
    bool is_added = add_type(&one, type, 1, parts);
    if (is_added && one.count == 1) {
        is_added = add_run(signature, one.elements[0], one.lengths[0] * times);
    } else if (is_added) {
        MPI_Datatype part = part_for(&one, parts);
        is_added = part != MPI_DATATYPE_NULL && add_run(signature, part, times);
    }
    signature_release(&one);
    return is_added;
}

static bool add_members(struct signature *signature, struct contents *contents, struct part **parts)
{
    MPI_Count count = number_at(contents_counts(contents, 1), 0);
    struct numbers lengths = contents_counts(contents, count);
    bool is_added = true;
    for (MPI_Count i = 0; i < count && is_added; i++) {
        is_added = add_type(signature, contents->types[i], number_at(lengths, i), parts);
    }
    return is_added;
}

static bool add_type(struct signature *signature, MPI_Datatype type, MPI_Count times,
                     struct part **parts)
{
    MPI_Datatype value;
    MPI_Aint index_offset;
    bool is_pair = type_is_padded_pair(type, &value, &index_offset);
    if (times == 0 || type_size(type) == 0) {
        return true;
    }
    if (!is_pair && type_is_predefined(type)) {
        return add_run(signature, type, times);
    }
    if (times > 1) {
        return add_repeated(signature, type, times, parts);
    }
    if (is_pair) {
        return add_run(signature, value, 1) && add_run(signature, MPI_INT, 1);
    }
    struct contents contents;
    if (!contents_open(type, &contents)) {
        return false;
    }
    bool is_added = contents.combiner == MPI_COMBINER_STRUCT
                        ? add_members(signature, &contents, parts)
                        : add_type(signature, contents.types[0],
                                   type_size(type) / type_size(contents.types[0]), parts);
    contents_close(&contents);
    return is_added;
}

static void parts_release(struct part *parts)
{
    for (struct part *next; parts; parts = next) {
        next = parts->next;
        if (parts->type != MPI_DATATYPE_NULL) {
            REAL(MPI_Type_free)(&parts->type);
        }
        signature_release(&parts->signature);
        free(parts);
    }
}

MPI_Datatype packed_type_create(MPI_Datatype type)
{
    struct signature signature = {0};
    struct part *parts = NULL;
    MPI_Datatype packed =
        add_type(&signature, type, 1, &parts) ? type_of(&signature) : MPI_DATATYPE_NULL;
    if (packed != MPI_DATATYPE_NULL) {
        REAL(MPI_Type_commit)(&packed);
    }
    signature_release(&signature);
    parts_release(parts);
    return packed;
}

bool type_is_one_run(MPI_Datatype type, MPI_Datatype *element, int *length)
{
    struct signature signature = {0};
    struct part *parts = NULL;
    bool is_one = add_type(&signature, type, 1, &parts) && signature.count == 1 && !parts;
    if (is_one) {
        *element = signature.elements[0];
        *length = signature.lengths[0];
    }
    signature_release(&signature);
    parts_release(parts);
    return is_one;
}
