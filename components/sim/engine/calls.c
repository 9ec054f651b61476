/* SPDX-License-Identifier: BSD-3-Clause */
/* Counting calls, and making chosen ones fail. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct {
    char name[SIM_NAME_SIZE];
    unsigned long countdown; /* 0 for every call */
    bool lasts;
} failure;

const char *sim_result_text(sim_result_t result)
{
    static const char *const texts[] = {
        [SIM_OK] = "success",
        [SIM_INVALID] = "invalid value",
        [SIM_NO_MEMORY] = "out of memory",
        [SIM_BAD_HANDLE] = "invalid handle",
        [SIM_CONTEXT_GONE] = "the context was destroyed or reset",
        [SIM_ALREADY_PINNED] = "a part of the range is pinned already",
        [SIM_NOT_SHAREABLE] = "this cannot be shared",
        [SIM_FAULT] = "queued work touched an illegal address",
        [SIM_CAPTURED] = "this is not allowed during a capture",
        [SIM_INJECTED] = "injected failure",
    };
    return texts[result];
}

void sim_get_stats(struct sim_stats *stats)
{
    ENGINE_LOCKED;
    *stats = engine.stats;
}

bool sim_set_failure(const char *rule)
{
    size_t length = strcspn(rule, ":");
    unsigned long countdown = 0;
    bool lasts = false;
    if (rule[length] == ':') {
        char *end;
        countdown = strtoul(rule + length + 1, &end, 10);
        lasts = *end == '+';
        if (length == 0 || end[lasts] != '\0' || countdown == 0 || rule[length + 1] == '-') {
            return false;
        }
    }
    if (length >= sizeof failure.name) {
        return false;
    }
    ENGINE_LOCKED;
    memcpy(failure.name, rule, length);
    failure.name[length] = '\0';
    failure.countdown = countdown;
    failure.lasts = lasts;
    return true;
}

sim_result_t sim_call(const char *name)
{
    ENGINE_LOCKED;
    engine.stats.calls++;
    if (strcmp(failure.name, "*") != 0 && strcasecmp(failure.name, name) != 0) {
        return SIM_OK;
    }
    if (failure.countdown > 1) {
        failure.countdown--;
        return SIM_OK;
    }
    if (failure.countdown == 1 && !failure.lasts) {
        failure.name[0] = '\0';
    }
    /* On a device that is lost nothing runs later, though no wait can be made to find that out. */
    if (failure.lasts && strcmp(failure.name, "*") == 0) {
        scheduler_run_all();
    }
    engine.stats.injected++;
    snprintf(engine.stats.last_injected, sizeof engine.stats.last_injected, "%s", name);
    return SIM_INJECTED;
}

void sim_note_failed_call(void)
{
    ENGINE_LOCKED;
    engine.stats.failed_calls++;
}

void sim_note_misuse(void)
{
    ENGINE_LOCKED;
    engine.stats.misuses++;
}
