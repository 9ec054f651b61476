/* SPDX-License-Identifier: BSD-3-Clause */
/* The staged buffers of one MPI operation, from its call to its completion. */
#ifndef AGATE_MPI_TRANSFER_H
#define AGATE_MPI_TRANSFER_H

#include "error.h"
#include "region.h"
#include "report.h"
#include "staging.h"

#include "util/hash.h"

#include <pthread.h>

/* One of the user's buffers and the host memory that the library gets in its place. */
struct stage {
    struct region user;
    struct region host;
    struct staging staging;
    size_t staging_size;
    agate_device_t *device;
    struct range load;  /* copied to the host when the operation starts */
    struct range store; /* copied back when it completes */
    enum route route;

    /* A vector collective's rewritten arguments, which the library may read until completion. */
    void *displacements;
    MPI_Datatype *types;
    MPI_Datatype *own_types;
    int own_type_count;
};

enum { TRANSFER_MAX_STAGES = 3 }; /* MPI_Compare_and_swap */

struct transfer {
    struct hash_node by_request;
    struct stage stages[TRANSFER_MAX_STAGES];
    int stage_count;
    bool is_receive;    /* the status says how much of `store` arrived */
    bool may_go_unused; /* by a message of the node-local route, so it is counted only if used */
    bool is_file_read;  /* the status says how much of `store` was read, or more */
    bool persistent;
    const void *direct_buffer; /* of a persistent message that is not staged at all */
    bool is_companion;         /* the user takes it for complete once the receive half is */
    struct subject subject;

    pthread_mutex_t lock; /* held while delivering, so no thread returns ahead of the data */
    bool in_flight;       /* started, and not yet delivered */

    /* Of a receive with a request. `order` grows with each that is started. */
    struct {
        bool is_known;
        int source, tag;
        uint64_t order;
    } envelope;
    MPI_Request spare_request; /* see repost.h */
    bool has_spare_request;
    bool is_watched; /* see transfer_watch_output() */
    uint64_t digest;

    int partition_count; /* 0 unless partitioned */
    bool *partition_delivered;

    MPI_Request request;
    struct transfer *next;      /* among the abandoned, or in some other list */
    struct deferred *deferred;  /* set if a call on its window or file may complete it */
    struct transfer *companion; /* the send half of an MPI_Isendrecv */
};

/* NULL if memory ran out. */
struct transfer *transfer_create(void);
void transfer_destroy(struct transfer *transfer);
void transfers_destroy(struct transfer *list);

/* Raises `status`, unless it is a success, in a later call: on the transfer's communicator, while
 * that lasts. */
int transfer_raise(const struct transfer *transfer, const char *call, agate_status_t status);

/* Copies the operation's input to the host. */
agate_status_t transfer_load(const struct transfer *transfer);

/* Does what transfer_load() does, and has the next completion deliver. */
agate_status_t transfer_start(struct transfer *transfer);

/* Copies the operation's output to the user, given the error and status that the library
 * completed it with. Does nothing more until the next start. */
agate_status_t transfer_deliver(struct transfer *transfer, int error, const MPI_Status *status);

/* The same for a call that leaves the request as it is. If it fails, the next tries again. */
agate_status_t transfer_deliver_early(struct transfer *transfer, int error,
                                      const MPI_Status *status);

/* For when no status will say whether the library has written any output. Loads what
 * transfer_load() does not of the output, and remembers the host copy's contents. */
agate_status_t transfer_watch_output(struct transfer *transfer);

/* Copies a watched output back whole, if its host copy has changed since. */
agate_status_t transfer_store_if_changed(struct transfer *transfer);

/* Spares the part of a read's buffer that lies past the end of the file. */
void transfer_limit_to_read(struct transfer *transfer, const MPI_Status *status);

/* UCX reports a truncated receive as full, and writes none of it. A canary at the end of the host
 * copy shows that, so that what the staging memory held before does not reach the user.
 * transfer_start() sets it. */
agate_status_t transfer_set_canary(const struct transfer *transfer);

/* How much of a receive's host copy holds its message. */
size_t transfer_bytes_received(const struct transfer *transfer, int error,
                               const MPI_Status *status);

bool transfer_has_output(const struct transfer *transfer);

/* NULL if it has no output. */
agate_device_t *transfer_output_device(const struct transfer *transfer);

bool transfer_set_partitions(struct transfer *transfer, int count);
agate_status_t transfer_load_partitions(struct transfer *transfer, int first, int last);
agate_status_t transfer_deliver_partition(struct transfer *transfer, int partition);

#endif
