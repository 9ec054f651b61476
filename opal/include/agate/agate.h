/* SPDX-License-Identifier: BSD-3-Clause */
/* libagate: one stream-correct interface over every accelerator vendor. Valid C11 and C++17.
 *
 * Unless its comment says otherwise, every function
 *  - may be called from any thread, also on a handle that other threads are using;
 *  - leaves the calling thread's vendor context as it found it;
 *  - needs agate_init() to have succeeded;
 *  - on failure returns a status, and explains it in agate_error_detail(). */
#ifndef AGATE_AGATE_H
#define AGATE_AGATE_H

#include <agate/base.h>
#include <agate/copy.h>
#include <agate/device.h>
#include <agate/handoff.h>
#include <agate/layout.h>
#include <agate/memory.h>
#include <agate/reduce.h>
#include <agate/runtime.h>
#include <agate/share.h>
#include <agate/stream.h>
#include <agate/topology.h>

#endif
