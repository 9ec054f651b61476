/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams, events, and the work that is queued on them. */
#include "sim.h"

/* Few enough to be quick, and enough that each thread's share of the work is strided. */
enum { KERNEL_THREADS = 3 };

agate_status_t stream_create(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    return SIMULATE(context, sim_stream_create(context->handle, false, &stream->handle));
}

agate_status_t stream_create_following(agate_vendor_context_t *context,
                                       agate_vendor_stream_t *stream)
{
    return SIMULATE(context, sim_stream_create(context->handle, true, &stream->handle));
}

void stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    released(__func__, context, sim_stream_destroy(stream.handle));
}

agate_status_t stream_default(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    return SIMULATE(context, sim_stream_default(context->handle, &stream->handle));
}

agate_status_t stream_context(int ordinal, uintptr_t native, uintptr_t *context)
{
    int owner = ordinal;
    sim_result_t result = sim_call(__func__);
    if (result == SIM_OK) {
        result = sim_stream_owner(native, context, &owner);
    }
    if (owner != ordinal) {
        return services->fail(AGATE_ERR_INVALID_ARGUMENT, 0,
                              "the stream is on sim device %d, not on sim device %d", owner,
                              ordinal);
    }
    return simulated_outcome(__func__, ordinal, result);
}

agate_status_t stream_sync(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    sim_result_t result = sim_stream_sync(stream.handle); /* first: see context_sync() */
    return SIMULATE(context, result);
}

agate_status_t stream_query(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                            bool *done)
{
    return SIMULATE(context, sim_stream_query(stream.handle, done));
}

agate_status_t stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                 agate_vendor_event_t event)
{
    return SIMULATE(context, sim_stream_wait_event(stream.handle, event.handle));
}

agate_status_t stream_write_value(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                  uint32_t *flag, uint32_t value)
{
    return SIMULATE(context, sim_write_value(stream.handle, flag, value));
}

agate_status_t stream_wait_value(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                 const uint32_t *flag, uint32_t value)
{
    return SIMULATE(context, sim_wait_value(stream.handle, flag, value));
}

agate_status_t event_create(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return SIMULATE(context, sim_event_create(context->handle, false, &event->handle));
}

void event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    released(__func__, context, sim_event_destroy(event.handle));
}

agate_status_t event_record(agate_vendor_context_t *context, agate_vendor_event_t event,
                            agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_event_record(event.handle, stream.handle));
}

agate_status_t event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return SIMULATE(context, sim_event_sync(event.handle));
}

agate_status_t event_query(agate_vendor_context_t *context, agate_vendor_event_t event, bool *done)
{
    return SIMULATE(context, sim_event_query(event.handle, done));
}

agate_status_t copy(agate_vendor_context_t *context, void *dst, const void *src, size_t size,
                    agate_copy_hint_t hint, agate_vendor_stream_t stream)
{
    (void) hint;
    return SIMULATE(context, sim_copy(stream.handle, dst, src, size));
}

agate_status_t copy_2d(agate_vendor_context_t *context, const agate_copy_2d_t *rows,
                       agate_vendor_stream_t stream)
{
    struct sim_copy same = {rows->dst,       rows->src,   rows->dst_pitch,
                            rows->src_pitch, rows->width, rows->height};
    return SIMULATE(context, sim_copy_2d(stream.handle, &same));
}

agate_status_t fill(agate_vendor_context_t *context, void *dst, uint8_t value, size_t size,
                    agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_fill(stream.handle, dst, value, size));
}

agate_status_t kernels_load(agate_vendor_context_t *context)
{
    /* They are part of the engine, but a real driver's load waits for the whole context. */
    return SIMULATE(context, sim_context_sync(context->handle));
}

agate_status_t launch_layout_copy(agate_vendor_context_t *context,
                                  const agate_layout_copy_args_t *args,
                                  agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_layout_copy(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_batch_copy(agate_vendor_context_t *context,
                                 const agate_batch_copy_args_t *args, agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_batch_copy(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_reduce(agate_vendor_context_t *context, const agate_reduce_args_t *args,
                             agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_reduce(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_reduce_pairs(agate_vendor_context_t *context, const agate_reduce_args_t *args,
                                   agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_reduce_pairs(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_handoff(agate_vendor_context_t *context, const agate_handoff_args_t *args,
                              agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_handoff(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_flagged_reduce(agate_vendor_context_t *context,
                                     const agate_flagged_reduce_args_t *args,
                                     agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_flagged_reduce(stream.handle, args));
}

agate_status_t launch_flagged_copy(agate_vendor_context_t *context,
                                   const agate_flagged_copy_args_t *args,
                                   agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_flagged_copy(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_group(agate_vendor_context_t *context, const agate_group_args_t *args,
                            agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_group(stream.handle, args, KERNEL_THREADS));
}

agate_status_t launch_group_flagged(agate_vendor_context_t *context,
                                    const agate_group_flagged_args_t *args,
                                    agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_group_flagged(stream.handle, args));
}

agate_status_t launch_endpoints(agate_vendor_context_t *context, const agate_endpoint_args_t *args,
                                agate_vendor_stream_t stream)
{
    return SIMULATE(context, sim_launch_endpoints(stream.handle, args, KERNEL_THREADS));
}
