/* SPDX-License-Identifier: BSD-3-Clause */
/* Stages the buffers of a reduction. If the library cannot reduce the program's datatype, it gets
 * an array of the basic type, and in place of 16-bit floats it gets floats, which are rounded once.
 * Every rank then stages, even one whose buffers are in host memory. */
#ifndef AGATE_MPI_TRANSPORT_REDUCTION_H
#define AGATE_MPI_TRANSPORT_REDUCTION_H

#include "transport/stage.h"

/* What the library gets. A zeroed one leaves the program's datatype as it is. */
struct conversion {
    const struct datatype *type;
    MPI_Count factor; /* its elements in one of the program's */
    enum half half;
};

/* `all_convert` says that every rank of the reduction is known to run the layer. */
struct conversion conversion_for(struct call *call, MPI_Datatype type, MPI_Op op, bool all_convert);

/* As call_stage(), but leaves the operand's datatype and count for the caller to convert. */
struct stage *call_stage_reduced(struct call *call, const struct operand *operand, unsigned how,
                                 const struct conversion *conversion);

/* The library's count for one of the program's. Fails the call if that is more than `most`. */
MPI_Count call_convert_count(struct call *call, MPI_Count count, MPI_Count most,
                             const struct conversion *conversion);

#endif
