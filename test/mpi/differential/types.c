/* SPDX-License-Identifier: BSD-3-Clause */
/* Random datatypes from every constructor. The elements of each lie within its extent and do not
 * overlap, which every constructor here preserves. */
#include "differential.h"

#include <string.h>

enum { MAX_TYPES = 1024, MAX_BLOCKS = 4, MAX_DIMENSIONS = 3, MAX_EXTENT = 1 << 14 };

static MPI_Datatype types[MAX_TYPES];
static int type_count;
static bool keep_messages_short;

MPI_Datatype keep_type(MPI_Datatype type)
{
    MUST(type_count < MAX_TYPES ? MPI_Type_commit(&type) : MPI_ERR_INTERN);
    return types[type_count++] = type;
}

void types_finish_step(void)
{
    keep_messages_short = false;
    while (type_count > 0) {
        MUST(MPI_Type_free(&types[--type_count]));
    }
}

int size_of(MPI_Datatype type)
{
    int size;
    MUST(MPI_Type_size(type, &size));
    return size;
}

MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MUST(MPI_Type_get_extent(type, &lower, &extent));
    return extent;
}

int random_count(MPI_Datatype type)
{
    int fitting = (int) ((keep_messages_short ? 2000 : 200000) / extent_of(type));
    return CHANCE(12) ? 0 : CHANCE(10) ? 1 + pick(fitting + 1) : 1 + pick(5);
}

/* An array argument, in the width that the step uses. */
struct array {
    int narrow[MAX_BLOCKS];
    MPI_Count wide[MAX_BLOCKS];
};

static void set(struct array *array, int i, MPI_Count value)
{
    array->narrow[i] = (int) value;
    array->wide[i] = value;
}

#define COUNTS(array) (large ? (void *) (array).wide : (void *) (array).narrow)
#define BYTES(array) ((void *) (array).wide)

static MPI_Datatype resized(MPI_Datatype inner)
{
    MPI_Aint lower, extent;
    MPI_Datatype type;
    MUST(MPI_Type_get_true_extent(inner, &lower, &extent));
    int before = 8 * pick(2), after = 8 * pick(2);
    lower -= before;
    extent = (extent + before + after + 7) / 8 * 8;
    MUST(ANY_WIDTH(MPI_Type_create_resized, inner, lower, extent, &type));
    return type;
}

static MPI_Datatype strided(MPI_Datatype inner)
{
    MPI_Datatype type;
    int count = 1 + pick(5), length = 1 + pick(3);
    int stride = length + pick(3);
    stride *= CHANCE(5) && stride > length ? -1 : 1;
    if (CHANCE(2)) {
        MUST(ANY_WIDTH(MPI_Type_vector, count, length, stride, inner, &type));
    } else {
        MPI_Aint bytes = stride * extent_of(inner);
        MUST(ANY_WIDTH(MPI_Type_create_hvector, count, length, bytes, inner, &type));
    }
    return type;
}

static MPI_Datatype indexed(MPI_Datatype inner)
{
    int count = 1 + pick(MAX_BLOCKS), turn = pick(count), length = 1 + pick(3), at = pick(4) - 2;
    bool one_length = CHANCE(2), in_bytes = CHANCE(2);
    struct array lengths, places;
    for (int i = 0; i < count; i++) {
        int slot = (i + turn) % count; /* out of address order */
        length = one_length || i == 0 ? length : pick(4);
        set(&lengths, slot, length);
        set(&places, slot, at * (in_bytes ? extent_of(inner) : 1));
        at += length + pick(3);
    }
    MPI_Datatype type;
    if (one_length && in_bytes) {
        MUST(ANY_WIDTH(MPI_Type_create_hindexed_block, count, length, BYTES(places), inner, &type));
    } else if (one_length) {
        MUST(ANY_WIDTH(MPI_Type_create_indexed_block, count, length, COUNTS(places), inner, &type));
    } else if (in_bytes) {
        MUST(ANY_WIDTH(MPI_Type_create_hindexed, count, COUNTS(lengths), BYTES(places), inner,
                       &type));
    } else {
        MUST(ANY_WIDTH(MPI_Type_indexed, count, COUNTS(lengths), COUNTS(places), inner, &type));
    }
    return type;
}

static MPI_Datatype subarray(MPI_Datatype inner)
{
    int dimensions = 1 + pick(MAX_DIMENSIONS), order = CHANCE(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    struct array sizes, lengths, starts;
    for (int i = 0; i < dimensions; i++) {
        set(&sizes, i, 1 + pick(5));
        set(&lengths, i, 1 + pick(sizes.narrow[i]));
        set(&starts, i, pick(sizes.narrow[i] - lengths.narrow[i] + 1));
    }
    MPI_Datatype type;
    MUST(ANY_WIDTH(MPI_Type_create_subarray, dimensions, COUNTS(sizes), COUNTS(lengths),
                   COUNTS(starts), order, inner, &type));
    return type;
}

static MPI_Datatype darray(MPI_Datatype inner)
{
    static const int kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    int dimensions = 1 + pick(2), order = CHANCE(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int distributions[2], lengths[2], grid[2], processes = 1;
    struct array sizes;
    for (int i = 0; i < dimensions; i++) {
        set(&sizes, i, 5 + pick(6));
        distributions[i] = kinds[pick(3)];
        grid[i] = distributions[i] == MPI_DISTRIBUTE_NONE ? 1 : 1 + pick(3);
        lengths[i] =
            distributions[i] == MPI_DISTRIBUTE_CYCLIC && CHANCE(2) ? 2 : MPI_DISTRIBUTE_DFLT_DARG;
        /* In several dimensions, MPICH 3 and Intel MPI misplace a cycle's longer blocks. */
        if (dimensions > 1 && (library_is(MPICH_3) || library_is(INTEL_MPI))) {
            lengths[i] = MPI_DISTRIBUTE_DFLT_DARG;
        }
        processes *= grid[i];
    }
    int rank = pick(processes);
    MPI_Datatype type;
    MUST(ANY_WIDTH(MPI_Type_create_darray, processes, rank, dimensions, COUNTS(sizes),
                   distributions, lengths, grid, order, inner, &type));
    return type;
}

static MPI_Datatype build(MPI_Datatype element, int depth);

static MPI_Datatype structure(MPI_Datatype element, int depth)
{
    int count = 1 + pick(MAX_BLOCKS);
    MPI_Datatype members[MAX_BLOCKS], type;
    struct array lengths, places;
    MPI_Aint at = 8 * (pick(3) - 1), lower, extent;
    for (int i = 0; i < count; i++) {
        members[i] = build(element, depth - 1);
        MUST(MPI_Type_get_extent(members[i], &lower, &extent));
        set(&lengths, i, 1 + pick(2));
        set(&places, i, (at - lower + 7) & ~(MPI_Aint) 7);
        at = places.wide[i] + lower + lengths.wide[i] * extent + 8 * pick(2);
    }
    MUST(ANY_WIDTH(MPI_Type_create_struct, count, COUNTS(lengths), BYTES(places), members, &type));
    /* Libraries differ on the bounds of a struct in which only some members were resized. */
    return resized(keep_type(type));
}

/* MPI_DATATYPE_NULL as the element means any mixture. */
static MPI_Datatype build(MPI_Datatype element, int depth)
{
    if (depth == 0) {
        const MPI_Datatype leaves[] = {MPI_BYTE,   MPI_SHORT,      MPI_INT,
                                       MPI_DOUBLE, MPI_DOUBLE_INT, MPI_SHORT_INT};
        return element == MPI_DATATYPE_NULL ? leaves[pick(6)] : element;
    }
    if (CHANCE(6)) {
        return keep_type(structure(element, depth));
    }
    MPI_Datatype inner = build(element, depth - 1), type;
    int choice = pick(9), count = 1 + pick(4);
    if (extent_of(inner) * 16 > MAX_EXTENT || choice == 0) {
        MUST(MPI_Type_dup(inner, &type));
    } else if (choice == 1) {
        MUST(ANY_WIDTH(MPI_Type_contiguous, count, inner, &type));
    } else {
        MPI_Datatype (*const constructors[])(MPI_Datatype) = {resized, strided,  strided, indexed,
                                                              indexed, subarray, darray};
        type = constructors[choice - 2](inner);
    }
    return keep_type(type);
}

/* Now and then the library puts two elements in one place, and then is no reference. */
static bool is_unpacked_whole(MPI_Datatype type, MPI_Aint lower, MPI_Aint extent)
{
    static char packed[MAX_EXTENT], unpacked[MAX_EXTENT];
    int size = size_of(type), position = 0, written = 0;
    memset(packed, 1, size);
    memset(unpacked, 0, extent);
    MUST(MPI_Unpack(packed, size, &position, (void *) ((uintptr_t) unpacked - lower), 1, type,
                    MPI_COMM_SELF));
    for (int i = 0; i < extent; i++) {
        written += unpacked[i];
    }
    return written == size;
}

MPI_Datatype random_type_of(MPI_Datatype element)
{
    MPI_Datatype type = build(element, pick(4));
    MPI_Aint lower, extent, true_lower, true_extent;
    MUST(MPI_Type_get_extent(type, &lower, &extent));
    MUST(MPI_Type_get_true_extent(type, &true_lower, &true_extent));
    bool usable = size_of(type) > 0 && extent <= MAX_EXTENT && true_lower >= lower &&
                  true_lower + true_extent <= lower + extent && size_of(type) <= extent &&
                  is_unpacked_whole(type, lower, extent);
    return usable ? type : random_type_of(element);
}

MPI_Datatype random_type(void)
{
    /* MPICH reports an error when it cuts a long message inside a member of a mixed type. */
    keep_messages_short = ANY_MPICH;
    MPI_Datatype type = random_type_of(MPI_DATATYPE_NULL);
    return keep_messages_short && size_of(type) > 400 ? random_type() : type;
}
