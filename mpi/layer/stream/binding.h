/* SPDX-License-Identifier: BSD-3-Clause */
/* What makes a communicator a stream's. It has no id on the node, so all its messages are the
 * library's own, and the helper can send and receive them without a device. */
#ifndef AGATE_MPI_STREAM_BINDING_H
#define AGATE_MPI_STREAM_BINDING_H

#include "stream.h"

struct binding {
    _Atomic(MPI_Comm) comm; /* MPI_COMM_NULL once it was freed */
    MPIX_Stream handle;
    struct stream *stream; /* NULL unless the handle is the layer's */

    /* Private copies, whose errors return. The first bears the user's tags, and so nothing else. */
    MPI_Comm offers, inner;
    atomic_uint pairs;  /* how many sends were offered */
    atomic_int errands; /* each has a request of the library's until it is reaped */

    atomic_int references; /* it outlasts the communicator while there are any */
    LIST_ENTRY(binding) link;
    int ranks[]; /* of each member of the node, or MPI_UNDEFINED */
};

extern atomic_bool bindings_exist;

/* Collective. `stream` is what `handle` stands for, if that is the layer's. */
void binding_create(struct call *call, MPI_Comm parent, MPIX_Stream handle, struct stream *stream,
                    MPI_Comm *made);

/* NULL for any other communicator. */
struct binding *binding_of(MPI_Comm comm);

/* For MPI_Comm_disconnect: sees the queued operations through and frees their requests, which
 * MPICH would wait for without end, or free behind the layer's back. */
void binding_drain(MPI_Comm comm);

struct subject binding_subject(const struct binding *binding);

/* Raises on the communicator an error that a private copy has returned. */
int binding_raise(const struct binding *binding, const char *call, int error);

/* NO_MEMBER for a rank that is not of this node. */
int binding_member(const struct binding *binding, int rank);

/* Whether that rank has died; for MPI_ANY_SOURCE, whether any has. It knows only of this node. */
bool binding_has_lost(const struct binding *binding, int rank);

void bindings_tidy(void);
void bindings_stop(void);

#endif
