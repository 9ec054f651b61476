/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/everywhere.h"

#include "base/backoff.h"
#include "boot/discovery.h"
#include "coll/network.h"
#include "core/comm.h"

/* `world` is NULL if this rank's messages stay with the library. */
static bool all_run_the_layer(const struct comm *world, uint64_t timeout)
{
    if (layer.everywhere != SETTING_AUTO) {
        return layer.everywhere == SETTING_ON;
    }
    return world && world->local_count < world->peer_count &&
           discovery_finds_all(world->local_count, timeout);
}

static bool completes_in_time(MPI_Request *request, uint64_t timeout)
{
    uint64_t deadline = clock_ns() + timeout;
    struct backoff backoff = {0};
    int done = 0;
    while (REAL(MPI_Test)(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (backoff_pause(&backoff) && backoff.now > deadline) {
            break;
        }
    }
    return done;
}

int everywhere_agree(const char *call)
{
    /* Static, since a collective cannot be taken back. Signed, since some libraries compare
     * unsigned numbers as if they were. */
    static int64_t size;
    uint64_t timeout = (uint64_t) layer.everywhere_timeout_ms * 1000000;
    const struct comm *world = comm_find(MPI_COMM_WORLD);
    world = world && world->id != 0 ? world : NULL;
    if (!all_run_the_layer(world, timeout)) {
        return MPI_SUCCESS;
    }
    /* Nonblocking, so that it cannot meet the first MPI_Allreduce of a rank without the layer. */
    MPI_Request request;
    size = world && network_prepare() ? (int64_t) layer.node_first_size : INT64_MAX;
    int error = REAL(MPI_Iallreduce)(MPI_IN_PLACE, &size, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD,
                                     &request);
    if (error == MPI_SUCCESS && !completes_in_time(&request, timeout)) {
        return error_raise(
            ON_NOTHING, call, MPI_ERR_OTHER,
            layer.everywhere == SETTING_ON
                ? "mpi_everywhere is true, but a rank has not answered within "
                  "mpi_everywhere_timeout_ms; give every rank the layer and that setting"
                : "a rank said that it runs the layer, but did not answer again within "
                  "mpi_everywhere_timeout_ms; "
                  "if the launcher's name service has failed, set mpi_everywhere to true or false");
    }
    if (layer.everywhere == SETTING_AUTO) {
        discovery_end();
    }
    if (error == MPI_SUCCESS && size < INT64_MAX && world) {
        network_open(world->local[0].rank, (uint64_t) size);
    }
    return error;
}
