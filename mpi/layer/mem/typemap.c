/* SPDX-License-Identifier: BSD-3-Clause */
/* Each builder here returns NULL on failure and accepts NULL for an input, so that a failure
 * deep in a type needs no checks on the way up. */
#include "mem/typemap.h"

#include "mem/contents.h"

#include <stdlib.h>

agate_layout_info_t layout_info(const agate_layout_t *layout)
{
    agate_layout_info_t info = AGATE_SIZED(agate_layout_info_t);
    agate_layout_get_info(layout, &info);
    return info;
}

static _Thread_local bool ran_out;

static bool is_made(agate_status_t status)
{
    ran_out |= status == AGATE_ERR_NO_MEMORY;
    return status == AGATE_SUCCESS;
}

static void *array_of(MPI_Count count, size_t size)
{
    void *array = calloc(count + 1, size);
    ran_out |= !array;
    return array;
}

static agate_layout_t *from_type(MPI_Datatype type, struct typemap_traits *traits);

static agate_layout_t *repeated(const agate_layout_t *inner, MPI_Count count, MPI_Count stride)
{
    agate_layout_t *layout;
    return inner && is_made(agate_layout_repeat(inner, count, stride, &layout)) ? layout : NULL;
}

/* Consumes the parts' layouts. */
static agate_layout_t *joined(const agate_layout_part_t *parts, size_t count)
{
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        complete &= parts[i].layout != NULL;
    }
    agate_layout_t *layout;
    complete = complete && is_made(agate_layout_concat(parts, count, &layout));
    for (size_t i = 0; i < count; i++) {
        agate_layout_destroy((agate_layout_t *) parts[i].layout);
    }
    return complete ? layout : NULL;
}

static agate_layout_t *from_blocks(const agate_block_t *blocks, size_t count)
{
    agate_layout_t *layout;
    return is_made(agate_layout_blocks(blocks, count, &layout)) ? layout : NULL;
}

/* `count` runs of `length` elements, the runs `period` bytes apart and the elements `pitch`. */
static agate_layout_t *runs(const agate_layout_t *element, MPI_Count pitch, MPI_Count length,
                            MPI_Count count, MPI_Count period)
{
    agate_layout_t *run = repeated(element, length, pitch);
    agate_layout_t *layout = repeated(run, count, period);
    agate_layout_destroy(run);
    return layout;
}

static agate_layout_t *from_pair(MPI_Count value_size, MPI_Aint index_offset, MPI_Count index_size)
{
    return from_blocks((agate_block_t[]){{0, value_size}, {index_offset, index_size}}, 2);
}

static agate_layout_t *from_basic(MPI_Datatype type, enum half half, struct typemap_traits *traits)
{
    struct basic_type *basic = &traits->basic;
    if (!basic->handle) {
        *basic = (struct basic_type){type, type_size(type), half};
    } else if (basic->handle != type || basic->half != half) {
        basic->size = 0;
    }
    MPI_Datatype value;
    MPI_Aint index_offset;
    if (type_is_padded_pair(type, &value, &index_offset)) {
        traits->padded_pair = true;
        return from_pair(type_size(value), index_offset, sizeof(int));
    }
    agate_layout_t *layout;
    return is_made(agate_layout_contiguous(type_size(type), &layout)) ? layout : NULL;
}

static MPI_Count next_int(struct contents *contents)
{
    return number_at(contents_ints(contents, 1), 0);
}

static MPI_Count next_count(struct contents *contents)
{
    return number_at(contents_counts(contents, 1), 0);
}

static agate_layout_t *from_vector(struct contents *contents, const agate_layout_t *element,
                                   MPI_Count extent, bool in_bytes)
{
    MPI_Count count = next_count(contents);
    MPI_Count length = next_count(contents);
    MPI_Count stride =
        in_bytes ? number_at(contents_bytes(contents, 1), 0) : next_count(contents) * extent;
    return runs(element, extent, length, count, stride);
}

static agate_layout_t *from_indexed(struct contents *contents, const agate_layout_t *element,
                                    MPI_Count extent, bool in_bytes, bool one_length)
{
    MPI_Count count = next_count(contents);
    struct numbers lengths = contents_counts(contents, one_length ? 1 : count);
    struct numbers places =
        in_bytes ? contents_bytes(contents, count) : contents_counts(contents, count);
    MPI_Count unit = in_bytes ? 1 : extent;

    /* Runs of a gapless element are plain blocks, which spares a layout for each. */
    agate_layout_info_t info = layout_info(element);
    bool gapless = info.contiguous && (MPI_Count) info.size == extent;
    agate_block_t *blocks = gapless ? array_of(count, sizeof *blocks) : NULL;
    agate_layout_part_t *parts = gapless ? NULL : array_of(count, sizeof *parts);
    for (MPI_Count i = 0; i < count; i++) {
        MPI_Count length = number_at(lengths, one_length ? 0 : i);
        MPI_Count offset = length > 0 && info.size > 0 ? number_at(places, i) * unit : 0;
        if (blocks) {
            blocks[i] = (agate_block_t){offset + info.lower, length * extent};
        } else if (parts) {
            parts[i] = (agate_layout_part_t){offset, repeated(element, length, extent)};
        }
    }
    agate_layout_t *layout = blocks  ? from_blocks(blocks, count)
                             : parts ? joined(parts, count)
                                     : NULL;
    free(blocks);
    free(parts);
    return layout;
}

static agate_layout_t *from_struct(struct contents *contents, struct typemap_traits *traits)
{
    MPI_Count count = next_count(contents);
    struct numbers lengths = contents_counts(contents, count);
    struct numbers places = contents_bytes(contents, count);
    agate_layout_part_t *parts = array_of(count, sizeof *parts);
    if (!parts) {
        return NULL;
    }
    size_t used = 0;
    for (MPI_Count i = 0; i < count; i++) {
        MPI_Count length = number_at(lengths, i);
        if (length > 0) {
            agate_layout_t *member = from_type(contents->types[i], traits);
            parts[used++] = (agate_layout_part_t){
                number_at(places, i), repeated(member, length, type_extent(contents->types[i]))};
            agate_layout_destroy(member);
        }
    }
    agate_layout_t *layout = joined(parts, used);
    free(parts);
    return layout;
}

/* The indices [first + k * period, first + k * period + length) that are below `size`. */
struct axis {
    MPI_Count size, first, length, period;
};

static agate_layout_t *along_axis(const agate_layout_t *inner, MPI_Count pitch, struct axis axis)
{
    MPI_Count available = axis.first < axis.size ? axis.size - axis.first : 0;
    MPI_Count whole = available < axis.length ? 0 : (available - axis.length) / axis.period + 1;
    MPI_Count rest = available - whole * axis.period;

    agate_layout_part_t parts[2];
    size_t count = 0;
    if (whole > 0 || rest <= 0) {
        parts[count++] = (agate_layout_part_t){
            axis.first * pitch, runs(inner, pitch, axis.length, whole, axis.period * pitch)};
    }
    if (rest > 0) {
        parts[count++] =
            (agate_layout_part_t){(axis.size - rest) * pitch, repeated(inner, rest, pitch)};
    }
    return joined(parts, count);
}

static agate_layout_t *from_axes(const agate_layout_t *element, MPI_Count extent,
                                 const struct axis *axes, MPI_Count count, MPI_Count order)
{
    agate_layout_t *layout = repeated(element, 1, extent);
    MPI_Count pitch = extent;
    for (MPI_Count i = 0; i < count; i++) {
        struct axis axis = axes[order == MPI_ORDER_C ? count - 1 - i : i];
        agate_layout_t *outer = along_axis(layout, pitch, axis);
        agate_layout_destroy(layout);
        layout = outer;
        pitch *= axis.size;
    }
    return layout;
}

static void read_subarray_axes(struct contents *contents, struct axis *axes, MPI_Count count)
{
    struct numbers sizes = contents_counts(contents, count);
    struct numbers lengths = contents_counts(contents, count);
    struct numbers starts = contents_counts(contents, count);
    for (MPI_Count i = 0; i < count; i++) {
        MPI_Count size = number_at(sizes, i);
        axes[i] = (struct axis){size, number_at(starts, i), number_at(lengths, i), size + 1};
    }
}

static void read_darray_axes(struct contents *contents, struct axis *axes, MPI_Count count,
                             MPI_Count rank)
{
    struct numbers sizes = contents_counts(contents, count);
    struct numbers distributions = contents_ints(contents, count);
    struct numbers lengths = contents_ints(contents, count);
    struct numbers grid = contents_ints(contents, count);
    /* The process grid is row-major, whatever the array's order. */
    for (MPI_Count i = count - 1; i >= 0; i--) {
        MPI_Count size = number_at(sizes, i), processes = number_at(grid, i);
        MPI_Count distribution = number_at(distributions, i), length = number_at(lengths, i);
        if (distribution == MPI_DISTRIBUTE_NONE || length == MPI_DISTRIBUTE_DFLT_DARG) {
            length = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + processes - 1) / processes;
        }
        length = length > 0 ? length : 1;
        axes[i] = (struct axis){size, rank % processes * length, length, processes * length};
        rank /= processes;
    }
}

static agate_layout_t *from_array(struct contents *contents, const agate_layout_t *element,
                                  MPI_Count extent, bool distributed)
{
    MPI_Count rank = distributed ? number_at(contents_ints(contents, 2), 1) : 0;
    MPI_Count count = next_int(contents);
    struct axis *axes = array_of(count, sizeof *axes);
    if (!axes) {
        return NULL;
    }
    if (distributed) {
        read_darray_axes(contents, axes, count, rank);
    } else {
        read_subarray_axes(contents, axes, count);
    }
    agate_layout_t *layout = from_axes(element, extent, axes, count, next_int(contents));
    free(axes);
    return layout;
}

/* For the constructors that take one type. */
static agate_layout_t *from_element(struct contents *contents, const agate_layout_t *element,
                                    struct typemap_traits *traits)
{
    int combiner = contents->combiner;
    MPI_Count extent = type_extent(contents->types[0]);
    bool in_bytes = combiner == MPI_COMBINER_HVECTOR || combiner == MPI_COMBINER_HINDEXED ||
                    combiner == MPI_COMBINER_HINDEXED_BLOCK;
    traits->listed |=
        in_bytes || combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return repeated(element, 1, extent);
    case MPI_COMBINER_CONTIGUOUS:
        return repeated(element, next_count(contents), extent);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        return from_vector(contents, element, extent, in_bytes);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
        return from_indexed(contents, element, extent, in_bytes, false);
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return from_indexed(contents, element, extent, in_bytes, true);
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return from_array(contents, element, extent, combiner == MPI_COMBINER_DARRAY);
    default:
        return NULL;
    }
}

static agate_layout_t *from_type(MPI_Datatype type, struct typemap_traits *traits)
{
    if (type_is_predefined(type)) {
        return from_basic(type, half_of_predefined(type), traits);
    }
    struct contents contents;
    if (!contents_open(type, &contents)) {
        ran_out = true;
        return NULL;
    }
    agate_layout_t *layout = NULL;
    enum half half = half_of_derived(&contents);
    if (half != HALF_NONE) {
        layout = from_basic(contents.types[0], half, traits);
    } else if (contents.combiner == MPI_COMBINER_STRUCT) {
        traits->listed = true;
        layout = from_struct(&contents, traits);
    } else if (contents.type_count == 1) {
        agate_layout_t *element = from_type(contents.types[0], traits);
        layout = element ? from_element(&contents, element, traits) : NULL;
        agate_layout_destroy(element);
    }
    contents_close(&contents);
    return layout;
}

agate_layout_t *typemap_layout(MPI_Datatype type, struct typemap_traits *traits)
{
    ran_out = false;
    agate_layout_t *layout = from_type(type, traits);
    traits->ran_out = ran_out;
    return layout;
}
