/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Pack, MPI_Unpack and their external32 forms, with either buffer on a device. */
#include "p2p/pack.h"
#include "api/interpose.h"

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
        if (packing_prepare(&call, &packing)) {                                                    \
            *position = (__typeof__(*position)) packing.position;                                  \
        } else if (call_begin(&call, false)) {                                                     \
            call.error = REAL(name) arguments;                                                     \
        }                                                                                          \
        return packing_conclude(&call, &packing, *position);                                       \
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
