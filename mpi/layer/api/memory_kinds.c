/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI 4.1's info keys for memory allocation kinds, on libraries of any age. Their values are lists
 * of kind[:restrictor], separated by commas. */
#include "api/memory_kinds.h"

#include "api/interpose.h"
#include "mem/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char supported_key[] = "mpi_memory_alloc_kinds";
static const char asserted_key[] = "mpi_assert_memory_alloc_kinds";

/* The node-local route tells its messages apart by their order, and shows the library empty ones.
 */
static const char *const broken_by_node[] = {"mpi_assert_allow_overtaking",
                                             "mpi_assert_exact_length"};

typedef char kinds_t[MPI_MAX_INFO_VAL];

static bool read_key(MPI_Info info, const char *key, kinds_t value)
{
    int found = 0;
    if (info && info != MPI_INFO_NULL) {
        REAL(MPI_Info_get)(info, key, sizeof(kinds_t) - 1, value, &found);
    }
    return found;
}

static const char *next_item(const char *item)
{
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 : NULL;
}

/* `ends` holds the characters that may follow the name. */
static bool item_is(const char *item, const char *name, const char *ends)
{
    return strcspn(item, ends) == strlen(name) && strncmp(item, name, strlen(name)) == 0;
}

static bool is_host_item(const char *item)
{
    const char *restrictor = item + strcspn(item, ":,");
    return item_is(item, "system", ":,") || item_is(item, "mpi", ":,") ||
           item_is(restrictor, ":host", ",");
}

static bool is_supported_item(const char *item)
{
    for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++) {
        if (item_is(item, vendor_memory_kind(vendor), ":,")) {
            return vendor_is_available(vendor);
        }
    }
    return item_is(item, "system", ":,") || item_is(item, "mpi", ":,");
}

static bool every_item(const char *kinds, bool (*test)(const char *item))
{
    const char *item = kinds;
    while (item && test(item)) {
        item = next_item(item);
    }
    return !item;
}

static void append_kind(kinds_t kinds, const char *kind)
{
    for (const char *item = kinds; item; item = next_item(item)) {
        if (item_is(item, kind, ",")) {
            return;
        }
    }
    size_t used = strlen(kinds);
    snprintf(kinds + used, sizeof(kinds_t) - used, "%s%s", used > 0 ? "," : "", kind);
}

static int report_kinds(int error, const MPI_Info *info, MPI_Comm comm)
{
    if (error != MPI_SUCCESS || !layer.active || *info == MPI_INFO_NULL) {
        return error;
    }
    kinds_t kinds;
    if (!read_key(*info, supported_key, kinds)) {
        snprintf(kinds, sizeof kinds, "mpi,system");
    }
    for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++) {
        if (vendor_is_available(vendor)) {
            append_kind(kinds, vendor_memory_kind(vendor));
        }
    }
    error = REAL(MPI_Info_set)(*info, supported_key, kinds);

    char *asserted = comm == MPI_COMM_NULL ? NULL : comm_asserted_kinds(comm);
    if (asserted && error == MPI_SUCCESS) {
        error = REAL(MPI_Info_set)(*info, asserted_key, asserted);
    }
    free(asserted);
    return error;
}

static void withhold(struct assertions *assertions, MPI_Info *info, const char *key)
{
    if (assertions->copy == MPI_INFO_NULL &&
        REAL(MPI_Info_dup)(*info, &assertions->copy) == MPI_SUCCESS) {
        *info = assertions->copy;
    }
    if (assertions->copy != MPI_INFO_NULL) {
        REAL(MPI_Info_delete)(assertions->copy, key);
    }
}

/* As with any hint, a value that is not known is ignored. */
static int read_route(MPI_Info info)
{
    static const char *const names[] = {"auto", "peer", "pool", "ring", "off"};
    kinds_t value;
    int route = layer.active && read_key(info, "agate_node_route", value) ? NODE_ROUTE_OFF : -1;
    while (route >= 0 && strcasecmp(value, names[route]) != 0) {
        route--;
    }
    return route;
}

void assertions_take(struct assertions *assertions, MPI_Info *info)
{
    kinds_t value;
    assertions->copy = MPI_INFO_NULL;
    assertions->route = read_route(*info);
    /* The library gets host memory in place of device buffers, so it must not hear otherwise. */
    assertions->has_kinds = layer.active && read_key(*info, asserted_key, assertions->kinds);
    if (assertions->has_kinds) {
        withhold(assertions, info, asserted_key);
    }
    for (size_t i = 0; (node.is_open || (node.table && !layer.has_world)) &&
                       i < sizeof broken_by_node / sizeof *broken_by_node;
         i++) {
        if (read_key(*info, broken_by_node[i], value)) {
            withhold(assertions, info, broken_by_node[i]);
        }
    }
}

/* One that names a kind which is not supported is not kept, but still ends the one before. */
static const char *kept_kinds(const struct assertions *assertions)
{
    return assertions->has_kinds && every_item(assertions->kinds, is_supported_item)
               ? assertions->kinds
               : NULL;
}

int assertions_honour(struct assertions *assertions, int error, const MPI_Comm *comm)
{
    if (assertions->copy != MPI_INFO_NULL) {
        REAL(MPI_Info_free)(&assertions->copy);
    }
    if (assertions->has_kinds && error == MPI_SUCCESS && comm && *comm != MPI_COMM_NULL) {
        const char *kinds = kept_kinds(assertions);
        comm_assert_kinds(*comm, kinds, kinds && every_item(kinds, is_host_item));
    }
    struct comm *routed =
        assertions->route >= 0 && error == MPI_SUCCESS && comm ? comm_get(*comm) : NULL;
    if (routed) {
        routed->route = (enum node_route) assertions->route;
    }
    return error;
}

/* The parent needs the layer's attribute, for that to be copied. */
void assertions_pass_to_copy(const struct assertions *assertions, MPI_Comm parent)
{
    const char *kinds = kept_kinds(assertions);
    if (kinds && comm_get(parent)) {
        comm_copying.asserted_kinds = kinds;
        comm_copying.is_host_only = every_item(kinds, is_host_item);
    }
}

static bool is_device_item(const char *item)
{
    const char *restrictor = item + strcspn(item, ":,");
    return is_supported_item(item) && !is_host_item(item) &&
           (*restrictor != ':' || item_is(restrictor, ":device", ","));
}

static bool is_of_kind(const agate_device_t *device, const char *item)
{
    return device && vendor_of(device) != VENDOR_COUNT &&
           item_is(item, vendor_memory_kind(vendor_of(device)), ":,");
}

/* The calling thread's current one, or else the first. */
static agate_device_t *device_of_kind(const char *item)
{
    agate_device_t *device = NULL;
    agate_device_get_current(&device);
    for (int i = 0; !is_of_kind(device, item); i++) {
        if (agate_device_get(i, &device) != AGATE_SUCCESS) {
            return NULL;
        }
    }
    return device;
}

agate_device_t *device_asked_for(MPI_Info info)
{
    kinds_t kinds;
    if (!layer.inspects_buffers) {
        return NULL;
    }
    if (!read_key(info, asserted_key, kinds) && !read_key(info, supported_key, kinds)) {
        return NULL;
    }
    return every_item(kinds, is_device_item) ? device_of_kind(kinds) : NULL;
}

bool info_is_true(MPI_Info info, const char *key)
{
    kinds_t value;
    return read_key(info, key, value) && strcmp(value, "true") == 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define REPORTS(name, Handle, comm)                                                                \
    INTERPOSE(name, (Handle handle, MPI_Info *info), (handle, info))                               \
    {                                                                                              \
        REQUIRE(name, ON_NOTHING);                                                                 \
        return report_kinds(REAL(name)(handle, info), info, comm);                                 \
    }

REPORTS(MPI_Comm_get_info, MPI_Comm, handle)
REPORTS(MPI_Win_get_info, MPI_Win, MPI_COMM_NULL)
REPORTS(MPI_File_get_info, MPI_File, MPI_COMM_NULL)
REPORTS(MPI_Session_get_info, MPI_Session, MPI_COMM_NULL)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
