/* SPDX-License-Identifier: BSD-3-Clause */
/* Rewrites a call's own buffer arguments to name host memory, for the library. In a call that
 * `may_be_direct`, a GPU-aware library gets a buffer as it is, or else packed on the device. Each
 * function raises its failure as the call's. */
#ifndef AGATE_MPI_TRANSPORT_STAGE_H
#define AGATE_MPI_TRANSPORT_STAGE_H

#include "base/call.h"
#include "transport/staging.h"

/* Points at a call's arguments. */
struct operand {
    const void **address;
    MPI_Count count;
    MPI_Datatype *type;
};

#define OPERAND(buffer, elements, datatype)                                                        \
    ((struct operand){(const void **) &(buffer), elements, &(datatype)})

enum {
    STAGE_READ = 1 << 0,
    STAGE_WRITE = 1 << 1,
    /* Keep the program's datatype, and lay the host copy out by it, as a reduction operator needs.
     */
    STAGE_MIRROR = 1 << 2,
    STAGE_SPECULATIVE = 1 << 3, /* see struct staging */
    STAGE_HOST_TOO = 1 << 4,    /* for blocks with displacements: copies host memory as well */
    STAGE_NEEDS_COPY = 1 << 5,  /* the library must not get the buffer itself */
};

bool call_may_have_device_buffers(const struct call *call);

static inline void report_if_on_host(const struct buffer *buffer)
{
    if (layer.report && buffer->type && !buffer->context.device) {
        report_add(ROUTE_HOST, buffer_size(buffer));
    }
}

/* Finds out where an operand is. The first also counts a host buffer in the report. */
void call_locate(struct call *call, const struct operand *operand, struct buffer *buffer);
void call_locate_quietly(struct call *call, const struct operand *operand, struct buffer *buffer);

/* Gives a host buffer its `type`, which is not looked up if the call cannot have device buffers. */
bool call_find_type(struct call *call, const struct operand *operand, struct buffer *buffer);

extern const char stage_reason_for_no_layout[];

/* Checks the buffer's type, and makes its region. */
bool call_describe(struct call *call, struct buffer *buffer);

/* Stages an operand wherever it is, and takes its region over if that is made. Returns NULL on
 * failure. The caller may narrow the stage's `load` and `store`. */
struct stage *call_stage_buffer(struct call *call, const struct operand *operand,
                                struct buffer *buffer, unsigned how);

/* Stages an operand if it is on a device, and otherwise returns NULL. */
static inline struct stage *call_stage(struct call *call, const struct operand *operand,
                                       unsigned how)
{
    struct buffer buffer;
    call_locate(call, operand, &buffer);
    return buffer.context.device ? call_stage_buffer(call, operand, &buffer, how) : NULL;
}

/* Whether the library gets that range of the buffer's memory as it is. */
bool call_goes_direct(const struct call *call, const struct buffer *buffer, const char *start,
                      size_t size);

/* For such a buffer: has its stage only follow the fence. */
void stage_make_direct(struct stage *stage);

/* The parts of call_stage_buffer(), for operands of other shapes. */
bool call_add_staging(struct call *call);
struct stage *call_add_stage(struct call *call, struct buffer *buffer, unsigned how);
bool call_accepts_type(struct call *call, struct datatype *type);
MPI_Datatype call_packed_type(struct call *call, struct datatype *type);
bool call_take_memory(struct call *call, struct stage *stage, size_t size);

#endif
