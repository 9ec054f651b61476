/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives at the edge of what the standard allows, or past it, which programs make all the same
 * because their library accepts them or reports them. */
#include "differential.h"

#include <limits.h>

#define NOW_OR_LATER(name, immediate, ...)                                                         \
    (CHANCE(2) ? MPI_##name(__VA_ARGS__)                                                           \
               : wait_if_started(MPI_##immediate(__VA_ARGS__, &request), &request))

static int wait_if_started(int error, MPI_Request *request)
{
    return error == MPI_SUCCESS ? MPI_Wait(request, MPI_STATUS_IGNORE) : error;
}

struct places {
    int counts[MAX_RANKS], offsets[MAX_RANKS];
};

static struct places in_a_row(int count, int stride)
{
    struct places places;
    for (int i = 0; i < MAX_RANKS; i++) {
        places.counts[i] = count;
        places.offsets[i] = i * stride;
    }
    return places;
}

/* Each output block is longer than what is sent to it, but for a rank's own, which Open MPI checks.
 */
void step_long_blocks(void)
{
    MPI_Datatype type = random_type_of(MPI_INT);
    int sent = 1 + pick(5), room = sent + 1 + pick(5), root = pick(world_size), form = pick(3);
    struct places out = in_a_row(sent, sent), in = in_a_row(room, room);
    in.counts[world_rank] = sent;
    void *from = buffer_for(sent * world_size, type)->data;
    void *to = buffer_for(room * world_size, type)->data;
    MPI_Request request;
    note("  form %d", form);
    MUST(form == 0   ? NOW_OR_LATER(Gatherv, Igatherv, from, sent, type, to, in.counts, in.offsets,
                                    type, root, world)
         : form == 1 ? NOW_OR_LATER(Scatterv, Iscatterv, from, out.counts, out.offsets, type, to,
                                    in.counts[root], type, root, world)
                     : NOW_OR_LATER(Alltoallv, Ialltoallv, from, out.counts, out.offsets, type, to,
                                    in.counts, in.offsets, type, world));
}

/* Only the blocks between one rank and the next have data, and the others lie nowhere. */
void step_empty_blocks(void)
{
    MPI_Datatype type = random_type_of(MPI_INT), types[MAX_RANKS];
    struct places out, in;
    int count = 1 + pick(5), nowhere = CHANCE(2) ? INT_MIN : INT_MAX;
    for (int i = 0; i < world_size; i++) {
        types[i] = type;
        out.counts[i] = i == world_rank + 1 ? count : 0;
        in.counts[i] = i == world_rank - 1 ? count : 0;
        out.offsets[i] = out.counts[i] > 0 ? 0 : nowhere;
        in.offsets[i] = in.counts[i] > 0 ? 0 : nowhere;
    }
    void *from = buffer_for(count, type)->data, *to = buffer_for(count, type)->data;
    MPI_Request request;
    MUST(CHANCE(2) ? NOW_OR_LATER(Alltoallv, Ialltoallv, from, out.counts, out.offsets, type, to,
                                  in.counts, in.offsets, type, world)
                   : NOW_OR_LATER(Alltoallw, Ialltoallw, from, out.counts, out.offsets, types, to,
                                  in.counts, in.offsets, types, world));
}

/* Only the root could refuse these, so it is alone in them. */
static int alias_at_root(int form, char *all, int count, MPI_Datatype type)
{
    int offsets[] = {pick(2)};
    char *own = all + offsets[0] * extent_of(type);
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Request request;
    switch (form) {
    case 0:
        return NOW_OR_LATER(Gather, Igather, all, count, type, all, count, type, 0, self);
    case 1:
        return NOW_OR_LATER(Scatter, Iscatter, all, count, type, all, count, type, 0, self);
    case 2:
        return NOW_OR_LATER(Gatherv, Igatherv, own, count, type, all, &count, offsets, type, 0,
                            self);
    default:
        return NOW_OR_LATER(Scatterv, Iscatterv, all, &count, offsets, type, own, count, type, 0,
                            self);
    }
}

static int alias_everywhere(int form, char *all, int count, MPI_Datatype type, MPI_Comm comm)
{
    struct places places = in_a_row(count, count);
    struct places bytes = in_a_row(count, count * (int) extent_of(type));
    MPI_Datatype types[MAX_RANKS];
    for (int i = 0; i < world_size; i++) {
        types[i] = type;
    }
    int *own = (int *) all + world_rank * count;
    MPI_Request request;
    switch (form) {
    case 0:
        return NOW_OR_LATER(Allgather, Iallgather, own, count, MPI_INT, all, count, MPI_INT, comm);
    case 1:
        return NOW_OR_LATER(Allgatherv, Iallgatherv, own, count, MPI_INT, all, places.counts,
                            places.offsets, MPI_INT, comm);
    case 2:
        return NOW_OR_LATER(Alltoall, Ialltoall, all, count, type, all, count, type, comm);
    case 3:
        return NOW_OR_LATER(Alltoallv, Ialltoallv, all, places.counts, places.offsets, type, all,
                            places.counts, places.offsets, type, comm);
    case 4:
        return NOW_OR_LATER(Alltoallw, Ialltoallw, all, bytes.counts, bytes.offsets, types, all,
                            bytes.counts, bytes.offsets, types, comm);
    case 5:
        return NOW_OR_LATER(Allreduce, Iallreduce, all, all, count, MPI_INT, MPI_BOR, comm);
    case 6:
        return NOW_OR_LATER(Scan, Iscan, all, all, count, MPI_INT, MPI_BOR, comm);
    default:
        return NOW_OR_LATER(Reduce_scatter_block, Ireduce_scatter_block, all, all, count, MPI_INT,
                            MPI_BOR, comm);
    }
}

/* The input is the output. Where that is accepted the data is a race, so only the error counts. */
void step_aliased(void)
{
    enum { ROOTED_FORMS = 4, FORMS = ROOTED_FORMS + 8 };
    MPI_Datatype strided;
    MUST(MPI_Type_vector(2, 1, 2, MPI_INT, &strided));
    strided = keep_type(strided);
    MPI_Datatype type = CHANCE(2) ? MPI_INT : strided;
    int count = 2 + pick(3), form = pick(FORMS);
    struct buffer *buffer = buffer_for((count + 1) * world_size, strided);
    MPI_Comm comm;
    MUST(MPI_Comm_dup(world, &comm));
    note("  form %d", form);
    note_error("aliased", form < ROOTED_FORMS ? alias_at_root(form, buffer->data, count, type)
                                              : alias_everywhere(form - ROOTED_FORMS, buffer->data,
                                                                 count, type, comm));
    buffer_refill(buffer);
    MUST(MPI_Comm_free(&comm));
}
