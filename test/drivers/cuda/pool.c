/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory pools. As on the real driver, importing a pool or a pointer again gives the same handle,
 * which the first release ends; here that second import also counts as a misuse. */
#include "pool.h"

#include "handle.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_POOLS = 16, MAX_POINTERS = 64 };

struct CUmemPoolHandle_st {
    bool in_use, imported;
    int fd;      /* stands for the pool; -1 if it cannot be exported */
    ino_t inode; /* of that file */
    struct {
        void *base;
        uint64_t owners_id;
    } pointers[MAX_POINTERS]; /* those imported */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUmemPoolHandle_st default_pool = {.in_use = true, .fd = -1};
static struct CUmemPoolHandle_st pools[MAX_POOLS];

static CUresult allocate_from(CUmemoryPool pool, size_t size, CUstream stream, CUdeviceptr *address)
{
    sim_stream_t engine;
    if (!pools_supported()) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    CHECK(engine_stream(stream, &engine));
    return allocate((struct sim_region){.origin = AGATE_ORIGIN_POOL,
                                        .shareable = pool->fd >= 0,
                                        .tag = (uintptr_t) pool,
                                        .size = size},
                    address);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    return ENTRY(allocate_from(&default_pool, bytesize, hStream, dptr));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    return ENTRY(allocate_from(pool, bytesize, hStream, dptr));
}

static CUresult free_async(void *ptr, CUstream stream)
{
    struct sim_region region;
    sim_stream_t engine;
    if (!pools_supported()) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (!sim_query(ptr, &region) || region.origin != AGATE_ORIGIN_POOL) {
        sim_note_misuse();
        return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK(engine_stream(stream, &engine));
    return from_engine(sim_release_async(ptr, engine));
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    return ENTRY(free_async((void *) (uintptr_t) dptr, hStream));
}

/* `fd` is the pool's own, or for an import the exporter's. */
static CUresult add_pool(int fd, bool imported, CUmemoryPool *added)
{
    struct stat file = {0};
    if (fd >= 0 && fstat(fd, &file) != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *added = NULL;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_POOLS; i++) {
        if (imported && pools[i].in_use && pools[i].inode == file.st_ino) {
            sim_note_misuse();
        }
        if (*added == NULL && !pools[i].in_use) {
            pools[i] =
                (struct CUmemPoolHandle_st){true, imported, imported ? -1 : fd, file.st_ino, {{0}}};
            *added = &pools[i];
        }
    }
    pthread_mutex_unlock(&lock);
    return *added != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult create_pool(CUmemoryPool *pool, const CUmemPoolProps *props)
{
    int fd = -1;
    if (props->handleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
        CHECK(from_engine(sim_create_backing(0, &fd)));
    }
    return add_pool(fd, false, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    return ENTRY(pools_supported() ? create_pool(pool, poolProps) : CUDA_ERROR_NOT_SUPPORTED);
}

static CUresult check_pool(CUmemoryPool pool)
{
    if (!pool->in_use) {
        sim_note_misuse();
    }
    return pool->in_use ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    CUresult result = check_pool(pool);
    pthread_mutex_lock(&lock);
    if (result == CUDA_SUCCESS && pool->fd >= 0) {
        close(pool->fd);
    }
    pool->in_use = false;
    pthread_mutex_unlock(&lock);
    return ENTRY(result);
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    return ENTRY(count == 1 && is_device(map->location.id) ? check_pool(pool)
                                                           : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    bool valid = handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0;
    return ENTRY(valid ? duplicate_fd(pool->fd, handle_out) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle,
                                            CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    bool valid = handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0;
    return ENTRY(valid ? add_pool((int) (intptr_t) handle, true, pool_out)
                       : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr)
{
    return ENTRY(handle_of_memory(ptr, AGATE_ORIGIN_POOL, shareData_out));
}

static CUresult import_pointer(CUdeviceptr *address, CUmemoryPool pool, const void *data)
{
    struct lent_file handle = file_handle_read(data);
    CHECK(check_pool(pool));
    CHECK(handle_open_memory(handle, AGATE_ORIGIN_POOL, (uintptr_t) pool, address));
    bool listed = false;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_POINTERS; i++) {
        if (pool->pointers[i].base != NULL && pool->pointers[i].owners_id == handle.id) {
            sim_note_misuse();
        }
        if (pool->pointers[i].base == NULL && !listed) {
            pool->pointers[i].base = (void *) (uintptr_t) *address;
            pool->pointers[i].owners_id = handle.id;
            listed = true;
        }
    }
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    return ENTRY(import_pointer(ptr_out, pool, shareData));
}

CUresult pool_free_imported(const struct sim_region *region)
{
    CUmemoryPool pool = (CUmemoryPool) region->tag;
    CHECK(check_pool(pool));
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MAX_POINTERS; i++) {
        if (pool->pointers[i].base == region->base) {
            pool->pointers[i].base = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return from_engine(sim_release(region->base));
}
