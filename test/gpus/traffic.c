/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers whose results are checked. Every one has values of its own. */
#include "gpus.h"

#include <pthread.h>

static int host[LARGE];
static int transfers;

static int first_of(int sender)
{
    return 1000 * transfers + 100 * sender;
}

/* From pageable memory, cuMemcpy() may return before the data has arrived. */
void put_ramp(int *memory, size_t count, int first)
{
    for (size_t i = 0; i < count; i++) {
        host[i] = first + (int) i;
    }
    CU(cuMemcpy((CUdeviceptr) memory, (CUdeviceptr) host, count * sizeof *host));
}

static const int *download(const int *memory, size_t count)
{
    CU(cuMemcpy((CUdeviceptr) host, (CUdeviceptr) memory, count * sizeof *host));
    return host;
}

/* Not ck_assert, which writes to a file each time it passes. */
static void assert_element(size_t index, int found, int expected)
{
    if (found != expected) {
        ck_abort_msg("transfer %d: element %zu is %d, not %d", transfers, index, found, expected);
    }
}

static void assert_steps(const int *memory, size_t count, int first, int step)
{
    const int *found = download(memory, count);
    for (size_t i = 0; i < count; i++) {
        assert_element(i, found[i], first + step * (int) i);
    }
}

void assert_ramp(const int *memory, size_t count, int first)
{
    assert_steps(memory, count, first, 1);
}

static void prepare(int *out, int count)
{
    transfers++;
    put_ramp(out, count, first_of(rank));
}

void exchange(int *out, int *in, int count)
{
    prepare(out, count);
    MPI_Sendrecv(out, count, MPI_INT, peer, 0, in, count, MPI_INT, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    assert_ramp(in, count, first_of(peer));
}

void reduce(int *out, int *in, int count)
{
    prepare(out, count);
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
    assert_steps(in, count, first_of(0) + first_of(1), 2);
}

void send_to_prompt_receiver(int *out, int *in, int first)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        put_ramp(out, LARGE, first);
        MPI_Isend(out, LARGE, MPI_INT, peer, 0, WORLD, &request);
    } else {
        MPI_Recv(in, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        assert_ramp(in, LARGE, first);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *reduce_in_place(void *buffer)
{
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_MAX, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_MAX, WORLD);
    return NULL;
}

void reduce_without_context(int *buffer)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, reduce_in_place, buffer), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
}

/* Of each four ints, `mask` has a bit for those that are moved. The sender's are a ramp, and so
 * were the receiver's. */
static void assert_moved(const int *in, int count, unsigned mask, int before)
{
    const int *found = download(in, count);
    for (int i = 0; i < count; i++) {
        assert_element(i, found[i], i + (mask >> i % 4 & 1 ? first_of(peer) : before));
    }
}

static void exchange_strided(int *out, int *in, int count, unsigned mask)
{
    enum { BEFORE = -5000000 };
    int displacements[4], blocks = 0;
    MPI_Datatype group, type;
    for (int i = 0; i < 4; i++) {
        displacements[blocks] = i;
        blocks += (int) (mask >> i & 1);
    }
    MPI_Type_create_indexed_block(blocks, 1, displacements, MPI_INT, &group);
    MPI_Type_create_resized(group, 0, sizeof(int[4]), &type);
    MPI_Type_commit(&type);
    prepare(out, count);
    put_ramp(in, count, BEFORE);
    MPI_Sendrecv(out, count / 4, type, peer, 0, in, count / 4, type, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    assert_moved(in, count, mask, BEFORE);
    MPI_Type_free(&type);
    MPI_Type_free(&group);
}

static void receive_on_host(int *out, int count)
{
    static int in[LARGE];
    exchange(out, in, count);
}

/* The sender does not wait for the receiver, so its data leaves the buffer. */
static void receive_late(int *out, int *in, int count)
{
    MPI_Request request;
    prepare(out, count);
    MPI_Irecv(in, count, MPI_INT, peer, 0, WORLD, &request);
    if (rank == 0) {
        MPI_Send(out, count, MPI_INT, peer, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Send(out, count, MPI_INT, peer, 0, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_ramp(in, count, first_of(peer));
}

static void exchange_several(int *out, int *in, int count)
{
    enum { PARTS = 4 };
    MPI_Request requests[2 * PARTS];
    MPI_Status statuses[2 * PARTS];
    ptrdiff_t part = count / PARTS;
    prepare(out, count);
    for (int i = 0; i < PARTS; i++) {
        MPI_Irecv(in + i * part, (int) part, MPI_INT, peer, i, WORLD, &requests[i]);
        MPI_Isend(out + i * part, (int) part, MPI_INT, peer, i, WORLD, &requests[PARTS + i]);
    }
    MPI_Waitall(2 * PARTS, requests, statuses);
    assert_ramp(in, count, first_of(peer));
}

static void broadcast(int *buffer, int count)
{
    prepare(buffer, count);
    MPI_Bcast(buffer, count, MPI_INT, 1, WORLD);
    assert_ramp(buffer, count, first_of(1));
}

/* These two do not run in a blocking call of all the ranks. */
static void reduce_elsewhere(int *out, int *in, int count)
{
    MPI_Request request;
    prepare(out, count);
    MPI_Iallreduce(out, in, count, MPI_INT, MPI_MAX, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_ramp(in, count, first_of(1));
    MPI_Reduce_local(out, in, count, MPI_INT, MPI_SUM);
    assert_steps(in, count, first_of(rank) + first_of(1), 2);
}

void use_every_route(int *out, int *in)
{
    enum { REGULAR = 0x5, IRREGULAR = 0xd };
    static const int counts[] = {SMALL, MEDIUM, LARGE};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        exchange(out, in, counts[i]);
        receive_on_host(out, counts[i]);
        receive_late(out, in, counts[i]);
        reduce(out, in, counts[i]);
        broadcast(in, counts[i]);
    }
    exchange_several(out, in, MEDIUM);
    reduce_elsewhere(out, in, MEDIUM);
    exchange_strided(out, in, 64, IRREGULAR);
    exchange_strided(out, in, 2 * MEDIUM, REGULAR);
    exchange_strided(out, in, MEDIUM, IRREGULAR);
}
