/* SPDX-License-Identifier: BSD-3-Clause */
/* The CUDA driver as the benchmarks call it: bound at run time, and fatal when it fails. */
#ifndef BENCH_CUDA_CALLS_H
#define BENCH_CUDA_CALLS_H

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static inline void *cuda_symbol(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *symbol = library != NULL ? dlsym(library, name) : NULL;
    if (symbol == NULL) {
        fprintf(stderr, "this benchmark needs an NVIDIA GPU: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

#define CU_STRING(name) #name
#define CU(function, ...)                                                                          \
    do {                                                                                           \
        static __typeof__(function) *bound_;                                                       \
        bound_ = bound_ != NULL ? bound_ : (__typeof__(bound_)) cuda_symbol(CU_STRING(function));  \
        CUresult result_ = bound_(__VA_ARGS__);                                                    \
        if (result_ != CUDA_SUCCESS) {                                                             \
            fprintf(stderr, "%s: CUDA error %d\n", #function, (int) result_);                      \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

static inline void cuda_start(void)
{
    CUcontext context;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
}

static inline char *cuda_alloc(size_t size)
{
    CUdeviceptr address;
    CU(cuMemAlloc, &address, size);
    return (char *) address;
}

#endif
