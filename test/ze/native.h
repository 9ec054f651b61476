/* SPDX-License-Identifier: BSD-3-Clause */
/* Level Zero as an application uses it. The loader is bound at run time, so that a program with
 * this in it starts on a machine without one. Each function asserts its own success. */
#ifndef TEST_ZE_NATIVE_H
#define TEST_ZE_NATIVE_H

#include <check.h>
#include <level_zero/ze_api.h>
#include <stdbool.h>

bool native_has(const char *name);
void *native_symbol(const char *name);

#define NATIVE(function) ((__typeof__(function) *) native_symbol(#function))
#define ZE_OK(function, ...) ck_assert_uint_eq(NATIVE(function)(__VA_ARGS__), ZE_RESULT_SUCCESS)

/* A symbol of the stand-in driver, or NULL if the loader has not loaded that. */
const void *native_standin_symbol(const char *name);

/* The first driver that has a GPU, and its GPUs in order. */
ze_driver_handle_t native_driver(void);
ze_device_handle_t native_device(int ordinal);

ze_context_handle_t native_context(void);
void *native_alloc(ze_context_handle_t context, ze_device_handle_t device, size_t size);

/* An immediate list whose commands finish in any order. */
ze_command_list_handle_t native_list(ze_context_handle_t context, int ordinal);

struct native_event {
    ze_event_pool_handle_t pool;
    ze_event_handle_t handle;
};

struct native_event native_event(ze_context_handle_t context);
void native_event_destroy(struct native_event event);

void native_list_sync(ze_context_handle_t context, ze_command_list_handle_t list);

/* Waits for the list's commands first. */
void native_list_destroy(ze_context_handle_t context, ze_command_list_handle_t list);

/* Intel's extension. */
void native_import(void *ptr, size_t size);
void native_release_import(void *ptr);
bool native_is_imported(void *ptr);

#endif
