/* SPDX-License-Identifier: BSD-3-Clause */
/* Times an allreduce and a shift round a ring on a CUDA stream: queued in a burst, replayed from a
 * graph, and waited for one by one. It uses the MPIX calls, or NCCL with -DUSE_NCCL; run-streams
 * builds both. A figure is printed only if the data of its last round is right. */
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <vector>

#ifdef USE_NCCL
#include <nccl.h>
#else
#include <agate/mpix.h>
#endif

#define MUST(call) must((call) == 0, #call)

enum operation { ALLREDUCE, RING };
enum mode { QUEUED, GRAPH, BLOCKING };
enum { ROUNDS = 9, LONGEST = 64 << 20, SHORT_BURST = 4, LONG_BURST = 100 };

static int rank, ranks, next_rank, previous_rank;
static float *input, *output;
static cudaStream_t stream;

static void must(bool has_succeeded, const char *what)
{
    if (!has_succeeded) {
        fprintf(stderr, "queued: %s has failed\n", what);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

#ifdef USE_NCCL

struct library {
    ncclComm_t comm;

    library()
    {
        ncclUniqueId id;
        MUST(rank == 0 ? ncclGetUniqueId(&id) : ncclSuccess);
        MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
        MUST(ncclCommInitRank(&comm, ranks, id, rank));
    }

    ~library() { MUST(ncclCommDestroy(comm)); }

    void issue(operation operation, mode mode, int count)
    {
        MUST(operation == ALLREDUCE
                 ? ncclAllReduce(input, output, count, ncclFloat, ncclSum, comm, stream)
                 : ncclGroupStart() || ncclSend(input, count, ncclFloat, next_rank, comm, stream) ||
                       ncclRecv(output, count, ncclFloat, previous_rank, comm, stream) ||
                       ncclGroupEnd());
        MUST(mode == BLOCKING ? cudaStreamSynchronize(stream) : cudaSuccess);
    }
};

#else

struct library {
    MPIX_Stream handle;
    MPI_Comm comm;

    library()
    {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "type", "cudaStream_t");
        MPIX_Info_set_hex(info, "value", &stream, sizeof stream);
        MPIX_Stream_create(info, &handle);
        MPI_Info_free(&info);
        MPIX_Stream_comm_create(MPI_COMM_WORLD, handle, &comm);
    }

    ~library()
    {
        MPI_Comm_free(&comm);
        MPIX_Stream_free(&handle);
    }

    void issue(operation operation, mode mode, int count)
    {
        MPI_Request requests[2];
        if (mode == BLOCKING && operation == ALLREDUCE) {
            MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        } else if (mode == BLOCKING) {
            MPI_Sendrecv(input, count, MPI_FLOAT, next_rank, 0, output, count, MPI_FLOAT,
                         previous_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (operation == ALLREDUCE) {
            MPIX_Allreduce_enqueue(input, output, count, MPI_FLOAT, MPI_SUM, comm);
        } else {
            MPIX_Irecv_enqueue(output, count, MPI_FLOAT, previous_rank, 0, comm, &requests[0]);
            MPIX_Isend_enqueue(input, count, MPI_FLOAT, next_rank, 0, comm, &requests[1]);
            MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE);
        }
    }
};

#endif

static float input_at(int owner, int index)
{
    return (float) (index % 509 + 3 * owner);
}

static void check_output(operation operation, int count)
{
    std::vector<float> found(count);
    MUST(cudaMemcpy(found.data(), output, count * sizeof *output, cudaMemcpyDefault));
    for (int i = 0; i < count; i++) {
        float sum = (input_at(0, i) + input_at(ranks - 1, i)) * (float) ranks / 2;
        must(found[i] == (operation == ALLREDUCE ? sum : input_at(previous_rank, i)),
             "the check of the data");
    }
}

static double median_microseconds(library &library, operation operation, mode mode, int count)
{
    int burst = count * sizeof *input == LONGEST ? SHORT_BURST : LONG_BURST;
    auto issue_burst = [&] {
        for (int i = 0; i < burst; i++) {
            library.issue(operation, mode, count);
        }
    };
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t exec = nullptr;
    issue_burst();
    MUST(cudaStreamSynchronize(stream));
    if (mode == GRAPH) {
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        issue_burst();
        MUST(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&exec, graph));
    }
    std::vector<double> times;
    for (int round = 0; round < ROUNDS; round++) {
        MUST(cudaMemset(output, 0xff, count * sizeof *output) || cudaDeviceSynchronize());
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        exec ? MUST(cudaGraphLaunch(exec, stream)) : issue_burst();
        MUST(cudaStreamSynchronize(stream));
        MPI_Barrier(MPI_COMM_WORLD);
        times.push_back((MPI_Wtime() - start) * 1e6 / burst);
    }
    MUST(exec && (cudaGraphExecDestroy(exec) || cudaGraphDestroy(graph)));
    check_output(operation, count);
    std::sort(times.begin(), times.end());
    return times[ROUNDS / 2];
}

static void print_rows(const char *label)
{
    static const char *const operations[] = {"allreduce", "ring"};
    static const char *const modes[] = {"queued", "graph", "blocking"};
    library library;
    for (operation operation : {ALLREDUCE, RING}) {
        for (mode mode : {QUEUED, GRAPH, BLOCKING}) {
            char line[128];
            int length = snprintf(line, sizeof line, "%d ranks, %-5.5s %-9s %-8s", ranks, label,
                                  operations[operation], modes[mode]);
            for (int size : {8, 64 << 10, 1 << 20, (int) LONGEST}) {
                length +=
                    snprintf(line + length, sizeof line - length, " %9.1f",
                             median_microseconds(library, operation, mode, size / sizeof *input));
            }
            if (rank == 0) {
                puts(line);
                fflush(stdout);
            }
        }
    }
}

int main(int argc, char **argv)
{
    int devices;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next_rank = (rank + 1) % ranks;
    previous_rank = (rank + ranks - 1) % ranks;
    MUST(cudaGetDeviceCount(&devices) || cudaSetDevice(rank % devices));
    MUST(cudaMalloc(&input, LONGEST) || cudaMalloc(&output, LONGEST));
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    std::vector<float> values(LONGEST / sizeof *input);
    for (size_t i = 0; i < values.size(); i++) {
        values[i] = input_at(rank, (int) i);
    }
    MUST(cudaMemcpy(input, values.data(), LONGEST, cudaMemcpyDefault) || cudaDeviceSynchronize());
    print_rows(argc > 1 ? argv[1] : "");
    return MPI_Finalize();
}
