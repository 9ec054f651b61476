/* SPDX-License-Identifier: BSD-3-Clause */
#include "file_handle.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HANDLE_SIZE = 64 };

static sim_result_t write_handle(int fd, uint64_t size, uint64_t id, void *out)
{
    struct stat file;
    if (fstat(fd, &file) != 0) {
        return SIM_INVALID;
    }
    struct lent_file handle = {getpid(), fd, file.st_ino, size, id};
    memset(out, 0, HANDLE_SIZE);
    memcpy(out, &handle, sizeof handle);
    return SIM_OK;
}

sim_result_t file_handle_of_region(const struct sim_region *region, void *out)
{
    int fd;
    sim_result_t result = region->shareable ? sim_lend_file(region->base, &fd) : SIM_NOT_SHAREABLE;
    return result == SIM_OK ? write_handle(fd, region->size, region->id, out) : result;
}

sim_result_t file_handle_of_event(sim_event_t event, void *out)
{
    int fd;
    sim_result_t result = sim_event_lend_file(event, &fd);
    return result == SIM_OK ? write_handle(fd, 0, 0, out) : result;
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
