/* SPDX-License-Identifier: BSD-3-Clause */
/* What goes into a driver's 64-byte IPC handles: the name of a file that the owner has open. */
#ifndef TEST_DRIVERS_COMMON_FILE_HANDLE_H
#define TEST_DRIVERS_COMMON_FILE_HANDLE_H

#include "components/sim/engine/engine.h"

struct lent_file {
    int pid, fd;
    uint64_t inode; /* tells the file from a later one with the same number */
    uint64_t size, id;
    int gpu; /* that holds the memory */
};

/* Both fill 64 bytes at `out`. */
sim_result_t file_handle_of_region(const struct sim_region *region, void *out);
sim_result_t file_handle_of_event(sim_event_t event, void *out);

struct lent_file file_handle_read(const void *bytes);

/* A process cannot open its own handle. `request` needs no size. */
sim_result_t file_handle_open_region(struct lent_file handle, struct sim_region request,
                                     void **ptr);
sim_result_t file_handle_open_event(struct lent_file handle, sim_context_t context,
                                    sim_event_t *event);

#endif
