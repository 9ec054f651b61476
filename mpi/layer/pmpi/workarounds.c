/* SPDX-License-Identifier: BSD-3-Clause */
#include "workarounds.h"

#include "../abi.h"
#include "../library.h"

#include <string.h>

#define UNALTERED(name) ((__typeof__(&P##name)) LOOKED_UP_ONCE(library_own_function("P" #name)))

/* The layer stages nothing for MPI_PROC_NULL, but MPICH 3 packs a buffered send before it looks at
 * the destination. To no process, a standard send does the same and reads nothing. */
static int bsend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    return (peer == MPI_PROC_NULL ? REAL(MPI_Send) : UNALTERED(MPI_Bsend))(buffer, count, type,
                                                                           peer, tag, comm);
}

static int ibsend(const void *buffer, int count, MPI_Datatype type, int peer, int tag,
                  MPI_Comm comm, MPI_Request *request)
{
    return (peer == MPI_PROC_NULL ? REAL(MPI_Isend) : UNALTERED(MPI_Ibsend))(
        buffer, count, type, peer, tag, comm, request);
}

static int bsend_init(const void *buffer, int count, MPI_Datatype type, int peer, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    return (peer == MPI_PROC_NULL ? REAL(MPI_Send_init) : UNALTERED(MPI_Bsend_init))(
        buffer, count, type, peer, tag, comm, request);
}

void *workaround_for(const char *name)
{
    static const struct {
        enum abi abi;
        const char *name;
        void *function;
    } workarounds[] = {
        {ABI_MPICH, "PMPI_Bsend", (void *) bsend},
        {ABI_MPICH, "PMPI_Ibsend", (void *) ibsend},
        {ABI_MPICH, "PMPI_Bsend_init", (void *) bsend_init},
    };
    for (size_t i = 0; i < sizeof workarounds / sizeof *workarounds; i++) {
        if (workarounds[i].abi == LAYER_ABI && strcmp(workarounds[i].name, name) == 0) {
            return workarounds[i].function;
        }
    }
    return NULL;
}
