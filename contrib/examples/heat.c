/* SPDX-License-Identifier: BSD-3-Clause */
/* Heat diffusion on a square plate, split by rows among the ranks. The grids live in device memory
 * and the halo rows go to MPI as they are, so run it under the layer:
 *
 *     mpirun -n 2 agate-run ./heat [EDGE [STEPS]]
 *
 * The stencil is made of libagate's reductions, so no vendor compiler is needed. At the end each
 * rank checks its rows against the same problem solved on the host. */
#include <agate/agate.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_EDGE = 256, DEFAULT_STEPS = 100, MAX_EDGE = 16384, MAX_STEPS = 1000000 };

/* One rank's rows, with a halo row above and below. */
struct slab {
    size_t edge, first_row, rows;
    int above, below;
    double *now, *next;
    double *weights; /* 1/4, but 0 in the first and last column, which stay cold */
};

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "heat: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void check(agate_status_t status)
{
    if (status != AGATE_SUCCESS) {
        fail(agate_error_detail());
    }
}

static double *host_array(size_t count)
{
    double *array = calloc(count, sizeof *array);
    if (!array) {
        fail("out of host memory");
    }
    return array;
}

static double *device_copy(agate_device_t *device, const double *host, size_t count)
{
    void *array;
    check(agate_mem_alloc(device, count * sizeof *host, &array));
    check(agate_copy(array, host, count * sizeof *host));
    return array;
}

static size_t argument(int argc, char **argv, int index, long fallback, long most)
{
    char *end = "";
    long value = index < argc ? strtol(argv[index], &end, 10) : fallback;
    if (*end != '\0' || value < 1 || value > most) {
        fail("usage: heat [EDGE [STEPS]], with EDGE up to 16384 and STEPS up to 1000000");
    }
    return value;
}

/* The whole plate with its two cold halo rows: a hot disc, off centre. */
static double *initial_plate(size_t edge)
{
    double *plate = host_array((edge + 2) * edge);
    for (size_t row = 1; row <= edge; row++) {
        for (size_t column = 1; column + 1 < edge; column++) {
            double y = (double) row / (double) edge, x = (double) column / (double) edge;
            plate[row * edge + column] = hypot(x - 0.55, y - 0.4) < 0.3 ? 100 : 20 * x;
        }
    }
    return plate;
}

static double *solve_on_host(size_t edge, size_t steps)
{
    double *now = initial_plate(edge), *next = host_array((edge + 2) * edge);
    for (size_t step = 0; step < steps; step++) {
        for (size_t row = 1; row <= edge; row++) {
            for (size_t i = row * edge + 1; i < (row + 1) * edge - 1; i++) {
                next[i] = (now[i - edge] + now[i + edge] + now[i - 1] + now[i + 1]) / 4;
            }
        }
        double *swap = now;
        now = next;
        next = swap;
    }
    free(next);
    return now;
}

static struct slab make_slab(agate_device_t *device, size_t edge, int rank, int ranks)
{
    struct slab slab = {.edge = edge, .first_row = edge * rank / ranks};
    slab.rows = edge * (rank + 1) / ranks - slab.first_row;
    slab.above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    slab.below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

    double *host = initial_plate(edge);
    slab.now = device_copy(device, host + slab.first_row * edge, (slab.rows + 2) * edge);
    slab.next = device_copy(device, host + slab.first_row * edge, (slab.rows + 2) * edge);
    for (size_t i = 0; i < slab.rows * edge; i++) {
        host[i] = i % edge == 0 || i % edge == edge - 1 ? 0 : 0.25;
    }
    slab.weights = device_copy(device, host, slab.rows * edge);
    free(host);
    return slab;
}

/* Every pointer here is device memory. */
static void exchange_halos(const struct slab *slab)
{
    int edge = (int) slab->edge;
    double *top = slab->now + edge, *bottom = slab->now + slab->rows * edge;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(top - edge, edge, MPI_DOUBLE, slab->above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(bottom + edge, edge, MPI_DOUBLE, slab->below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(top, edge, MPI_DOUBLE, slab->above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(bottom, edge, MPI_DOUBLE, slab->below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

static void diffuse(struct slab *slab, agate_stream_t *stream)
{
    size_t edge = slab->edge, count = slab->rows * edge;
    double *in = slab->now + edge, *out = slab->next + edge;
    check(agate_reduce_async(out, in - edge, in + edge, count, AGATE_DOUBLE, AGATE_OP_SUM, stream));
    check(agate_reduce_async(out, out, in - 1, count, AGATE_DOUBLE, AGATE_OP_SUM, stream));
    check(agate_reduce_async(out, out, in + 1, count, AGATE_DOUBLE, AGATE_OP_SUM, stream));
    check(agate_reduce_async(out, out, slab->weights, count, AGATE_DOUBLE, AGATE_OP_PROD, stream));
    /* MPI knows nothing of this stream, so the rows must be finished before they are sent. */
    check(agate_stream_sync(stream));
    slab->next = slab->now;
    slab->now = out - edge;
}

static long count_wrong_points(const struct slab *slab, size_t steps)
{
    size_t count = slab->rows * slab->edge;
    double *plate = solve_on_host(slab->edge, steps), *result = host_array(count);
    check(agate_copy(result, slab->now + slab->edge, count * sizeof *result));
    long wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong += !(fabs(result[i] - plate[(slab->first_row + 1) * slab->edge + i]) < 1e-9);
    }
    free(plate);
    free(result);
    return wrong;
}

static agate_device_t *choose_device(int rank)
{
    int count;
    check(agate_device_count(&count));
    if (count == 0) {
        fail("no device found; agate-info says why, and AGATE_MCA_accelerator=sim simulates one");
    }
    agate_device_t *device;
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    check(agate_device_get(rank % count, &device));
    check(agate_device_get_info(device, &info));
    printf(
        "rank %d: component %s, device %d (%s)%s\n", rank, info.component, info.ordinal, info.name,
        strcmp(info.component, "sim") == 0 ? ": SIMULATED on the CPU, so not a GPU's timings" : "");
    fflush(stdout);
    return device;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    size_t edge = argument(argc, argv, 1, DEFAULT_EDGE, MAX_EDGE);
    size_t steps = argument(argc, argv, 2, DEFAULT_STEPS, MAX_STEPS);
    if (edge < (size_t) ranks) {
        fail("the plate needs at least one row for each rank");
    }

    check(agate_init());
    agate_device_t *device = choose_device(rank);
    agate_stream_t *stream;
    check(agate_stream_create(device, &stream));
    struct slab slab = make_slab(device, edge, rank, ranks);

    /* The first step pins memory and loads kernels, so it is timed apart. */
    double first = 0, exchanging = 0, computing = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (size_t step = 0; step < steps; step++) {
        double start = MPI_Wtime();
        exchange_halos(&slab);
        double exchanged = MPI_Wtime();
        diffuse(&slab, stream);
        *(step == 0 ? &first : &exchanging) += exchanged - start;
        *(step == 0 ? &first : &computing) += MPI_Wtime() - exchanged;
    }

    long wrong = count_wrong_points(&slab, steps);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        double microseconds = 1e6 / (double) (steps > 1 ? steps - 1 : 1);
        printf("%zu x %zu plate, %d ranks, %zu steps\n", edge, edge, ranks, steps);
        printf("  first step     %10.1f us\n", first * 1e6);
        printf("  halo exchange  %10.1f us a step\n", exchanging * microseconds);
        printf("  stencil        %10.1f us a step\n", computing * microseconds);
        if (wrong == 0) {
            printf("OK: every point matches the host solution\n");
        } else {
            printf("WRONG: %ld points differ from the host solution\n", wrong);
        }
    }

    check(agate_stream_destroy(stream));
    check(agate_mem_free(slab.now));
    check(agate_mem_free(slab.next));
    check(agate_mem_free(slab.weights));
    check(agate_finalize());
    MPI_Finalize();
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
