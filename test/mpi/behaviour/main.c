/* SPDX-License-Identifier: BSD-3-Clause */
#include "behaviour.h"

static void add_cases(Suite *suite)
{
    add_request_cases(suite);
    add_thread_cases(suite);
    add_interface_cases(suite);
    add_route_cases(suite);
    add_collective_cases(suite);
    add_uncommitted_cases(suite);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    return run_cases("MPI layer", add_cases);
}
