/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two kinds of partitioned request have in common. Each kind embeds this struct. */
#ifndef AGATE_MPI_P2P_PARTITIONED_REQUEST_H
#define AGATE_MPI_P2P_PARTITIONED_REQUEST_H

#include "transport/message.h"
#include "transport/net.h"

#include <pthread.h>
#include <stdlib.h>

struct partitioned;

struct partitioned_ops {
    struct request_ops base;
    /* One of these, for an active request, with `lock` held. They note a failure of the call. */
    void (*ready)(struct partitioned *send, int first, int last, struct failure *failure);
    bool (*arrived)(struct partitioned *recv, int partition, struct failure *failure);
};

struct partitioned {
    struct net_request net;
    int partitions;
    size_t partition_size;
    pthread_mutex_t lock; /* threads may mark and ask about partitions at once */
};

/* Zeroed but for those fields, with a handle and the call's staging. NULL, with the error raised,
 * on failure. */
static inline void *partitioned_create(struct call *call, const struct partitioned_ops *ops,
                                       size_t size, struct comm *comm, int partitions, size_t bytes)
{
    struct partitioned *request = comm && call->error == MPI_SUCCESS ? calloc(1, size) : NULL;
    if (!request) {
        call_out_of_memory(call);
        staging_release(call->staging);
        return NULL;
    }
    net_init(&request->net, &ops->base, comm, call);
    request_make_persistent(&request->net.base);
    request->net.base.is_send = ops->ready != NULL;
    request->partitions = partitions;
    request->partition_size = bytes / partitions;
    pthread_mutex_init(&request->lock, NULL);
    if (!call_attach_handle(call, &request->net.base)) {
        request_destroy(&request->net.base);
        return NULL;
    }
    return request;
}

static inline struct range partition_range(const struct partitioned *request, int first, int end)
{
    return (struct range){first * request->partition_size, (end - first) * request->partition_size};
}

/* To or from a member, whatever memory the two have: the data goes by a few rendezvous, each for a
 * group of partitions. `message` has the count of all partitions. */
struct partitioned *partitioned_rndv_create(struct call *call, const struct message *message,
                                            struct buffer *buffer, int partitions, bool is_send);

/* To or from any other rank. The caller has staged the buffer, and makes the library's request. */
struct partitioned *partitioned_staged_create(struct call *call, MPI_Comm comm, int partitions,
                                              bool is_send);

#endif
