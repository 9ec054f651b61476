/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Pack, MPI_Unpack and their external32 forms, with either buffer on a device. */
#include "interpose.h"

#include "../datatype/contents.h"

#include <limits.h>

struct packing {
    struct operand data;
    const void **packed;
    MPI_Count capacity;
    MPI_Count position;
    const char *representation; /* NULL for the library's own */
    bool unpack;
    struct stage *packed_stage;
};

/* The most that one element can take up, or 0 if the library will not say. */
static MPI_Count packed_size(const struct call *call, const struct packing *packing,
                             const struct datatype *type)
{
    if (packing->representation) {
        MPI_Aint size = 0;
        REAL(MPI_Pack_external_size)(packing->representation, 1, type->handle, &size);
        return size;
    }
    int size = 0;
    if (type->size <= INT_MAX) {
        REAL(MPI_Pack_size)(1, type->handle, call->subject.comm, &size);
    }
    return size;
}

static void copy_unstaged(struct call *call, struct packing *packing, struct datatype *type,
                          char *packed)
{
    struct region data = {0}, bytes = {.base = packed};
    if (call_accepts_type(call, type) &&
        call_check(call, region_init(&data, *packing->data.address, packing->data.count, type)) &&
        call_check(call,
                   region_copy(packing->unpack ? &data : &bytes, packing->unpack ? &bytes : &data,
                               (struct range){0, data.size}))) {
        packing->position += (MPI_Count) data.size;
        report_count(ROUTE_DEVICE_PACK, data.size);
    }
    region_release(&data);
}

/* Returns true if it has done the job itself; otherwise the buffers are staged for the library. */
static bool prepare(struct call *call, struct packing *packing)
{
    struct place data = call_locate(call, &packing->data);
    MPI_Count room = packing->capacity - packing->position;
    if (!data.type || packing->position < 0 || room < 0) {
        return false;
    }
    const void *window = address_plus(*packing->packed, packing->position);
    struct operand bytes = OPERAND(window, room, (MPI_Datatype){MPI_BYTE});
    struct place packed = call_locate(call, &bytes);
    if (call->error != MPI_SUCCESS || (!data.device && !packed.device)) {
        return false;
    }
    /* Before the library is asked for the size, which Open MPI does not survive if it is
     * uncommitted. */
    if (data.type->layout && !call_accepts_type(call, data.type)) {
        return false;
    }

    /* Unless the library adds a header or converts, its packed form is the same as libagate's. */
    MPI_Count each = packed_size(call, packing, data.type);
    bool fits = each > 0 && packing->data.count <= room / each;
    if (fits && each == data.type->size && !packing->representation) {
        copy_unstaged(call, packing, data.type, (char *) window);
        return true;
    }

    /* What does not fit is an error, or with some libraries a shorter copy: read all that may be
     * written, so that either way the user gets back what the library left there. */
    unsigned written = STAGE_WRITE | (fits ? 0 : STAGE_READ);
    if (data.device) {
        call_stage_at(call, &packing->data, data, packing->unpack ? written : STAGE_READ);
    }
    if (packed.device) {
        /* As much as the data needs even if the user has less room: MPICH 4.0 does not check. */
        if (each == 0 || __builtin_mul_overflow(packing->data.count, each, &bytes.count)) {
            bytes.count = room;
        }
        struct stage *stage =
            call_stage_at(call, &bytes, packed, packing->unpack ? STAGE_READ : written);
        if (stage) {
            range_limit(&stage->load, room);
            range_limit(&stage->store, room);
        }
        packing->packed_stage = stage;
        *packing->packed = address_plus(window, -packing->position);
    }
    return false;
}

static int conclude(struct call *call, const struct packing *packing, MPI_Count position)
{
    if (packing->packed_stage) {
        range_limit(&packing->packed_stage->store, position - packing->position);
    }
    return call_end(call);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define PACKING(name, subject, datarep, unpacks, parameters, arguments)                            \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE_IF_LARGE(name, subject)                                                            \
        if (!position) {                                                                           \
            return REAL(name) arguments;                                                           \
        }                                                                                          \
        struct call call = CALL(name, subject);                                                    \
        struct packing packing = {OPERAND(data, count, type), (const void **) &packed, size,       \
                                  *position, datarep, unpacks, NULL};                              \
        if (prepare(&call, &packing)) {                                                            \
            *position = (__typeof__(*position)) packing.position;                                  \
        } else if (call_begin(&call)) {                                                            \
            call.error = REAL(name) arguments;                                                     \
        } else {                                                                                   \
            call_skip(&call);                                                                      \
        }                                                                                          \
        return conclude(&call, &packing, *position);                                               \
    }

#define PACK(name, Count, ...)                                                                     \
    PACKING(name, ON_COMM(comm), NULL, false,                                                      \
            (const void *data, Count count, MPI_Datatype type, void *packed, Count size,           \
             Count *position, MPI_Comm comm),                                                      \
            (data, count, type, packed, size, position, comm))

#define UNPACK(name, Count, ...)                                                                   \
    PACKING(name, ON_COMM(comm), NULL, true,                                                       \
            (const void *packed, Count size, Count *position, void *data, Count count,             \
             MPI_Datatype type, MPI_Comm comm),                                                    \
            (packed, size, position, data, count, type, comm))

#define PACK_EXTERNAL(name, Count, Size)                                                           \
    PACKING(name, ON_NOTHING, datarep, false,                                                      \
            (const char *datarep, const void *data, Count count, MPI_Datatype type, void *packed,  \
             Size size, Size *position),                                                           \
            (datarep, data, count, type, packed, size, position))

#define UNPACK_EXTERNAL(name, Count, Size)                                                         \
    PACKING(name, ON_NOTHING, datarep, true,                                                       \
            (const char *datarep, const void *packed, Size size, Size *position, void *data,       \
             Count count, MPI_Datatype type),                                                      \
            (datarep, packed, size, position, data, count, type))

EACH_WIDTH(PACK, MPI_Pack, )
EACH_WIDTH(UNPACK, MPI_Unpack, )
PACK_EXTERNAL(MPI_Pack_external, int, MPI_Aint)
UNPACK_EXTERNAL(MPI_Unpack_external, int, MPI_Aint)
PACK_EXTERNAL(MPI_Pack_external_c, MPI_Count, MPI_Count)
UNPACK_EXTERNAL(MPI_Unpack_external_c, MPI_Count, MPI_Count)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
