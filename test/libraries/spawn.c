/* SPDX-License-Identifier: BSD-3-Clause */
/* Spawns copies of itself, and broadcasts a device buffer to them.
 * Usage: spawn one|several|in-path CHILD-COMMAND... */
#include <agate/agate.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last rank is the root, and the others give arguments that must not be read. */
static MPI_Comm spawn(const char *how, char **command)
{
    int rank, size;
    MPI_Comm children;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int root = size - 1;
    if (strcmp(how, "several") == 0) {
        char *programs[] = {command[0], command[0]};
        char **words[] = {command + 1, (char *[]){"second one", NULL}};
        MPI_Comm_spawn_multiple(2, rank == root ? programs : NULL, rank == root ? words : NULL,
                                (int[]){1, 1}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, root,
                                MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
        return children;
    }
    MPI_Info info;
    MPI_Info_create(&info);
    if (strcmp(how, "in-path") == 0) {
        MPI_Info_set(info, "path", *command++);
    }
    MPI_Comm_spawn(rank == root ? command[0] : "", command[1] ? command + 1 : MPI_ARGV_NULL, 1,
                   info, root, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    return children;
}

int main(int argc, char **argv)
{
    int rank, value = 0;
    agate_device_t *device;
    void *buffer;
    MPI_Comm link;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&link);
    if (agate_init() != AGATE_SUCCESS || agate_device_get(0, &device) != AGATE_SUCCESS ||
        agate_mem_alloc(device, sizeof value, &buffer) != AGATE_SUCCESS) {
        return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    if (link == MPI_COMM_NULL) {
        link = spawn(argv[1], argv + 2);
        agate_copy(buffer, &(int){42}, sizeof value);
        MPI_Bcast(buffer, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, link);
    } else {
        MPI_Bcast(buffer, 1, MPI_INT, 0, link);
        MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        agate_copy(&value, buffer, sizeof value);
        printf("child %d got %d, and the argument '%s'\n", rank, value, argc > 1 ? argv[1] : "");
        fflush(stdout);
    }
    MPI_Comm_disconnect(&link);
    agate_mem_free(buffer);
    agate_finalize();
    return MPI_Finalize();
}
