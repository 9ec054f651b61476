/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/contents.h"

#include <stdlib.h>

struct envelope {
    MPI_Count ints, addresses, counts, types;
    int combiner;
};

static struct envelope envelope_of(MPI_Datatype type)
{
    struct envelope envelope = {.combiner = MPI_COMBINER_NAMED};
    if (LIBRARY_HAS(MPI_Type_get_envelope_c)) {
        REAL(MPI_Type_get_envelope_c)
        (type, &envelope.ints, &envelope.addresses, &envelope.counts, &envelope.types,
         &envelope.combiner);
        return envelope;
    }
    int ints = 0, addresses = 0, types = 0;
    REAL(MPI_Type_get_envelope)(type, &ints, &addresses, &types, &envelope.combiner);
    return (struct envelope){ints, addresses, 0, types, envelope.combiner};
}

int type_combiner(MPI_Datatype type)
{
    return envelope_of(type).combiner;
}

bool type_is_predefined(MPI_Datatype type)
{
    int combiner = type_combiner(type);
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

MPI_Count type_size(MPI_Datatype type)
{
    MPI_Count size = 0;
    REAL(MPI_Type_size_x)(type, &size);
    return size;
}

MPI_Count type_extent(MPI_Datatype type)
{
    MPI_Count lower, extent = 0;
    REAL(MPI_Type_get_extent_x)(type, &lower, &extent);
    return extent;
}

bool type_is_padded_pair(MPI_Datatype type, MPI_Datatype *value, MPI_Aint *index_offset)
{
    const struct {
        MPI_Datatype pair, value;
        MPI_Aint index_offset;
    } pairs[] = {
        {MPI_SHORT_INT, MPI_SHORT, _Alignof(int)},
        {MPI_LONG_INT, MPI_LONG, sizeof(long)},
        {MPI_DOUBLE_INT, MPI_DOUBLE, sizeof(double)},
        {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, sizeof(long double)},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        if (type == pairs[i].pair) {
            *value = pairs[i].value;
            *index_offset = pairs[i].index_offset;
            return true;
        }
    }
    return false;
}

static int read_contents(MPI_Datatype type, struct envelope envelope, struct contents *contents)
{
    if (contents->large) {
        return REAL(MPI_Type_get_contents_c)(
            type, envelope.ints, envelope.addresses, envelope.counts, envelope.types,
            contents->ints, contents->addresses, contents->counts, contents->types);
    }
    return REAL(MPI_Type_get_contents)(type, (int) envelope.ints, (int) envelope.addresses,
                                       (int) envelope.types, contents->ints, contents->addresses,
                                       contents->types);
}

static void free_arrays(struct contents *contents)
{
    free(contents->ints);
    free(contents->addresses);
    free(contents->counts);
    free(contents->types);
}

bool contents_open(MPI_Datatype type, struct contents *contents)
{
    struct envelope envelope = envelope_of(type);
    *contents = (struct contents){
        .combiner = envelope.combiner,
        .large = envelope.counts > 0,
        .ints = calloc(envelope.ints + 1, sizeof(int)),
        .addresses = calloc(envelope.addresses + 1, sizeof(MPI_Aint)),
        .counts = calloc(envelope.counts + 1, sizeof(MPI_Count)),
        .types = calloc(envelope.types + 1, sizeof(MPI_Datatype)),
    };
    if (!contents->ints || !contents->addresses || !contents->counts || !contents->types ||
        read_contents(type, envelope, contents) != MPI_SUCCESS) {
        free_arrays(contents);
        return false;
    }
    contents->type_count = envelope.types;
    return true;
}

void contents_close(struct contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count; i++) {
        if (!type_is_predefined(contents->types[i])) {
            REAL(MPI_Type_free)(&contents->types[i]);
        }
    }
    free_arrays(contents);
}

static struct numbers take(const void *array, size_t width, size_t *next, MPI_Count count)
{
    struct numbers numbers = {(const char *) array + *next * width, width};
    *next += count;
    return numbers;
}

struct numbers contents_ints(struct contents *contents, MPI_Count count)
{
    return take(contents->ints, sizeof(int), &contents->next_int, count);
}

struct numbers contents_counts(struct contents *contents, MPI_Count count)
{
    return contents->large ? take(contents->counts, sizeof(MPI_Count), &contents->next_count, count)
                           : contents_ints(contents, count);
}

struct numbers contents_bytes(struct contents *contents, MPI_Count count)
{
    return contents->large
               ? contents_counts(contents, count)
               : take(contents->addresses, sizeof(MPI_Aint), &contents->next_address, count);
}
