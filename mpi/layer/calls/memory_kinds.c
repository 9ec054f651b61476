/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI 4.1's info keys for memory allocation kinds, on libraries of any age. Their values are lists
 * of kind[:restrictor], separated by commas. */
#include "interpose.h"

#include "../comm.h"
#include "../vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char supported_key[] = "mpi_memory_alloc_kinds";
static const char asserted_key[] = "mpi_assert_memory_alloc_kinds";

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
            return layer_has_component(vendor_component(vendor));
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
        if (layer_has_component(vendor_component(vendor))) {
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

struct assertion {
    bool made;
    kinds_t kinds;
    MPI_Info copy;
};

/* The library gets host memory in place of device buffers, so it must not hear that it will not. */
static void take_assertion(struct assertion *assertion, MPI_Info *info)
{
    assertion->copy = MPI_INFO_NULL;
    assertion->made = layer.active && read_key(*info, asserted_key, assertion->kinds);
    if (assertion->made && REAL(MPI_Info_dup)(*info, &assertion->copy) == MPI_SUCCESS) {
        REAL(MPI_Info_delete)(assertion->copy, asserted_key);
        *info = assertion->copy;
    }
}

/* One that names a kind which is not supported is not kept, but still ends the one before. */
static int honour_assertion(struct assertion *assertion, int error, const MPI_Comm *comm)
{
    if (assertion->copy != MPI_INFO_NULL) {
        REAL(MPI_Info_free)(&assertion->copy);
    }
    if (assertion->made && error == MPI_SUCCESS && comm && *comm != MPI_COMM_NULL) {
        const char *kinds =
            every_item(assertion->kinds, is_supported_item) ? assertion->kinds : NULL;
        comm_assert_kinds(*comm, kinds, kinds && every_item(kinds, is_host_item));
    }
    return error;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define REPORTS(name, Handle, comm)                                                                \
    INTERPOSE(name, (Handle handle, MPI_Info *info), (handle, info))                               \
    {                                                                                              \
        REQUIRE(name, ON_NOTHING);                                                                 \
        return report_kinds(REAL(name)(handle, info), info, comm);                                 \
    }

/* `about` points at the communicator that the assertion is about. */
#define ASSERTS(name, about, parameters, arguments)                                                \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE(name, ON_NOTHING);                                                                 \
        struct assertion assertion;                                                                \
        take_assertion(&assertion, &info);                                                         \
        return honour_assertion(&assertion, REAL(name) arguments, about);                          \
    }

REPORTS(MPI_Comm_get_info, MPI_Comm, handle)
REPORTS(MPI_Win_get_info, MPI_Win, MPI_COMM_NULL)
REPORTS(MPI_File_get_info, MPI_File, MPI_COMM_NULL)
REPORTS(MPI_Session_get_info, MPI_Session, MPI_COMM_NULL)

ASSERTS(MPI_Comm_set_info, &comm, (MPI_Comm comm, MPI_Info info), (comm, info))
ASSERTS(MPI_Comm_dup_with_info, made,
        (MPI_Comm comm, MPI_Info info, MPI_Comm *made), (comm, info, made))
ASSERTS(MPI_Comm_split_type, made,
        (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
        (comm, type, key, info, made))
ASSERTS(MPI_Comm_create_from_group, made,
        (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
        (group, tag, info, handler, made))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
