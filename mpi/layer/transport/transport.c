/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/transport.h"

#include "mem/view.h"
#include "transport/import.h"

static bool ipc_expose(struct exposure *exposure, size_t size, enum admission admission,
                       struct remote_key *key)
{
    agate_registration_info_t info = AGATE_SIZED(agate_registration_info_t);
    enum route refusal = ROUTE_COUNT;
    key->ipc.address = (uintptr_t) exposure->memory;
    if (agate_mem_register(NULL, exposure->memory, size, &exposure->registration) !=
        AGATE_SUCCESS) {
        exposure->registration = NULL;
        return false;
    }
    bool is_exported =
        agate_registration_get_info(exposure->registration, &info) == AGATE_SUCCESS &&
        info.can_export && export_find(&info, admission, &key->ipc.name, &refusal);
    if (refusal != ROUTE_COUNT) {
        report_count(refusal, size);
    }
    return is_exported && agate_registration_export(exposure->registration, exposure->memory, size,
                                                    &key->ipc.descriptor) == AGATE_SUCCESS;
}

static enum attach_result ipc_attach(struct attachment *attachment, const struct remote_key *key,
                                     int owner, agate_device_t *device)
{
    if (owner == node.self && device) {
        attachment->memory = (char *) (uintptr_t) key->ipc.address;
        return ATTACH_DONE;
    }
    if (!attachment->mapping &&
        (!device ||
         agate_mapping_open_async(device, &key->ipc.descriptor, sizeof key->ipc.descriptor,
                                  &attachment->mapping) != AGATE_SUCCESS)) {
        attachment->mapping = NULL;
        return ATTACH_FAILED;
    }
    bool is_open = false;
    void *memory = NULL;
    if (agate_mapping_query(attachment->mapping, &is_open) != AGATE_SUCCESS ||
        (is_open && agate_mapping_get_range(attachment->mapping, &memory, NULL) != AGATE_SUCCESS)) {
        attachment_close(attachment);
        return ATTACH_FAILED;
    }
    attachment->memory = memory;
    attachment->import = is_open ? import_use(owner, key->ipc.name, memory) : NULL;
    return is_open ? ATTACH_DONE : ATTACH_PENDING;
}

static bool shm_expose(struct exposure *exposure, size_t size, enum admission admission,
                       struct remote_key *key)
{
    (void) size, (void) admission;
    const struct extent *extent = block_extent(&exposure->block);
    key->shm.is_lasting = exposure->block.kind != POOL_SPILL;
    key->shm.extent_offset = extent->offset;
    key->shm.extent_size = extent->size;
    key->shm.offset = exposure->block.span.offset;
    return true;
}

static enum attach_result shm_attach(struct attachment *attachment, const struct remote_key *key,
                                     int owner, agate_device_t *device)
{
    (void) owner;
    char *base = key->shm.is_lasting ? view_of(key->shm.extent_offset, key->shm.extent_size, device)
                 : segment_map(key->shm.extent_offset, key->shm.extent_size, &attachment->extent)
                     ? attachment->extent.memory
                     : NULL;
    attachment->memory = base ? base + key->shm.offset : NULL;
    return base ? ATTACH_DONE : ATTACH_FAILED;
}

static const struct transport transports[] = {
    [TRANSPORT_IPC] = {.expose = ipc_expose, .attach = ipc_attach},
    [TRANSPORT_SHM] = {.expose = shm_expose, .attach = shm_attach},
};

static bool expose(struct exposure *exposure, enum transport_kind kind, size_t size,
                   enum admission admission, struct remote_key *key)
{
    key->transport = kind;
    if (!transports[kind].expose(exposure, size, admission, key)) {
        exposure_release(exposure);
    }
    return exposure->memory != NULL;
}

bool expose_buffer(struct exposure *exposure, const struct buffer *buffer, struct range range,
                   enum admission admission, struct remote_key *key)
{
    if (admission >= ADMIT_WITHIN_LIMIT || (admission != ADMIT_NEVER && exports_any())) {
        exposure->memory = buffer->region.base + range.offset;
        key->ipc.reach = reach_needed_for(buffer);
        expose(exposure, TRANSPORT_IPC, range.size, admission, key);
    }
    if (!exposure->memory && admission == ADMIT_ONCE_FAMILIAR) {
        report_count(ROUTE_MAP_NEW, range.size);
    }
    return exposure->memory != NULL;
}

bool expose_block(struct exposure *exposure, enum pool_kind kind, agate_device_t *device,
                  size_t size, bool may_grow, struct remote_key *key)
{
    if (!pool_take(&exposure->block, kind, device, size, may_grow)) {
        return false;
    }
    exposure->memory = exposure->block.memory;
    if (!pool_is_on_device(kind)) {
        return expose(exposure, TRANSPORT_SHM, size, ADMIT_POOL, key);
    }
    key->ipc.reach = block_is_durable(&exposure->block) ? REACH_VMM : REACH_PLAIN;
    return expose(exposure, TRANSPORT_IPC, size, ADMIT_POOL, key);
}

void exposure_release(struct exposure *exposure)
{
    if (exposure->registration) {
        agate_registration_release(exposure->registration);
    }
    pool_return(&exposure->block);
    exposure->memory = NULL;
    exposure->registration = NULL;
}

enum attach_result attachment_open(struct attachment *attachment, const struct remote_key *key,
                                   int owner, agate_device_t *device)
{
    return attachment->memory ? ATTACH_DONE
                              : transports[key->transport].attach(attachment, key, owner, device);
}

void attachment_close(struct attachment *attachment)
{
    if (attachment->mapping) {
        import_end_use(attachment->import, attachment->mapping);
    }
    segment_unmap(&attachment->extent);
    attachment->memory = NULL;
    attachment->mapping = NULL;
    attachment->import = NULL;
}
