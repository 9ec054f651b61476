/* SPDX-License-Identifier: BSD-3-Clause */
/* Tests for a GPU-aware MPI as programs do, in C or C++. WANTS_CUDA and WANTS_ROCM say which
 * components were built. */
#ifdef MPIX_FIRST
#include <agate/mpix.h>
#endif

#include <mpi.h>
#if defined(WANTS_CUDA) || defined(WANTS_ROCM)
#include <mpi-ext.h>
#endif

#include <agate/mpix.h>

#if defined(WANTS_CUDA) && (MPIX_CUDA_AWARE_SUPPORT != 1 || OMPI_HAVE_MPI_EXT_CUDA != 1)
#error "not CUDA-aware"
#endif
#if defined(WANTS_ROCM) && (MPIX_ROCM_AWARE_SUPPORT != 1 || OMPI_HAVE_MPI_EXT_ROCM != 1)
#error "not ROCm-aware"
#endif
#if defined(OPEN_MPI) && !defined(OMPI_HAVE_MPI_EXT)
#error "the library's own <mpi-ext.h> is hidden"
#endif

int main(void)
{
    int answers = 0;
#ifdef WANTS_CUDA
    answers += MPIX_Query_cuda_support();
#endif
#ifdef WANTS_ROCM
    answers += MPIX_Query_rocm_support();
#endif
    return answers;
}
