/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping the parts of the library, in order. */
#include "accelerator/event.h"
#include "accelerator/framework.h"
#include "accelerator/graph.h"
#include "accelerator/memory.h"
#include "accelerator/params_accelerator.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "accelerator/staging.h"
#include "accelerator/stream_handle.h"
#include "comm/polling.h"
#include "datatype/handoff.h"
#include "datatype/table_cache.h"
#include "mca/setting.h"
#include "rcache/mapping.h"
#include "rcache/mapping_cache.h"
#include "rcache/owner.h"
#include "rcache/params_rcache.h"
#include "rcache/registration.h"
#include "topo/topology.h"
#include "util/base.h"
#include "util/state.h"

#define STRING_OF(token) #token
#define VERSION_OF(major, minor, patch) STRING_OF(major) "." STRING_OF(minor) "." STRING_OF(patch)

static const struct param_table *const param_tables[] = {
    &accelerator_params,
    &mca_params,
    &rcache_params,
    &topo_params,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t users;
static bool watching_forks;

const char *agate_version(void)
{
    return VERSION_OF(AGATE_VERSION_MAJOR, AGATE_VERSION_MINOR, AGATE_VERSION_PATCH);
}

static void note_fork_in_child(void)
{
    /* A thread that was starting or stopping the library will never finish here. */
    if (library_state == STATE_UP || pthread_mutex_trylock(&lock) != 0) {
        library_state = STATE_FORKED;
    } else {
        pthread_mutex_unlock(&lock);
    }
}

/* Before any thread can take the lock. */
__attribute__((constructor)) static void watch_forks(void)
{
    watching_forks = pthread_atfork(NULL, NULL, note_fork_in_child) == 0;
}

static agate_status_t start(void)
{
    if (!watching_forks) {
        return FAIL_NO_MEMORY();
    }
    TRY(settings_load());
    for (size_t i = 0; i < COUNT_OF(param_tables); i++) {
        TRY(params_declare(param_tables[i]));
    }
    staging_configure();
    registrations_configure();
    mapping_cache_configure();
    topology_configure();
    return framework_open();
}

/* First what may still be running: the thread that answers peers, then the streams' work. */
static void stop(void)
{
    owner_stop();
    streams_destroy_all();
    handoffs_destroy_all();
    endpoints_destroy_all();
    groups_destroy_all();
    sequences_destroy_all();
    mappings_close_all();
    registrations_release_all();
    events_destroy_all();
    table_cache_clear();
    memory_free_all();
    framework_close();
    topology_unload();
    pinned_forget_users();
    routes_reset();
    params_clear();
    settings_unload();
}

agate_status_t agate_init_with(unsigned flags)
{
    if ((flags & ~(unsigned) AGATE_INIT_PASSIVE) != 0) {
        return REFUSE("unknown flags %#x", flags);
    }
    if (library_state == STATE_FORKED) {
        return state_refusal("agate_init");
    }
    pthread_mutex_lock(&lock);
    agate_status_t status = users == 0 ? start() : AGATE_SUCCESS;
    if (status != AGATE_SUCCESS) {
        stop();
    } else {
        if ((flags & AGATE_INIT_PASSIVE) == 0) {
            framework_wake_all();
        }
        users++;
        library_state = STATE_UP;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

agate_status_t agate_init(void)
{
    return agate_init_with(0);
}

agate_status_t agate_finalize(void)
{
    REQUIRE_INIT();
    pthread_mutex_lock(&lock);
    agate_status_t status = users == 0 ? state_refusal(__func__) : AGATE_SUCCESS;
    if (status == AGATE_SUCCESS && --users == 0) {
        library_state = STATE_DOWN;
        stop();
    }
    pthread_mutex_unlock(&lock);
    return status;
}
