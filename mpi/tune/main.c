/* SPDX-License-Identifier: BSD-3-Clause */
/* agate-tune: times every route within a node, and writes the thresholds that suit it. */
#include "config.h"

#include "thresholds.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: mpirun -n RANKS agate-run agate-tune [OPTION]... [FILE]\n"
    "Time each route between the ranks of a node, and write the thresholds that\n"
    "suit it to the new parameter file FILE. Start the ranks as for your own jobs.\n"
    "\n"
    "Options:\n"
    "  --allocators     time pool, VMM and managed memory too, not only plain\n"
    "  --laps=N         repeat a pattern at most this often in one timing (200)\n"
    "  --largest=BYTES  stop at messages of this size (67108864)\n"
    "  --seconds=N      time no more rows after this long (90)\n"
    "  --help           print this text\n"
    "  --version        print the version\n"
    "\n"
    "It prints a row of microseconds for each pattern and size as it goes, and then\n"
    "the thresholds. A route that has lost by far is left out of the larger sizes.\n"
    "\n"
    "Exits with 0 on success, 1 if a transfer failed, and 2 if it could not start.\n";

static const char *const pattern_names[] = {"ping-pong", "halo", "all-pairs", "allreduce"};
static const char *const allocator_names[] = {"plain", "pool", "vmm", "managed"};
static const size_t sizes[] = {8,       4 << 10, 16 << 10, 64 << 10, 256 << 10,
                               1 << 20, 4 << 20, 16 << 20, 64 << 20};

enum { SIZES = sizeof sizes / sizeof *sizes, MOST_CELLS = ALLOCATORS * SIZES * PATTERNS };

static struct {
    bool all_allocators;
    long laps, largest, seconds;
    const char *file;
} options = {.laps = 200, .largest = 64 << 20, .seconds = 90};

static const char *parse_number(const char *text, long least, long *number)
{
    char *end;
    *number = strtol(text, &end, 10);
    return *end == '\0' && *number >= least ? NULL : text;
}

/* Returns the argument that is wrong, if any. */
static const char *parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"allocators", no_argument, NULL, 'a'},
                                          {"largest", required_argument, NULL, 'l'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"laps", required_argument, NULL, 'n'},
                                          {0}};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'h' || option == 'v') {
            fputs(option == 'h' ? usage : "agate-tune " PACKAGE_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
        options.all_allocators |= option == 'a';
        if (option == '?' || (option == 'n' && parse_number(optarg, 1, &options.laps)) ||
            (option == 'l' && parse_number(optarg, (long) sizes[0], &options.largest)) ||
            (option == 's' && parse_number(optarg, 1, &options.seconds))) {
            return argv[optind - 1];
        }
    }
    options.file = argv[optind];
    return options.file ? argv[optind + 1] : NULL;
}

/* Tried before the sweep, so that its results are not lost. */
static void require_new_file(void)
{
    int error = 0;
    if (job.rank == 0 && options.file) {
        FILE *file = fopen(options.file, "wxe");
        error = file ? 0 : errno;
        if (file) {
            fclose(file);
            unlink(options.file);
        }
    }
    MPI_Bcast(&error, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (error != 0) {
        job_refuse("cannot create %s: %s", options.file, strerror(error));
    }
}

/* A rank's buffers of two cells are held at once, by two routes. */
static bool fits(const struct cell *cell)
{
    enum { COPIES = 4, PART_OF_DEVICE = 4, MOST_MANAGED = 64 << 20 };
    size_t bytes = cell->size * (cell_messages(cell) + 1);
    return job_all(cell->size <= (size_t) options.largest &&
                   (cell->allocator != MANAGED || bytes <= 2 * (size_t) MOST_MANAGED) &&
                   bytes * COPIES * job.sharers <= job.info.memory_size / PART_OF_DEVICE);
}

/* Small sizes come first, so that a sweep which runs out of time has the thresholds' range. */
static int list_cells(struct cell *cells)
{
    static const uint64_t needs[] = {0, AGATE_CAP_MEMORY_POOLS, AGATE_CAP_DURABLE_MEMORY,
                                     AGATE_CAP_MANAGED};
    int count = 0;
    for (int i = 0; i < MOST_CELLS; i++) {
        struct cell cell = {i % PATTERNS, i / PATTERNS / SIZES, sizes[i / PATTERNS % SIZES], {0}};
        if ((cell.allocator == PLAIN ||
             (options.all_allocators && (job.info.capabilities & needs[cell.allocator]))) &&
            fits(&cell)) {
            cells[count++] = cell;
        }
    }
    return count;
}

/* The routes through the host only lose ground as messages grow. */
static unsigned routes_for(const struct cell *cells, int index)
{
    enum { LARGE = 1 << 20, FAR = 3 };
    const struct cell *cell = &cells[index];
    unsigned routes = (1U << ROUTES) - 1;
    for (const struct cell *before = cells; before < cell; before++) {
        for (enum route route = ROUTE_RING;
             route < ROUTES && before->pattern == cell->pattern &&
             before->allocator == cell->allocator && before->size >= LARGE;
             route++) {
            routes &= before->microseconds[route] > FAR * cell_best(before) ? ~(1U << route) : ~0U;
        }
    }
    return routes;
}

static void print_row(const struct cell *cell, int done, int count)
{
    printf("%3d/%-3d %-7s %-9s %8zu", done, count, allocator_names[cell->allocator],
           pattern_names[cell->pattern], cell->size);
    for (enum route route = 0; route < ROUTES; route++) {
        printf(cell->microseconds[route] > 0 ? " %8.1f" : "        -", cell->microseconds[route]);
    }
    printf(" %6.2f\n", cell->microseconds[ROUTE_DEFAULT] / cell_best(cell));
    fflush(stdout);
}

/* Returns how many were timed. Half of the time is left for warming up and for slow cells. */
static int sweep(struct cell *cells, int count)
{
    enum { PART_TIMED = 2 };
    double end = MPI_Wtime() + (double) options.seconds;
    if (job.rank == 0) {
        printf("%s\nMicroseconds by each route, or - for one that has lost by far. The ratio is of "
               "the default to the best.\n%-7s %-7s %-9s %8s %8s %8s %8s %8s %8s %6s\n",
               job_description(), "", "memory", "pattern", "bytes", "default", "peer", "pool",
               "ring", "staged", "ratio");
    }
    for (int done = 0; done < count; done++) {
        double left = end - MPI_Wtime();
        MPI_Bcast(&left, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (left <= 0) {
            return done;
        }
        cell_run(&cells[done], routes_for(cells, done), left / PART_TIMED / (count - done),
                 options.laps);
        if (job.rank == 0) {
            print_row(&cells[done], done + 1, count);
        }
    }
    return count;
}

static void write_results(const struct cell *cells, int count)
{
    bool is_whole = count > 0 && cells[count - 1].size == sizes[SIZES - 1];
    thresholds_write(stdout, cells, count, is_whole);
    fflush(stdout);
    if (!options.file) {
        return;
    }
    FILE *file = fopen(options.file, "wxe");
    if (file) {
        thresholds_write(file, cells, count, is_whole);
    }
    char path[PATH_MAX];
    if (!file || fclose(file) != 0 || !realpath(options.file, path)) {
        job_abort("cannot write %s: %s", options.file, strerror(errno));
    }
    printf("Use these with AGATE_MCA_mca_base_param_files=%s\n", path);
}

int main(int argc, char **argv)
{
    static struct cell cells[MOST_CELLS];
    const char *wrong = parse_options(argc, argv);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    if (wrong) {
        job_refuse("cannot use the argument '%s'; numbers take no suffix. See agate-tune --help",
                   wrong);
    }
    require_new_file();
    job_start();
    int count = list_cells(cells), done = sweep(cells, count);
    if (job.rank == 0 && done < count) {
        printf("The time is up, with %d of %d rows done; --seconds gives it more.\n", done, count);
    }
    if (job.rank == 0) {
        write_results(cells, done);
    }
    cells_stop();
    job_stop();
    return MPI_Finalize();
}
