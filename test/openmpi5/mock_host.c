/* SPDX-License-Identifier: BSD-3-Clause */
#include "mock_host.h"

#include <string.h>

#pragma GCC visibility push(default)

mock_select_t mock_host_select;

#ifdef TABLE_SLOTS
void *opal_accelerator[TABLE_SLOTS];
struct opal_class opal_object_t_class;
struct opal_component_base mca_dl_dlopen_component;

int mca_base_var_find_by_name(const char *name, int *index);
int mca_base_var_get_value(int index, void *storage, int *source, const char **file);

enum { SELECTION_INDEX = 42 };
static const char *selection;

int mca_base_var_find_by_name(const char *name, int *index)
{
    *index = SELECTION_INDEX;
    return strcmp(name, "accelerator") == 0 ? OPAL_SUCCESS : OPAL_ERR_NOT_FOUND;
}

int mca_base_var_get_value(int index, void *storage, int *source, const char **file)
{
    (void) source, (void) file;
    *(const char ***) storage = &selection;
    return index == SELECTION_INDEX ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
}
#endif

const struct opal_module *mock_host_select(const struct opal_component *component,
                                           const struct mock_identity *identity)
{
#ifdef TABLE_SLOTS
    mca_dl_dlopen_component.project_version = identity->version;
    opal_object_t_class.instance_size = identity->object_size;
    selection = identity->selection;
#else
    (void) identity;
#endif
    /* Not a tail call, which would leave no trace of this library on the stack. */
    const struct opal_module *volatile module = component->init();
    return module;
}

#pragma GCC visibility pop
