/* SPDX-License-Identifier: BSD-3-Clause */
#include "interpose.h"

#include "../node/probe.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists. */
/* clang-format off */

/* `outputs` is the flag and the message, and `given` whether the call has those that it needs. */
#define PROBE(name, parameters, arguments, outputs, given)                                         \
    WRAP(name, BLOCKING, ON_COMM(comm),                                                            \
         (int source, int tag, MPI_Comm comm, LIST parameters MPI_Status *status),                 \
         (source, tag, comm, LIST arguments status),                                               \
         struct peers *peers = operation_peers(comm);                                              \
         if (given && operation_may_be_local(peers, source)) {                                     \
             call.error = probe_locally(&call, peers, source, tag, LIST outputs, status);          \
             return call_end(&call);                                                               \
         })

PROBE(MPI_Probe, (), (), (NULL, NULL), true)
PROBE(MPI_Iprobe, (int *flag,), (flag,), (flag, NULL), flag)
PROBE(MPI_Mprobe, (MPI_Message *message,), (message,), (NULL, message), message)
PROBE(MPI_Improbe, (int *flag, MPI_Message *message,), (flag, message,), (flag, message),
      flag && message)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
