/* SPDX-License-Identifier: BSD-3-Clause */
/* What a host message pays for the layer. Latency differs from one start of a job to the next by
 * more than that, so one job takes turns between the layer's calls and the library's own. */
#include "bare_library.h"
#include "compare.h"
#include "rows.h"

/* A block so large that malloc maps it is the host memory that is dearest to tell from a device's.
 */
enum { BLOCK_SIZE = 128 << 20, ROUNDS = 101, TRIPS = 2000 };

struct calls {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
};

static struct calls library_calls(void)
{
    void *library = bare_library();
    require(library != NULL, "cannot find the MPI library");
    return (struct calls){(__typeof__(&MPI_Send)) bare_function(library, "PMPI_Send"),
                          (__typeof__(&MPI_Recv)) bare_function(library, "PMPI_Recv")};
}

static double time_round(struct calls calls, uint64_t *block)
{
    uint64_t *out = block, *in = block + 8;
    *out = rank + 1;
    *in = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    for (int leg = 0; leg < 2 * TRIPS; leg++) {
        if (leg % 2 == rank) {
            calls.send(out, sizeof *out, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        } else {
            calls.receive(in, sizeof *in, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    double seconds = now() - start;
    require(*in == (uint64_t) peer + 1, "wrong data");
    return 1e6 * seconds / (2 * TRIPS);
}

void row_host(const char *row)
{
    struct calls through_layer = {MPI_Send, MPI_Recv}, bare = library_calls();
    double ours[ROUNDS], theirs[ROUNDS];
    char bare_row[64];
    uint64_t *block = malloc(BLOCK_SIZE);
    require(block != NULL, "out of memory");
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = time_round(through_layer, block);
        theirs[round] = time_round(bare, block);
    }
    snprintf(bare_row, sizeof bare_row, "stock,%s", row);
    report(row, (struct timing){sizeof *block, median(ours, ROUNDS), .rounds = ROUNDS});
    report(bare_row, (struct timing){sizeof *block, median(theirs, ROUNDS), .rounds = ROUNDS});
    free(block);
}
