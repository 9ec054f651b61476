/* SPDX-License-Identifier: BSD-3-Clause */
/* The time of a request with 1,000 open and with 100,000. Rank 0 sends an int to rank 1 with each.
 * The libraries have quadratic cases of their own, so the same job times the bare library too.
 *
 * Usage: mpirun -n 2 agate-run bench-requests [ROUNDS [KIND]...]
 * KIND is library, host or device; AGATE_MCA_mpi_node_route=off gives the staged route. */
#include "bare_library.h"
#include "compare.h"

#include <agate/agate.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FEW = 1000, MANY = 100000, ROUNDS_OF_FEW = 15, TAGS = 30000, LAST_TAG = TAGS, RUN = 100 };
enum ending { WAITALL, TESTALL, WAITANY, TESTSOME, WAITSOME, OLDEST, NEWEST, PERSISTENT, FREED };
/* The tags of the sends: all the same, or those of the receives in this order. */
enum order { ONE_TAG, IN_ORDER, RUNS_REVERSED, REVERSED };
/* Which end posts all its requests before the other begins. */
enum first { SENDER, RECEIVER };

static const char *const ending_names[] = {"Waitall",     "Testall",    "Waitany",
                                           "Testsome",    "Waitsome",   "Wait-oldest",
                                           "Wait-newest", "persistent", "freed"};
static const char *const order_names[] = {"one-tag", "in-order", "runs-reversed", "reversed"};

static const struct pattern {
    enum ending ending;
    enum first first;
    enum order order;
} patterns[] = {
    {WAITALL, RECEIVER, ONE_TAG},       {WAITALL, SENDER, IN_ORDER},
    {WAITALL, RECEIVER, RUNS_REVERSED}, {WAITALL, SENDER, RUNS_REVERSED},
    {TESTALL, RECEIVER, IN_ORDER},      {TESTALL, SENDER, ONE_TAG},
    {WAITANY, RECEIVER, ONE_TAG},       {WAITANY, SENDER, IN_ORDER},
    {TESTSOME, RECEIVER, ONE_TAG},      {WAITSOME, SENDER, IN_ORDER},
    {OLDEST, RECEIVER, ONE_TAG},        {NEWEST, SENDER, IN_ORDER},
    {PERSISTENT, SENDER, IN_ORDER},     {FREED, RECEIVER, IN_ORDER},
    {WAITALL, RECEIVER, REVERSED},
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names. */
#define BARE(name)                                                                                 \
    __extension__({                                                                                \
        static __typeof__(&name) own;                                                              \
        own ? own : (own = (__typeof__(own)) bare_function(library, "P" #name));                   \
    })
#define CALL(name) (is_bare ? BARE(name) : name)
/* NOLINTEND(bugprone-macro-parentheses) */

static int rank;
static void *library;
static bool is_bare;
static int host[MANY], indices[MANY];
static MPI_Request requests[MANY];

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "bench-requests, rank %d: %s\n", rank, complaint);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

/* Open MPI 4.1 takes quadratic time over sends that it could not send at once, and past 65,536 of
 * them delivers them out of order. So each is seen off, and stays open all the same. */
static void see_off(MPI_Request send)
{
    for (int done = 0; !done;) {
        CALL(MPI_Request_get_status)(send, &done, MPI_STATUS_IGNORE);
    }
}

static void post(struct pattern pattern, int *data, int count)
{
    bool is_persistent = pattern.ending == PERSISTENT;
    int run = rank == 1 || pattern.order < RUNS_REVERSED ? 1
              : pattern.order == REVERSED                ? count
                                                         : RUN;
    for (int i = 0; i < count; i++) {
        int place = i - i % run + (run - 1 - i % run);
        int tag = pattern.order == ONE_TAG ? 0 : place % TAGS;
        if (rank == 0) {
            (is_persistent ? CALL(MPI_Send_init) : CALL(MPI_Isend))(
                &data[place], 1, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[i]);
        } else {
            (is_persistent ? CALL(MPI_Recv_init) : CALL(MPI_Irecv))(
                &data[place], 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[i]);
        }
        if (is_persistent) {
            CALL(MPI_Start)(&requests[i]);
        }
        if (rank == 0) {
            see_off(requests[i]);
        }
        if (pattern.ending == FREED) {
            CALL(MPI_Request_free)(&requests[i]);
        }
    }
}

static void complete(enum ending ending, int count)
{
    if (ending == OLDEST || ending == NEWEST) {
        for (int i = 0; i < count; i++) {
            CALL(MPI_Wait)(&requests[ending == OLDEST ? i : count - 1 - i], MPI_STATUS_IGNORE);
        }
    } else if (ending == WAITANY) {
        for (int i = 0; i < count; i++) {
            CALL(MPI_Waitany)(count, requests, indices, MPI_STATUS_IGNORE);
        }
    } else if (ending == TESTALL) {
        for (int done = 0; !done;) {
            CALL(MPI_Testall)(count, requests, &done, MPI_STATUSES_IGNORE);
        }
    } else if (ending == TESTSOME || ending == WAITSOME) {
        for (int left = count, done; left > 0; left -= done) {
            (ending == TESTSOME ? CALL(MPI_Testsome) : CALL(MPI_Waitsome))(
                count, requests, &done, indices, MPI_STATUSES_IGNORE);
        }
    } else if (ending != FREED) {
        CALL(MPI_Waitall)(count, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 0) {
        CALL(MPI_Send)(&count, 1, MPI_INT, 1, LAST_TAG, MPI_COMM_WORLD);
    } else {
        CALL(MPI_Recv)(&count, 1, MPI_INT, 0, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; ending == PERSISTENT && i < count; i++) {
        CALL(MPI_Request_free)(&requests[i]);
    }
}

/* Microseconds that this rank takes to post a request and to complete it, waiting included. */
static double time_round(struct pattern pattern, int *data, int count)
{
    static int first;
    first++;
    for (int i = 0; i < count; i++) {
        indices[i] = rank == 0 ? first + i : -1;
    }
    require(!agate_copy(data, indices, count * sizeof *data), agate_error_detail());
    CALL(MPI_Barrier)(MPI_COMM_WORLD);

    bool goes_first = (pattern.first == SENDER) == (rank == 0);
    if (!goes_first) {
        CALL(MPI_Barrier)(MPI_COMM_WORLD);
    }
    double start = now();
    post(pattern, data, count);
    double seconds = now() - start;
    if (goes_first) {
        CALL(MPI_Barrier)(MPI_COMM_WORLD);
    }
    start = now();
    complete(pattern.ending, count);
    seconds += now() - start;
    CALL(MPI_Barrier)(MPI_COMM_WORLD);

    require(!agate_copy(indices, data, count * sizeof *data), agate_error_detail());
    for (int i = 0; i < count; i++) {
        require(indices[i] == first + i, "wrong data");
    }
    return 1e6 * seconds / count;
}

static double time_median(struct pattern pattern, int *data, int count, int rounds)
{
    double times[ROUNDS_OF_FEW];
    for (int round = 0; round < rounds; round++) {
        times[round] = time_round(pattern, data, count);
    }
    return median(times, rounds);
}

/* Microseconds for an MPI_Testany that finds all of its receives pending. */
static double time_testany(int *data)
{
    enum { CALLS = 2000 };
    double times[ROUNDS_OF_FEW];
    for (int i = 0; i < FEW; i++) {
        CALL(MPI_Irecv)(&data[i], 1, MPI_INT, !rank, i, MPI_COMM_WORLD, &requests[i]);
    }
    for (int round = 0; round < ROUNDS_OF_FEW; round++) {
        double start = now();
        for (int i = 0, done; i < CALLS; i++) {
            CALL(MPI_Testany)(FEW, requests, indices, &done, MPI_STATUS_IGNORE);
        }
        times[round] = 1e6 * (now() - start) / CALLS;
    }
    for (int i = 0; i < FEW; i++) {
        CALL(MPI_Cancel)(&requests[i]);
    }
    CALL(MPI_Waitall)(FEW, requests, MPI_STATUSES_IGNORE);
    CALL(MPI_Barrier)(MPI_COMM_WORLD);
    return median(times, ROUNDS_OF_FEW);
}

static void run(const char *kind, int rounds)
{
    void *data = host;
    agate_device_t *device;
    is_bare = strcmp(kind, "library") == 0;
    if (strcmp(kind, "device") == 0) {
        require(!agate_device_get(0, &device) && !agate_mem_alloc(device, sizeof host, &data),
                agate_error_detail());
    } else {
        require(is_bare || strcmp(kind, "host") == 0, "KIND must be library, host or device");
    }
    double testany = time_testany(data);
    if (rank == 0) {
        printf("      %-7s Testany on %d pending receives: %.2f us\n", kind, FEW, testany);
    }
    time_round(patterns[0], data, MANY); /* the library and the layer keep what they allocate */
    for (size_t i = 0, total = sizeof patterns / sizeof *patterns; i < total; i++) {
        struct pattern pattern = patterns[i];
        /* A library searches all that is open for each of these, and would take minutes. */
        int many = pattern.order == REVERSED ? MANY / 10 : MANY;
        double own[2], both[2][2];
        own[0] = time_median(pattern, data, FEW, ROUNDS_OF_FEW);
        own[1] = time_median(pattern, data, many, rounds);
        MPI_Gather(own, 2, MPI_DOUBLE, both, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("%2zu/%zu %-7s %-11s %-8s %-13s %6d", i + 1, total, kind,
                   ending_names[pattern.ending], pattern.first == SENDER ? "sends" : "receives",
                   order_names[pattern.order], many);
            for (int end = 0; end < 2; end++) {
                printf("  %8.2f %8.2f %6.2f", both[end][0], both[end][1],
                       both[end][1] / both[end][0]);
            }
            putchar('\n');
            fflush(stdout);
        }
    }
    require(data == host || !agate_mem_free(data), agate_error_detail());
}

int main(int argc, char **argv)
{
    static char *const every_kind[] = {"library", "host", "device", NULL};
    int size, rounds = argc > 1 ? (int) strtol(argv[1], NULL, 10) : 3;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(size == 2, "this needs two ranks");
    require(rounds >= 1 && rounds <= ROUNDS_OF_FEW, "ROUNDS must be from 1 to 15");
    require(!agate_init(), agate_error_detail());
    library = bare_library();
    require(library != NULL, "cannot find the MPI library");
    if (rank == 0) {
        printf("%54s  %-24s  %s\n", "", "microseconds for a send", "for a receive");
        printf("%-5s %-7s %-11s %-8s %-13s %6s  %8d %8s %6s  %8d %8s %6s\n", "row", "kind",
               "ended by", "first", "tags", "many", FEW, "many", "ratio", FEW, "many", "ratio");
    }
    for (char *const *kind = argc > 2 ? &argv[2] : every_kind; *kind; kind++) {
        run(*kind, rounds);
    }
    agate_finalize();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
