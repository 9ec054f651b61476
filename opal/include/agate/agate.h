/* SPDX-License-Identifier: BSD-3-Clause */
/* libagate: one stream-correct interface over every accelerator vendor. Valid C11 and C++17.
 *
 * Unless its comment says otherwise, every function
 *  - needs agate_init() to have succeeded, and fails with AGATE_ERR_FORKED in a child that was
 *    forked since;
 *  - may be called from any thread, also on a handle that other threads are using, though not on
 *    one that they are destroying, and not from a signal handler or a vendor's callback;
 *  - leaves the calling thread's vendor context as it found it;
 *  - keeps none of the structs, arrays and strings that it is given;
 *  - on failure returns a status, and explains it in agate_error_detail(). It has then made
 *    nothing and released nothing, what it was to write is undefined, and it may be called again.
 *
 * A handle is the caller's until the call that destroys, releases or closes it. Using it after that
 * is undefined, though usually refused. Once its context has been destroyed or reset, work on it
 * fails with AGATE_ERR_CONTEXT_GONE, and destroying it succeeds. */
#ifndef AGATE_AGATE_H
#define AGATE_AGATE_H

#include <agate/base.h>
#include <agate/copy.h>
#include <agate/device.h>
#include <agate/endpoint.h>
#include <agate/flagged_copy.h>
#include <agate/flagged_reduce.h>
#include <agate/graph.h>
#include <agate/group.h>
#include <agate/handoff.h>
#include <agate/layout.h>
#include <agate/memory.h>
#include <agate/reduce.h>
#include <agate/runtime.h>
#include <agate/share.h>
#include <agate/stream.h>
#include <agate/topology.h>

#endif
