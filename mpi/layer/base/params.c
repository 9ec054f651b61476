/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/params.h"

static const agate_param_spec_t specs[] = {
    {.name = "mpi_pinned_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "512m",
     .help = "The most pinned memory that the MPI layer holds for staging. Past it, "
             "staging is pageable and slower.",
     .min = 0,
     .max = INT64_MAX},
    {.name = "mpi_direct",
     .type = AGATE_PARAM_TRISTATE,
     .default_text = "auto",
     .help = "Hand contiguous device buffers bound for other nodes straight to the MPI library. "
             "\"auto\" does so if the library's transport is known to take them."},
    {.name = "mpi_node_route",
     .type = AGATE_PARAM_CHOICE,
     .default_text = "auto",
     .choices = "auto,peer,pool,ring,off",
     .help = "How device data travels between the ranks of a node: straight from the sender's "
             "buffer (peer), through the device pool, through the ring in pinned shared memory, "
             "or staged through the MPI library (off)."},
    {.name = "mpi_buffers_ready",
     .type = AGATE_PARAM_BOOL,
     .default_text = "false",
     .help = "A promise that the program finishes its work on a buffer before an MPI call, on the "
             "default stream too. Calls then do not wait for that stream."},
    {.name = "mpi_device_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "256m",
     .help = "The most device memory that a rank holds for its pool, which carries data that "
             "other ranks cannot map. Larger messages go through it in pieces.",
     .min = 0,
     .max = INT64_MAX},
    {.name = "mpi_ring_size",
     .type = AGATE_PARAM_SIZE,
     .default_text = "4m",
     .help = "The pinned shared memory through which a rank sends small device messages.",
     .min = 0,
     .max = INT32_MAX},
    {.name = "mpi_node_messages",
     .type = AGATE_PARAM_INT,
     .default_text = "256",
     .help = "How many device messages a rank may have under way within its node. Further ones "
             "are staged.",
     .min = 1,
     .max = 65536},
    {.name = "mpi_shared_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "256m",
     .help = "The most shared host memory that a rank takes to make node-local traffic faster.",
     .min = 0,
     .max = INT64_MAX},
    {.name = "mpi_node_size",
     .type = AGATE_PARAM_INT,
     .default_text = "0",
     .help = "For testing: pretend that each run of this many ranks is a node. 0 does not.",
     .min = 0,
     .max = INT32_MAX},
    {.name = "mpi_everywhere",
     .type = AGATE_PARAM_TRISTATE,
     .default_text = "auto",
     .help = "Whether every rank of the job runs the MPI layer, as collectives need in order to go "
             "node-first across nodes. \"auto\" asks the launcher's name service."},
    {.name = "mpi_everywhere_timeout_ms",
     .type = AGATE_PARAM_INT,
     .default_text = "120000",
     .help = "How long MPI_Init waits for the other ranks to say that they run the layer.",
     .min = 1,
     .max = INT32_MAX},
    {.name = "mpi_node_first_size",
     .type = AGATE_PARAM_SIZE,
     .default_text = "256k",
     .help = "The smallest buffer with which a collective goes node-first across nodes. From this "
             "size on the ranks first ask each other, whatever memory they hold.",
     .min = 0,
     .max = INT64_MAX},
    {.name = "mpi_report",
     .type = AGATE_PARAM_BOOL,
     .default_text = "false",
     .help = "At MPI_Finalize, print which routes the buffers took."},
};

agate_status_t layer_params_declare(void)
{
    return agate_param_declare("mpi_", specs, sizeof specs / sizeof *specs, sizeof *specs);
}
