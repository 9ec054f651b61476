/* SPDX-License-Identifier: BSD-3-Clause */
/* The queries by which applications detect a GPU-aware MPI. They work before MPI_Init too. */
#include "api/interpose.h"
#include "transport/gpu_support.h"

static bool layer_recognises(enum vendor vendor)
{
    if (agate_init_with(AGATE_INIT_PASSIVE) != AGATE_SUCCESS) {
        return false;
    }
    bool available = vendor_is_available(vendor);
    agate_finalize();
    return available;
}

/* Memory that the layer does not recognise goes to the library, which may. */
static int supports(enum vendor vendor)
{
    return layer_recognises(vendor) || library_claims(vendor);
}

#define QUERY(name, vendor)                                                                        \
    INTERPOSE_EVEN_IF_FORKED(name, (void), ())                                                     \
    {                                                                                              \
        return supports(vendor);                                                                   \
    }

QUERY(MPIX_Query_cuda_support, VENDOR_CUDA)
QUERY(MPIX_Query_rocm_support, VENDOR_ROCM)
QUERY(MPIX_Query_hip_support, VENDOR_ROCM)
QUERY(MPIX_Query_ze_support, VENDOR_ZE)

#ifdef MPICH_ABI
INTERPOSE(MPIX_GPU_query_support, (int type, int *supported), (type, supported))
{
    enum vendor vendor = vendor_of_mpich_type(type);
    if (vendor == VENDOR_COUNT || !supported) {
        return error_raise(ON_NOTHING, "MPIX_GPU_query_support", MPI_ERR_ARG,
                           supported ? "there is no such type of GPU"
                                     : "a pointer argument is null");
    }
    *supported = supports(vendor);
    return MPI_SUCCESS;
}
#endif
