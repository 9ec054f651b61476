/* SPDX-License-Identifier: BSD-3-Clause */
/* soak TRANSFERS [leak]
 *
 * The transfers, which all ranks share, are made in laps. Each lap repeats one random program, by
 * AGATE_TEST_SEED, with tags, communicators, datatypes and allocations that are all new. So bounded
 * caches fill early, and whatever still grows from lap to lap is a leak. With `leak` it plants
 * some.
 */
#include "soak.h"

#include "../../faults/faults.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A receiver lets go of a peer's freed memory from a thread, every rcache_sweep_ms. */
enum { SETTLING_US = 150000 };

int rank, ranks;
agate_device_t *device;
agate_stream_t *stream;

static unsigned seed, common_state, own_state;
static long transfers;

void give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: rank %d, seed %u, transfer %ld: not true: %s (%s)\n", file, line, rank,
            seed, transfers, condition, agate_error_detail());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

int pick(int choices)
{
    return rand_r(&common_state) % choices;
}

int pick_own(int choices)
{
    return rand_r(&own_state) % choices;
}

static void run_lap(long length)
{
    common_state = seed;
    own_state = seed + 1 + (unsigned) rank;
    for (long end = transfers + length; transfers < end;) {
        transfers += (long) ranks * traffic_step();
    }
    traffic_end();
    buffers_free();
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(SETTLING_US);
}

/* Returns whether every gauge of every rank stayed flat. */
static bool run_series(long total, bool plants_leaks)
{
    for (int lap = 0; lap < LAPS; lap++) {
        if (plants_leaks) {
            plant_leaks();
        }
        run_lap((total + LAPS - 1) / LAPS);
        gauges_read(lap);
        if (rank == 0) {
            fprintf(stderr, "lap %d of %d: %ld transfers\n", lap + 1, LAPS, transfers);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) {
        printf("%ld transfers among %d ranks\n", transfers, ranks);
    }
    bool is_flat = true;
    for (int turn = 0; turn < ranks; turn++) {
        is_flat &= turn != rank || gauges_judge();
        fflush(stdout);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Allreduce(MPI_IN_PLACE, &is_flat, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
    return is_flat;
}

int main(int argc, char **argv)
{
    int provided;
    faults_watch_loaded_code();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    REQUIRE(argc >= 2 && ranks % 2 == 0);
    long total = strtol(argv[1], NULL, 10);
    const char *seed_text = getenv("AGATE_TEST_SEED");
    seed = seed_text ? (unsigned) strtoul(seed_text, NULL, 10) : 1;
    MUST(agate_init());
    MUST(agate_device_get(0, &device));
    MUST(agate_stream_create(device, &stream));
    faults_watch_loaded_code();

    bool plants_leaks = argc > 2 && strcmp(argv[2], "leak") == 0, is_flat = false;
    /* A cache that comes and goes may rise through one series by chance, but not through two. */
    for (int series = 0; series < 2 && !is_flat; series++) {
        is_flat = run_series(total, plants_leaks);
    }
    MUST(agate_stream_destroy(stream));
    MUST(agate_finalize());
    MPI_Finalize();
    return is_flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
