/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/everywhere.h"

#include "base/backoff.h"
#include "boot/discovery.h"
#include "boot/network.h"
#include "core/comm.h"
#include "core/engine.h"
#include "transport/gpu_support.h"

/* The largest value of any rank counts. */
enum term {
    IS_UNABLE,
    LACKS_PIPELINE,
    LACKS_DIRECT,
    LACKS_THREADS,
    LACKS_NCCL,
    LACKS_REPORT,
    PIPELINE_SIZE,
    CHUNK_SIZE,
    COLLECTIVE_SIZE,
    LEADERS,
    NEGATED_REDUCER,
    TERMS
};

/* `world` is NULL if this rank's messages stay with the library. */
static bool all_run_the_layer(const struct comm *world, uint64_t timeout)
{
    bool asks = world && layer.everywhere == SETTING_AUTO && !comm_is_within_node(world);
    bool are_found =
        discovery_finds_all(asks ? world->local : NULL, asks ? world->local_count : 0, timeout);
    return are_found || layer.everywhere == SETTING_ON;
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

static void propose(int64_t terms[TERMS], bool is_able)
{
    bool is_direct = is_able && library_takes_any_device();
    terms[IS_UNABLE] = !is_able;
    terms[LACKS_PIPELINE] = is_direct || layer.pipeline_size == 0;
    terms[LACKS_DIRECT] = !is_direct;
    terms[LACKS_THREADS] = !engine.is_thread_multiple;
    terms[LACKS_NCCL] = layer.backend != BACKEND_NCCL;
    terms[LACKS_REPORT] = !layer.active || !layer.reports_on_job;
    terms[PIPELINE_SIZE] = (int64_t) layer.pipeline_size;
    terms[CHUNK_SIZE] = (int64_t) layer.chunk_size;
    terms[COLLECTIVE_SIZE] = (int64_t) layer.node_first_size;
    terms[LEADERS] = layer.leaders;
    terms[NEGATED_REDUCER] = -(int64_t) library_reducer();
}

static void open_network(const int64_t terms[TERMS])
{
    MPI_Comm parent = MPI_COMM_WORLD;
    comm_copying.ignored = &parent;
    network_open((struct network){.pipelines = !terms[LACKS_PIPELINE],
                                  .is_direct = !terms[LACKS_DIRECT],
                                  .is_thread_multiple = !terms[LACKS_THREADS],
                                  .wants_nccl = !terms[LACKS_NCCL],
                                  .pipeline_size = (size_t) terms[PIPELINE_SIZE],
                                  .chunk_size = (size_t) terms[CHUNK_SIZE],
                                  .collective_size = (size_t) terms[COLLECTIVE_SIZE],
                                  .leaders = (int) terms[LEADERS],
                                  .reducer = (int) -terms[NEGATED_REDUCER]});
    comm_copying.ignored = NULL;
}

int everywhere_agree(const char *call)
{
    /* Static, since a collective cannot be taken back. Signed, since some libraries compare
     * unsigned numbers as if they were. */
    static int64_t terms[TERMS];
    enum { USUAL_TIMEOUT_MS = 120000 }; /* for a rank whose parameters could not be read */
    uint64_t timeout =
        (uint64_t) (layer.active ? layer.everywhere_timeout_ms : USUAL_TIMEOUT_MS) * 1000000;
    const struct comm *world = comm_find(MPI_COMM_WORLD);
    world = world && world->id != 0 ? world : NULL;
    if (!all_run_the_layer(world, timeout)) {
        return MPI_SUCCESS;
    }
    /* Nonblocking, so that it cannot meet the first MPI_Allreduce of a rank without the layer. */
    MPI_Request request;
    propose(terms, world != NULL);
    int error = REAL(MPI_Iallreduce)(MPI_IN_PLACE, terms, TERMS, MPI_INT64_T, MPI_MAX,
                                     MPI_COMM_WORLD, &request);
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
    discovery_end();
    layer.all_report = error == MPI_SUCCESS && !terms[LACKS_REPORT];
    if (error == MPI_SUCCESS && !terms[IS_UNABLE]) {
        open_network(terms);
    }
    return error;
}
