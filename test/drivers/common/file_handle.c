/* SPDX-License-Identifier: BSD-3-Clause */
#include "file_handle.h"

#include "placement.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HANDLE_SIZE = 64 };

static sim_result_t write_handle(struct lent_file handle, void *out)
{
    struct stat file;
    if (fstat(handle.fd, &file) != 0) {
        return SIM_INVALID;
    }
    handle.pid = getpid();
    handle.inode = file.st_ino;
    memset(out, 0, HANDLE_SIZE);
    memcpy(out, &handle, sizeof handle);
    return SIM_OK;
}

sim_result_t file_handle_of_region(const struct sim_region *region, void *out)
{
    struct lent_file handle = {
        .size = region->size, .id = region->id, .gpu = placement_gpu(region->device)};
    sim_result_t result =
        region->shareable ? sim_lend_file(region->base, &handle.fd) : SIM_NOT_SHAREABLE;
    return result == SIM_OK ? write_handle(handle, out) : result;
}

sim_result_t file_handle_of_event(sim_event_t event, void *out)
{
    int fd;
    sim_result_t result = sim_event_lend_file(event, &fd);
    return result == SIM_OK ? write_handle((struct lent_file){.fd = fd}, out) : result;
}

struct lent_file file_handle_read(const void *bytes)
{
    struct lent_file handle;
    memcpy(&handle, bytes, sizeof handle);
    return handle;
}

static int open_file(struct lent_file handle)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
    if (handle.pid == getpid() || stat(path, &file) != 0 || file.st_ino != handle.inode) {
        return -1;
    }
    return open(path, O_RDWR | O_CLOEXEC);
}

sim_result_t file_handle_open_region(struct lent_file handle, struct sim_region request, void **ptr)
{
    int fd = open_file(handle);
    if (fd < 0) {
        return SIM_BAD_HANDLE;
    }
    request.imported = true;
    request.holder = handle.gpu;
    request.size = handle.size;
    sim_result_t result = sim_import(&request, fd, ptr);
    close(fd);
    return result;
}

sim_result_t file_handle_open_event(struct lent_file handle, sim_context_t context,
                                    sim_event_t *event)
{
    int fd = open_file(handle);
    if (fd < 0) {
        return SIM_BAD_HANDLE;
    }
    sim_result_t result = sim_event_import(context, fd, event);
    close(fd);
    return result;
}
