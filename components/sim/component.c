/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

const agate_services_t *services;
bool imports_name_their_holder;

static const agate_param_spec_t params[] = {
    {.name = "accelerator_sim_devices",
     .type = AGATE_PARAM_INT,
     .default_text = "2",
     .help = "How many devices to simulate.",
     .min = 0,
     .max = SIM_MAX_DEVICES},
    {.name = "accelerator_sim_memory",
     .type = AGATE_PARAM_SIZE,
     .default_text = "16g",
     .help = "The memory of each device. The host's is used only as it is written."},
    {.name = "accelerator_sim_seed",
     .type = AGATE_PARAM_INT,
     .default_text = "1",
     .help = "Chooses how the work of different streams interleaves."},
    {.name = "accelerator_sim_max_delay_ms",
     .type = AGATE_PARAM_INT,
     .default_text = "20",
     .help = "Queued work runs when something waits for it, or else after this many milliseconds.",
     .min = 0,
     .max = 3600 * 1000},
    {.name = "accelerator_sim_time_sliced",
     .type = AGATE_PARAM_BOOL,
     .default_text = "false",
     .help = "Makes the devices say that processes take turns on them."},
    {.name = "accelerator_sim_fail",
     .type = AGATE_PARAM_STRING,
     .default_text = "",
     .help = "Makes an operation of the component interface fail: \"mem_alloc\" always, "
             "\"mem_alloc:3\" the third time, \"*:7\" at the seventh call of any, "
             "\"*:7+\" from then on."},
    {.name = "accelerator_sim_without",
     .type = AGATE_PARAM_INT,
     .default_text = "0",
     .help = "A bitwise or of the AGATE_CAP_ capabilities that the devices are to lack.",
     .min = 0,
     .max = INT32_MAX},
};

static agate_status_t status_of(sim_result_t result)
{
    switch (result) {
    case SIM_INVALID:
        return AGATE_ERR_INVALID_ARGUMENT;
    case SIM_NO_MEMORY:
        return AGATE_ERR_NO_MEMORY;
    case SIM_CONTEXT_GONE:
        return AGATE_ERR_CONTEXT_GONE;
    case SIM_ALREADY_PINNED:
        return AGATE_ERR_EXISTS;
    case SIM_NOT_SHAREABLE:
        return AGATE_ERR_UNSUPPORTED;
    default:
        return AGATE_ERR_DRIVER;
    }
}

agate_status_t simulated_outcome(const char *op, int ordinal, sim_result_t result)
{
    if (result == SIM_OK) {
        return AGATE_SUCCESS;
    }
    sim_note_failed_call();
    if (ordinal < 0) {
        return services->fail(status_of(result), result, "%s failed in sim: %s", op,
                              sim_result_text(result));
    }
    return services->fail(status_of(result), result, "%s failed on sim device %d: %s", op, ordinal,
                          sim_result_text(result));
}

void released(const char *op, const agate_vendor_context_t *context, sim_result_t result)
{
    sim_result_t entry = simulated_entry(op, context);
    if (entry != SIM_OK || result != SIM_OK) {
        sim_note_failed_call();
        services->log(AGATE_LOG_WARN, "%s failed on sim device %d: %s", op, context->ordinal,
                      sim_result_text(entry != SIM_OK ? entry : result));
    }
}

static bool can_fail(const char *rule)
{
#define X(name) #name,
    static const char *const names[] = {"", "*", "start", SIM_OPS(X)};
#undef X
    size_t length = strcspn(rule, ":");
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        if (strlen(names[i]) == length && strncasecmp(names[i], rule, length) == 0) {
            return true;
        }
    }
    return false;
}

static agate_status_t open_component(const agate_services_t *offered)
{
    services = offered;
    const char *rule = services->param_text("accelerator_sim_fail");
    if (!can_fail(rule) || !sim_set_failure(rule)) {
        return services->fail(AGATE_ERR_CONFIG, 0,
                              "accelerator_sim_fail = \"%s\": expected OPERATION or OPERATION:N, "
                              "with an operation of <agate/component.h> or *",
                              rule);
    }
    return AGATE_SUCCESS;
}

static agate_status_t start(int *device_count)
{
    struct sim_config config = {
        .device_count = (int) services->param_number("accelerator_sim_devices"),
        .seed = (uint64_t) services->param_number("accelerator_sim_seed"),
        .device_memory = (size_t) services->param_number("accelerator_sim_memory"),
        .max_delay_ms = (int) services->param_number("accelerator_sim_max_delay_ms"),
    };
    imports_name_their_holder = config.seed % 2 == 1;
    *device_count = config.device_count;
    sim_result_t result = sim_call(__func__);
    return simulated_outcome(__func__, -1, result != SIM_OK ? result : sim_start(&config));
}

static void close_component(void)
{
    forget_default_contexts();
    sim_stop();
}

static agate_status_t device_describe(int ordinal, agate_vendor_device_t *device)
{
    snprintf(device->name, sizeof device->name, "simulated device (not hardware)");
    memcpy(device->uuid, "agate-simulated", AGATE_UUID_SIZE - 1);
    device->uuid[AGATE_UUID_SIZE - 1] = (uint8_t) ordinal;
    /* A domain that no machine has, so that only a made-up topology places it. */
    device->pci =
        (agate_pci_address_t){.domain = 0x5151, .bus = (uint8_t) (ordinal + 1), .known = true};
    device->memory_size = (uint64_t) services->param_number("accelerator_sim_memory");
    device->multiprocessors = 8;
    device->time_sliced = services->param_number("accelerator_sim_time_sliced") != 0;
    device->capabilities = AGATE_CAP_MANAGED | AGATE_CAP_MEMORY_POOLS | AGATE_CAP_HOST_REGISTER |
                           AGATE_CAP_COPY_2D | AGATE_CAP_KERNELS | AGATE_CAP_SHARE_MEMORY |
                           AGATE_CAP_SHARE_EVENTS | AGATE_CAP_DMABUF | AGATE_CAP_STREAM_VALUES |
                           AGATE_CAP_DURABLE_MEMORY;
    device->capabilities &= ~(uint64_t) services->param_number("accelerator_sim_without");
    return AGATE_SUCCESS;
}

/* In pairs, so that there are peers with access and peers without. */
static agate_status_t device_can_access(int ordinal, int peer, bool *can_access)
{
    *can_access = ordinal / 2 == peer / 2;
    return AGATE_SUCCESS;
}

#define X(name) .name = (name),
static const agate_component_ops_t ops = {.open = open_component,
                                          .start = start,
                                          .close = close_component,
                                          .device_describe = device_describe,
                                          .device_can_access = device_can_access,
                                          SIM_OPS(X)};
#undef X

static const struct sim_control control = {
    .probe = {sim_get_stats, sim_set_failure},
    .context_create = sim_context_create,
    .context_destroy = sim_context_destroy,
    .alloc = sim_alloc,
    .pin = sim_pin,
    .map = sim_map,
    .release = sim_release,
    .reserve = sim_reserve,
    .unreserve = sim_unreserve,
    .create_backing = sim_create_backing,
    .current = current_context,
    .default_context = default_context,
};

AGATE_API const struct sim_component agate_accelerator_sim_component = {
    .descriptor = {AGATE_COMPONENT_HEADER, .name = "sim",
                   .description = "a strict simulated accelerator, for testing without a GPU",
                   .caveat = "A simulator: its timings say nothing about hardware.",
                   .flags = AGATE_COMPONENT_ONLY_IF_NAMED, .native_stream_type = "agate_sim_stream",
                   .params = params, .param_count = sizeof params / sizeof params[0], .ops = &ops},
    .control = &control,
};
