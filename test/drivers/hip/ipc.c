/* SPDX-License-Identifier: BSD-3-Clause */
/* Sharing memory and events between processes. */
#include "standin.h"

#include "test/drivers/common/file_handle.h"

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t *handle, void *devPtr)
{
    struct sim_region region;
    return ENTRY(sim_query(devPtr, &region) && region.device == current_device
                     ? from_engine(file_handle_of_region(&region, handle))
                     : hipErrorInvalidValue);
}

static hipError_t open_memory(void **ptr, struct lent_file handle)
{
    struct sim_region request = {.device = current_device, .context = current_context()};
    if (!placement_reaches(current_device, handle.gpu, PLACEMENT_LEGACY)) {
        return hipErrorInvalidValue;
    }
    return from_engine(file_handle_open_region(handle, request, ptr));
}

hipError_t hipIpcOpenMemHandle(void **devPtr, hipIpcMemHandle_t handle, unsigned int flags)
{
    return ENTRY(flags == hipIpcMemLazyEnablePeerAccess
                     ? open_memory(devPtr, file_handle_read(&handle))
                     : hipErrorInvalidValue);
}

hipError_t hipIpcCloseMemHandle(void *devPtr)
{
    struct sim_region region;
    return ENTRY(sim_query(devPtr, &region) && region.imported && region.device == current_device
                     ? from_engine(sim_release(devPtr))
                     : misuse(hipErrorInvalidValue));
}

hipError_t hipIpcGetEventHandle(hipIpcEventHandle_t *handle, hipEvent_t event)
{
    return ENTRY(from_engine(file_handle_of_event(engine_event(event), handle)));
}

hipError_t hipIpcOpenEventHandle(hipEvent_t *event, hipIpcEventHandle_t handle)
{
    sim_event_t engine = 0;
    CHECK(ENTRY(from_engine(
        file_handle_open_event(file_handle_read(&handle), current_context(), &engine))));
    return ANSWER(event, (hipEvent_t) engine);
}
