/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Pack, MPI_Unpack and their external32 forms, with either buffer on a device. */
#ifndef AGATE_MPI_P2P_PACK_H
#define AGATE_MPI_P2P_PACK_H

#include "transport/stage.h"

/* Points at the call's arguments. */
struct packing {
    struct operand data;
    const void **packed;
    MPI_Count capacity;
    MPI_Count position;
    const char *representation; /* NULL for the library's own */
    bool unpack;
    struct stage *packed_stage;
};

/* Returns true if it has done the job itself, and moved `position`. Otherwise the buffers are
 * staged for the library. */
bool packing_prepare(struct call *call, struct packing *packing);

/* Ends the call, given the position that it has reached. */
int packing_conclude(struct call *call, const struct packing *packing, MPI_Count position);

#endif
