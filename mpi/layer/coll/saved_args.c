/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/saved_args.h"

#include "coll/neighbors.h"
#include "mem/hold.h"

#include <stdlib.h>
#include <string.h>

/* The length of a buffer's arrays, or 0 if they do not matter on this rank. */
static int array_length(const struct coll_args *args, const struct comm *comm,
                        enum direction direction)
{
    const struct neighbors *neighbors = (struct neighbors *) comm->parts[PART_NEIGHBORS];
    bool is_root = args->root == (comm->is_inter ? MPI_ROOT : comm->rank);
    if (args->type == COLL_REDUCE_SCATTER) {
        return comm->size;
    }
    if (coll_is_among_neighbors(args->type)) {
        return neighbors ? neighbors->sides[direction].count : 0;
    }
    if (args->type == COLL_GATHER || args->type == COLL_SCATTER) {
        return is_root ? comm->peer_count : 0;
    }
    return direction == INPUT && args->send.address == MPI_IN_PLACE ? 0 : comm->peer_count;
}

static bool fits_int(struct call *call, MPI_Count number)
{
    return number == (int) number ||
           call_fail(call, MPI_ERR_COUNT,
                     "a count or a displacement does not fit an int, and the MPI library in use "
                     "has no large-count calls");
}

static void copy_numbers(struct call *call, const void **values, unsigned char *width, int length,
                         bool narrows, void *copy)
{
    struct numbers numbers = {*values, *width};
    *width = narrows && *width > 0 ? sizeof(int) : *width;
    if (!numbers.values) {
        return;
    }
    for (int i = 0; narrows && i < length && fits_int(call, number_at(numbers, i)); i++) {
        ((int *) copy)[i] = (int) number_at(numbers, i);
    }
    *values = narrows ? copy : memcpy(copy, numbers.values, (size_t) length * *width);
}

/* Types that do not matter on this rank are held too, which does no harm. */
bool args_save(struct call *call, struct coll_args *args, struct comm *comm,
               struct saved_args *saved)
{
    if (coll_is_among_neighbors(args->type)) {
        neighbors_of(call, comm);
    }
    int lengths[] = {array_length(args, comm, INPUT), array_length(args, comm, OUTPUT)};
    size_t total = (size_t) lengths[INPUT] + lengths[OUTPUT];
    MPI_Count *numbers = saved->arrays = calloc(2 * total + 1, sizeof *numbers);
    MPI_Datatype *types = saved->types = calloc(total + DIRECTIONS, sizeof(MPI_Datatype));
    if (!numbers || !types) {
        return call_out_of_memory(call);
    }
    bool narrows = !args->is_large;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct coll_buffer *buffer = direction == INPUT ? &args->send : &args->receive;
        int length = lengths[direction];
        bool has_wide_places = buffer->has_types && coll_is_among_neighbors(args->type);
        if (narrows && buffer->address != MPI_IN_PLACE) {
            fits_int(call, buffer->count);
        }
        copy_numbers(call, &buffer->counts, &buffer->count_width, length, narrows, numbers);
        copy_numbers(call, &buffer->displacements, &buffer->displacement_width, length,
                     narrows && !has_wide_places, numbers + length);
        numbers += 2 * (size_t) length;
        *types++ = buffer->type;
        if (buffer->types) {
            buffer->types = memcpy(types, buffer->types, length * sizeof(MPI_Datatype));
            types += length;
        }
    }
    while (saved->types + saved->held_types < types && hold_type(saved->types[saved->held_types])) {
        saved->held_types++;
    }
    saved->op = args->op;
    saved->holds_op = saved->types + saved->held_types == types && hold_op(args->op);
    return saved->holds_op ? call->error == MPI_SUCCESS : call_out_of_memory(call);
}

void saved_args_release(struct saved_args *saved)
{
    while (saved->held_types > 0) {
        hold_release_type(saved->types[--saved->held_types]);
    }
    if (saved->holds_op) {
        hold_release_op(saved->op);
    }
    free(saved->types);
    free(saved->arrays);
    *saved = (struct saved_args){0};
}
