/* SPDX-License-Identifier: BSD-3-Clause */
/* UCX reads only the fields that a structure's mask names, so each is declared as far as needed. */
#include "transport/ucx.h"

#include "pmpi/library.h"

enum { UCS_OK = 0 };
enum { UCP_PARAM_FIELD_FEATURES = 1 << 0, UCP_FEATURE_TAG = 1 << 0 };
enum { UCP_ATTR_FIELD_MEMORY_TYPES = 1 << 2 };

struct ucp_params {
    uint64_t field_mask;
    uint64_t features;
};

struct ucp_context_attr {
    uint64_t field_mask;
    size_t request_size;
    int thread_mode;
    uint64_t memory_types; /* left alone before UCX 1.10 */
};

/* Its status is an enumeration of one byte. */
void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release);
int8_t ucp_config_read(const char *prefix, const char *file, void **config);
void ucp_config_release(void *config);
int8_t ucp_init_version(unsigned major, unsigned minor, const struct ucp_params *params,
                        const void *config, void **context);
int8_t ucp_context_query(void *context, struct ucp_context_attr *attributes);
void ucp_cleanup(void *context);

#define UCX(name) ((__typeof__(&(name))) library_function(#name))

/* Each vendor's device memory, as a bit of ucs_memory_type_t. */
static const uint64_t memory_types[VENDOR_COUNT] = {
    [VENDOR_CUDA] = 1 << 1,
    [VENDOR_ROCM] = 1 << 3,
    [VENDOR_ZE] = 1 << 7,
};

bool ucx_is_loaded(void)
{
    return UCX(ucp_init_version) != NULL;
}

bool ucx_is_at_least(unsigned major, unsigned minor)
{
    unsigned own_major, own_minor, release;
    UCX(ucp_get_version)(&own_major, &own_minor, &release);
    return own_major > major || (own_major == major && own_minor >= minor);
}

/* The library's own context is out of reach. One that is made from the same settings selects the
 * same transports. */
bool ucx_takes(enum vendor vendor, const char *prefix)
{
    if (memory_types[vendor] == 0 || !ucx_is_loaded()) {
        return false;
    }
    const struct ucp_params params = {UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_TAG};
    struct ucp_context_attr attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    unsigned major, minor, release;
    void *config, *context;
    UCX(ucp_get_version)(&major, &minor, &release);
    if (UCX(ucp_config_read)(prefix, NULL, &config) != UCS_OK) {
        return false;
    }
    bool takes = UCX(ucp_init_version)(major, minor, &params, config, &context) == UCS_OK;
    UCX(ucp_config_release)(config);
    if (takes) {
        takes = UCX(ucp_context_query)(context, &attributes) == UCS_OK &&
                (attributes.memory_types & memory_types[vendor]) != 0;
        UCX(ucp_cleanup)(context);
    }
    return takes;
}
