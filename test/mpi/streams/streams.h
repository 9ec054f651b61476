/* SPDX-License-Identifier: BSD-3-Clause */
/* Check cases for <agate/mpix.h> that two ranks run together. A deadlock hangs its test. */
#ifndef AGATE_TEST_STREAMS_H
#define AGATE_TEST_STREAMS_H

#include "../behaviour/behaviour.h"

#include <agate/mpix.h>

#define IGNORE MPI_STATUS_IGNORE

/* A stream and its communicator, whose errors return. Each test starts with two new ones. */
struct lane {
    agate_stream_t *stream;
    MPIX_Stream handle;
    MPI_Comm comm;
};

extern struct lane lanes[2];

/* The first lane's. */
#define STREAM (lanes[0].stream)
#define COMM (lanes[0].comm)

/* Whether the calls can be expected not to wait for the stream. */
extern bool never_blocks;

TCase *lanes_case(Suite *suite, const char *name);
TCase *scripted_lanes_case(Suite *suite, const char *name);
void sync_lanes(void);

/* AGATE_TEST_SEED, or 1. */
unsigned test_seed(void);

enum memory { PLAIN, POOL, VMM, UNIFIED, PINNED, PAGEABLE, MEMORIES };

/* Freed when the test ends. A kind that the device lacks becomes plain. */
void *allocate(enum memory memory, size_t size);

/* Keeps the stream busy for long enough that whatever fails to wait for it goes first. */
void linger(agate_stream_t *stream);

/* Holds the first lane back until the host opens it. */
void close_gate(void);
void open_gate(void);

/* The ways to queue a message. */
enum way { BLOCKING, NONBLOCKING, MATCHED, WAYS };

/* Queues a whole message of ints to or from the peer. MATCHED waits for the peer's call. */
void send_on(const struct lane *lane, enum way way, const int *buffer, int count);
void receive_on(const struct lane *lane, enum way way, int *buffer, int count, MPI_Status *status);

void add_stream_order_cases(Suite *suite);
void add_progress_cases(Suite *suite);
void add_semantics_cases(Suite *suite);
void add_failure_cases(Suite *suite);
void add_stream_thread_cases(Suite *suite);
void add_stream_collective_cases(Suite *suite);
void add_stream_route_cases(Suite *suite);
void add_graph_cases(Suite *suite);
void add_cuda_cases(Suite *suite);

#endif
