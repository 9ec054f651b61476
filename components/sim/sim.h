/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations of the sim component, which gives the engine the face of a vendor. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "../common_ops.h"
#include "control.h"

struct agate_vendor_context {
    sim_context_t handle;
    int ordinal;
};

extern const agate_services_t *services;

/* Vendors differ in which device they report for imported memory, so the seed chooses. */
extern bool imports_name_their_holder;

agate_status_t simulated_outcome(const char *op, int ordinal, sim_result_t result);

/* Refuses an operation whose context the core has not entered. */
sim_result_t simulated_entry(const char *op, const agate_vendor_context_t *context);

/* The body of an operation: it can be made to fail by its own name. */
#define SIMULATE(context, call)                                                                    \
    __extension__({                                                                                \
        sim_result_t entry_ = simulated_entry(__func__, context);                                  \
        simulated_outcome(__func__, (context)->ordinal, entry_ != SIM_OK ? entry_ : (call));       \
    })

/* Ends an operation that returns nothing. It has been done, even if it is to be seen to fail. */
void released(const char *op, const agate_vendor_context_t *context, sim_result_t result);

sim_context_t *current_context(void);
sim_context_t default_context(int ordinal);
void forget_default_contexts(void);

#define SIM_OPS(X)                                                                                 \
    COMMON_OPS(X)                                                                                  \
    X(device_current)                                                                              \
    X(pool_alloc)                                                                                  \
    X(pool_free)                                                                                   \
    X(stream_create_following)                                                                     \
    X(stream_write_value)                                                                          \
    X(stream_wait_value)                                                                           \
    X(durable_alloc)                                                                               \
    X(durable_free)                                                                                \
    X(context_busy)                                                                                \
    X(kernels_load)                                                                                \
    X(launch_layout_copy)                                                                          \
    X(launch_batch_copy)                                                                           \
    X(launch_handoff)                                                                              \
    X(launch_flagged_copy)                                                                         \
    X(mem_available)                                                                               \
    X(launch_flagged_reduce)                                                                       \
    X(launch_group)                                                                                \
    X(launch_group_flagged)                                                                        \
    X(launch_endpoints)                                                                            \
    X(launch_reduce_pairs)                                                                         \
    X(launch_reduce)

#define X(name) AGATE_DECLARE_OP(name, name);
SIM_OPS(X)
#undef X

#endif
