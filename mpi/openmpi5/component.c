/* SPDX-License-Identifier: BSD-3-Clause */
/* mca_accelerator_agate: Open MPI 5.0's accelerator framework, served by libagate. */
#include "host.h"
#include "operations.h"
#include "report.h"

static const struct opal_module module = {
    .check_addr = check_addr,
    .create_stream = create_stream,
    .create_event = create_event,
    .record_event = record_event,
    .query_event = query_event,
    .mem_copy_async = mem_copy_async,
    .mem_copy = mem_copy,
    .mem_move = mem_move,
    .mem_alloc = mem_alloc,
    .mem_release = mem_release,
    .get_address_range = get_address_range,
    .host_register = host_register,
    .host_unregister = host_unregister,
    .get_device = get_device,
    .get_device_pci_attr = get_device_pci_attr,
    .device_can_access_peer = device_can_access_peer,
    .get_buffer_id = get_buffer_id,
};

static bool started;

static const struct opal_module *init(void)
{
    if (!host_can_be_served(__builtin_return_address(0))) {
        return NULL;
    }
    /* Passive, since programs choose their GPU after MPI_Init, some by setting variables. */
    if (!started && agate_init_with(AGATE_INIT_PASSIVE) != AGATE_SUCCESS) {
        report("the Open MPI plugin cannot start: %s", agate_error_detail());
        return NULL;
    }
    started = true;
    return &module;
}

/* A component that starts and is then passed over is closed, but never finalized. */
static int close_component(void)
{
    if (started) {
        started = false;
        host_unregister_all();
        device_note_in_use(NULL);
        agate_finalize();
    }
    return OPAL_SUCCESS;
}

static void finalize(struct opal_module *unused)
{
    (void) unused;
    close_component();
}

AGATE_API struct opal_component mca_accelerator_agate_component = {
    .base = {.mca_version = {2, 1, 0},
             .project = "opal",
             .project_version = {5, 0, 0},
             .framework = "accelerator",
             .framework_version = {1, 0, 0},
             .name = "agate",
             .version = {AGATE_VERSION_MAJOR, AGATE_VERSION_MINOR, AGATE_VERSION_PATCH},
             .close = close_component},
    .init = init,
    .finalize = finalize,
};
