/* SPDX-License-Identifier: BSD-3-Clause */
#include "everywhere.h"

#include "../error.h"
#include "../layer.h"
#include "../node/wait.h"
#include "network.h"
#include "roll_call.h"

static bool all_run_the_layer(uint64_t timeout)
{
    if (layer.everywhere != SETTING_AUTO) {
        return layer.everywhere == SETTING_ON;
    }
    int world_size;
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &world_size);
    return node.size > 0 && node.size < world_size && roll_call(timeout);
}

static bool completes_in_time(MPI_Request *request, uint64_t timeout)
{
    uint64_t deadline = wait_clock() + timeout;
    struct wait wait = {0};
    int done = 0;
    while (REAL(MPI_Test)(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (wait_pause(&wait) && wait.now > deadline) {
            break;
        }
    }
    return done;
}

int everywhere_agree(const char *call, uint64_t *across_size)
{
    /* Static, since a collective cannot be taken back. Signed, since some libraries compare
     * unsigned numbers as if they were. */
    static int64_t size;
    uint64_t timeout = (uint64_t) layer.everywhere_timeout_ms * 1000000;
    *across_size = NEVER_ACROSS;
    if (!all_run_the_layer(timeout)) {
        return MPI_SUCCESS;
    }
    /* Nonblocking, so that it cannot meet the first MPI_Allreduce of a rank without the layer. */
    MPI_Request request;
    size = node.size > 0 && network_prepare() ? (int64_t) layer.node_first_size : INT64_MAX;
    int error = REAL(MPI_Iallreduce)(MPI_IN_PLACE, &size, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD,
                                     &request);
    if (error == MPI_SUCCESS && !completes_in_time(&request, timeout)) {
        return error_raise(
            ON_NOTHING, call, MPI_ERR_OTHER,
            layer.everywhere == SETTING_ON
                ? "mpi_everywhere is true, but a rank has not answered within "
                  "mpi_everywhere_timeout_ms; give every rank the layer and that setting"
                : "a rank answered the roll call, but not again within mpi_everywhere_timeout_ms; "
                  "if the launcher's name service has failed, set mpi_everywhere to true or false");
    }
    if (layer.everywhere == SETTING_AUTO) {
        roll_call_end();
    }
    if (error == MPI_SUCCESS && size < INT64_MAX && network_open()) {
        *across_size = (uint64_t) size;
    }
    return error;
}
