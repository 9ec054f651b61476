/* SPDX-License-Identifier: BSD-3-Clause */
#include "ze.h"

#include "../gpu_files.h"

#include <dlfcn.h>

static const agate_param_spec_t params[] = {
    {.name = "accelerator_ze_resident",
     .type = AGATE_PARAM_STRING,
     .default_text = "",
     .help = "Where new memory is made resident, for kernels that reach it through other "
             "pointers: ordinals such as \"0,2\", \"own\" for its own device, or \"all\" for each "
             "that can reach it. Empty leaves it to the driver."},
    {.name = "accelerator_ze_engine",
     .type = AGATE_PARAM_CHOICE,
     .default_text = "compute",
     .help = "The engine that streams run on. A copy engine, if the device has one, works "
             "alongside the application's kernels, but Agate then has none of its own.",
     .choices = "compute,copy"},
    {.name = "accelerator_ze_in_order_lists",
     .type = AGATE_PARAM_BOOL,
     .default_text = "true",
     .help = "Let a driver of API 1.7 or later keep streams in order. Otherwise barriers do."},
    {.name = "accelerator_ze_peer_access",
     .type = AGATE_PARAM_BOOL,
     .default_text = "true",
     .help = "Copy directly between devices that can reach each other, not through the host."},
    {.name = "accelerator_ze_compile_wait_ms",
     .type = AGATE_PARAM_INT,
     .default_text = "200",
     .help = "How long the first use of a kernel waits for the driver to compile them. Work then "
             "does without them until that is over.",
     .min = 0,
     .max = 3600000},
    {.name = "accelerator_ze_driver",
     .type = AGATE_PARAM_INT,
     .default_text = "-1",
     .help = "Which of the loader's drivers to use, from 0; -1 is the first that has a GPU.",
     .min = -1,
     .max = 15},
};

static agate_status_t open_component(const agate_services_t *offered)
{
    services = offered;
    TRY(residency_read_param());
    return driver_bind();
}

/* The library stays loaded: the loader will want it too. */
static bool can_load(const char *library)
{
    return dlopen(library, RTLD_LAZY | RTLD_LOCAL) != NULL;
}

static bool driver_is_present(void)
{
    return !driver_gone && ze_gpu_is_expected(can_load);
}

static agate_status_t start(int *count)
{
    TRY(driver_init());
    TRY(devices_find());
    TRY(residency_check_param());
    *count = device_count;
    return domains_open();
}

static void close_component(void)
{
    flags_stop();
    domains_close();
    host_forget_all();
}

#define X(name) .name = (name),
static const agate_component_ops_t ops = {.open = open_component,
                                          .start = start,
                                          .close = close_component,
                                          X(driver_is_present) ZE_OPS(X)};
#undef X

AGATE_COMPONENT(ze) = {
    AGATE_COMPONENT_HEADER,
    .name = "ze",
    .description = "Intel GPUs, through oneAPI Level Zero",
    .caveat = "It has not run on Intel hardware, only on a simulator and on Intel's driver "
              "without a GPU. To test it on yours: agate-conformance ze",
    .flags = AGATE_COMPONENT_CHECK_KERNELS,
    .native_stream_type = "ze_command_list_handle_t",
    .params = params,
    .param_count = COUNT_OF(params),
    .ops = &ops,
};
