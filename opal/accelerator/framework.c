/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/framework.h"

#include "accelerator/policy.h"
#include "util/base.h"
#include "util/log.h"
#include "util/state.h"

#include <pthread.h>
#include <stdlib.h>

struct framework framework;

static struct plugin *plugins;
static pthread_mutex_t wake_lock = PTHREAD_MUTEX_INITIALIZER;

static agate_status_t find_components(void)
{
    TRY(plugins_find(&plugins));
    size_t count = 0;
    for (const struct plugin *plugin = plugins; plugin != NULL; plugin = plugin->next) {
        count++;
    }
    if (count == 0) {
        return FAIL(AGATE_ERR_CONFIG, "there are no components in %s; reinstall Agate",
                    plugin_install_folder());
    }
    framework.components = calloc(count, sizeof *framework.components);
    framework.opened = calloc(count + 1, sizeof(struct component *));
    if (framework.components == NULL || framework.opened == NULL) {
        return FAIL_NO_MEMORY();
    }
    for (const struct plugin *plugin = plugins; plugin != NULL; plugin = plugin->next) {
        framework.components[framework.count++].plugin = plugin;
    }
    return AGATE_SUCCESS;
}

/* Counts the vendors, and makes the fallback live once it is certain that there are none. */
static void take_stock(void)
{
    int vendors = 0;
    for (int i = 0; i < framework.count; i++) {
        const struct component *component = &framework.components[i];
        vendors += component->state != COMPONENT_SKIPPED && !component_is_fallback(component);
    }
    framework.vendors = vendors;
    for (int i = 0; vendors == 0 && i < framework.count; i++) {
        struct component *component = &framework.components[i];
        if (component_is_fallback(component) && component_open(component) == AGATE_SUCCESS) {
            component_start(component);
        }
    }
}

agate_status_t framework_open(void)
{
    log_set_verbosity((int) param_number("accelerator_base_verbose"));
    TRY(find_components());
    TRY(policy_apply());
    for (int i = 0, opened = 0; i < framework.count; i++) {
        struct component *component = &framework.components[i];
        if (component->state != COMPONENT_SKIPPED && component->ops.start != NULL) {
            framework.opened[opened++] = component;
        }
    }
    take_stock();
    return AGATE_SUCCESS;
}

void framework_close(void)
{
    while (framework.count > 0) {
        component_close(&framework.components[framework.count - 1]);
        framework.count--;
    }
    free(framework.components);
    free(framework.opened);
    framework.components = NULL;
    framework.opened = NULL;
    plugins_free(plugins);
    plugins = NULL;
    log_set_verbosity(AGATE_LOG_ERROR);
}

struct component *framework_find(const char *name)
{
    for (int i = 0; i < framework.count; i++) {
        if (strcmp(framework.components[i].plugin->name, name) == 0) {
            return &framework.components[i];
        }
    }
    return NULL;
}

void framework_wake(struct component *component)
{
    pthread_mutex_lock(&wake_lock);
    if (component->state == COMPONENT_DORMANT) {
        component_report_failure(component, component_start(component));
        take_stock();
    }
    pthread_mutex_unlock(&wake_lock);
}

void framework_wake_all(void)
{
    for (int i = 0; i < framework.count; i++) {
        if (framework.components[i].state == COMPONENT_DORMANT) {
            framework_wake(&framework.components[i]);
        }
    }
}

agate_status_t agate_component_count(int *count)
{
    REQUIRE_INIT();
    REQUIRE(count);
    *count = framework.count;
    return AGATE_SUCCESS;
}

agate_status_t agate_component_get_info(int index, agate_component_info_t *info)
{
    REQUIRE_INIT();
    REQUIRE_SIZED(info, agate_component_info_t, device_count);
    if (index < 0 || index >= framework.count) {
        return FAIL(AGATE_ERR_NOT_FOUND, "no component %d: there are %d", index, framework.count);
    }
    framework_wake_all();
    const struct component *component = &framework.components[index];
    const agate_component_t *descriptor = &component->descriptor;
    bool live = component->state == COMPONENT_LIVE;
    agate_component_info_t ours = {
        .name = component->plugin->name,
        .path = component->plugin->path,
        .description = descriptor->description != NULL ? descriptor->description : "",
        .caveat = descriptor->caveat != NULL ? descriptor->caveat : "",
        .live = live,
        .reason = live ? "" : component->reason,
        .device_count = component->device_count,
    };
    sized_store(info, &ours, sizeof ours);
    return AGATE_SUCCESS;
}

agate_status_t agate_component_is_available(const char *name, bool *available)
{
    REQUIRE_INIT();
    REQUIRE(name);
    REQUIRE(available);
    struct component *component = framework_find(name);
    *available = component != NULL && framework_in_use(component);
    if (component != NULL && !*available) {
        pthread_mutex_lock(&wake_lock);
        bool (*is_present)(void) = component->ops.driver_is_present;
        *available = component->state == COMPONENT_DORMANT ? is_present == NULL || is_present()
                                                           : component->state == COMPONENT_LIVE;
        pthread_mutex_unlock(&wake_lock);
    }
    return AGATE_SUCCESS;
}
