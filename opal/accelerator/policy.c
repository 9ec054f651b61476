/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/policy.h"

#include "accelerator/framework.h"
#include "accelerator/params_accelerator.h"
#include "util/base.h"
#include "util/log.h"
#include "util/text.h"

#include <stdio.h>

/* A site's file may name these on a machine where they were not built. */
static const char *const optional_components[] = {"cuda", "rocm", "ze"};

static bool is_optional(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(optional_components); i++) {
        if (strcmp(optional_components[i], name) == 0) {
            return true;
        }
    }
    return false;
}

/* We cannot know the parameters of a component that was not loaded. */
static bool is_param_of_unloaded_component(const char *param)
{
    char name[COMPONENT_NAME_SIZE];
    const char *stem = param + strlen(SELECTION_PARAM "_");
    if (!text_starts_with(param, SELECTION_PARAM "_") || strchr(stem, '_') == NULL) {
        return false;
    }
    snprintf(name, sizeof name, "%.*s", (int) strcspn(stem, "_"), stem);
    const struct component *component = framework_find(name);
    return component != NULL ? component->descriptor.name == NULL : is_optional(name);
}

static agate_status_t refuse_unknown_name(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    char found[256] = "";
    for (int i = 0; i < framework.count; i++) {
        const char *candidate = framework.components[i].plugin->name;
        size_t used = strlen(found);
        snprintf(found + used, sizeof found - used, "%s%s", i > 0 ? ", " : "", candidate);
        suggestion_offer(&suggestion, candidate);
    }
    for (size_t i = 0; i < COUNT_OF(optional_components); i++) {
        suggestion_offer(&suggestion, optional_components[i]);
    }
    if (suggestion.best != NULL) {
        return FAIL(AGATE_ERR_CONFIG, "unknown component \"%s\"; did you mean %s? (found: %s)",
                    name, suggestion.best, found);
    }
    return FAIL(AGATE_ERR_CONFIG, "unknown component \"%s\" (found: %s)", name, found);
}

static agate_status_t read_selection(struct selection *selection)
{
    TRY(selection_parse(param_text(SELECTION_PARAM), selection));
    for (size_t i = 0; i < selection->count; i++) {
        const char *name = selection->names[i];
        if (framework_find(name) == NULL && !is_optional(name)) {
            return refuse_unknown_name(name);
        }
    }
    return AGATE_SUCCESS;
}

/* Fails only for a bad parameter, or if the host is short of resources. */
static agate_status_t select_component(struct component *component,
                                       const struct selection *selection)
{
    bool demanded = selection_demands(selection, component->plugin->name);
    if (!selection_allows(selection, component->plugin->name)) {
        component_skip(component, "left out by the parameter " SELECTION_PARAM);
        return AGATE_SUCCESS;
    }
    agate_status_t status = component_load(component);
    if (status != AGATE_SUCCESS && status != AGATE_ERR_CONFIG) {
        return status;
    }
    if (status == AGATE_SUCCESS) {
        TRY(plugin_declare_params(&component->descriptor));
        if (component_is_fallback(component)) {
            component_skip(component, "another component is live");
            return AGATE_SUCCESS;
        }
        if (!demanded && (component->descriptor.flags & AGATE_COMPONENT_ONLY_IF_NAMED) != 0) {
            component_skip(component, "it is used only when asked for by name");
            return AGATE_SUCCESS;
        }
        status = component_open(component);
        if (status == AGATE_SUCCESS && demanded) {
            status = component_start(component);
        }
        if (status == AGATE_ERR_CONFIG) {
            return status;
        }
    }
    if (!demanded || selection_demands(selection, "null")) {
        component_report_failure(component, status);
    }
    return AGATE_SUCCESS;
}

/* A list fails if nothing in it starts. If a part of it does, the rest is worth a warning. */
static agate_status_t check_demands(const struct selection *selection)
{
    if (selection->excludes || selection_demands(selection, "null")) {
        return AGATE_SUCCESS;
    }
    char failures[ERROR_DETAIL_SIZE] = "";
    bool any_live = false;
    for (size_t i = 0; i < selection->count; i++) {
        const struct component *component = framework_find(selection->names[i]);
        size_t used = strlen(failures);
        if (component != NULL && component->state == COMPONENT_LIVE) {
            any_live = true;
        } else {
            snprintf(failures + used, sizeof failures - used, "%scomponent %s cannot start: %.600s",
                     used > 0 ? "; " : "", selection->names[i],
                     component != NULL ? component->reason : "it was not built in this Agate");
        }
    }
    if (failures[0] != '\0' && !any_live) {
        return FAIL(AGATE_ERR_CONFIG, "%s", failures);
    }
    if (failures[0] != '\0') {
        log_message(AGATE_LOG_ERROR, "%s", failures);
    }
    return AGATE_SUCCESS;
}

agate_status_t policy_apply(void)
{
    struct selection selection;
    agate_status_t status = read_selection(&selection);
    if (status != AGATE_SUCCESS) {
        return status == AGATE_ERR_CONFIG ? param_blame(status, SELECTION_PARAM) : status;
    }
    for (int i = 0; i < framework.count; i++) {
        TRY(select_component(&framework.components[i], &selection));
    }
    params_warn_of_unknown(is_param_of_unloaded_component);
    status = check_demands(&selection);
    return status == AGATE_SUCCESS ? status : param_blame(status, SELECTION_PARAM);
}
