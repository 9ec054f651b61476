/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: visible LIST. Asks in every way whether MPI takes CUDA memory, only then sets
 * CUDA_VISIBLE_DEVICES to LIST, and prints the answers and how many devices the driver shows. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* MPI 3.1 lacks the successors */

static int ask(const char *query)
{
    return ((int (*)(void)) dlsym(RTLD_DEFAULT, query))();
}

static int lists_cuda(void)
{
    char kinds[MPI_MAX_INFO_VAL] = "";
    MPI_Info info;
    int found;
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_get(info, "mpi_memory_alloc_kinds", sizeof kinds - 1, kinds, &found);
    MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", "cuda:device");
    MPI_Comm_set_info(MPI_COMM_SELF, info);
    MPI_Info_free(&info);
    return strstr(kinds, "cuda") != NULL;
}

static int count_devices(void)
{
    int count = 0;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver && ((int (*)(unsigned)) dlsym(driver, "cuInit"))(0) == 0) {
        ((int (*)(int *)) dlsym(driver, "cuDeviceGetCount"))(&count);
    }
    return count;
}

int main(int argc, char **argv)
{
    int early = ask("MPIX_Query_cuda_support");
    MPI_Init(&argc, &argv);
    int late = ask("MPIX_Query_cuda_support"), listed = lists_cuda();
    int others = ask("MPIX_Query_rocm_support") + ask("MPIX_Query_ze_support");
#ifdef MPIX_GPU_SUPPORT_CUDA
    int by_type = 0;
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &by_type);
    late = late == by_type ? late : -1;
#endif
    setenv("CUDA_VISIBLE_DEVICES", argc > 1 ? argv[1] : "", 1);
    int devices = count_devices();
    printf("early %d, late %d, listed %d, others %d, devices %d, then %d\n", early, late, listed,
           others, devices, ask("MPIX_Query_cuda_support"));
    return MPI_Finalize();
}
