/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/descriptor.h"

#include "util/base.h"
#include "util/file.h"

#include <assert.h>
#include <stdio.h>

static_assert(sizeof(struct descriptor) == AGATE_DESCRIPTOR_SIZE, "no padding, and no spare bytes");

static const char magic[4] = {'A', 'G', 'T', 'D'};

/* Without /proc every machine is alike, and a foreign descriptor then finds no owner. */
static agate_status_t identify_machine(uint64_t *machine)
{
    static _Atomic uint64_t known;
    char boot_id[64];
    if (known == 0) {
        if (!file_read_start("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id) &&
            errno_is_shortage()) {
            return FAIL_ERRNO("cannot read the machine's boot id");
        }
        known = digest(DIGEST_SEED, boot_id, strlen(boot_id));
    }
    *machine = known;
    return AGATE_SUCCESS;
}

agate_status_t descriptor_encode(struct descriptor *descriptor, const agate_device_t *device,
                                 agate_descriptor_t *bytes)
{
    TRY(identify_machine(&descriptor->machine));
    memcpy(descriptor->magic, magic, sizeof magic);
    descriptor->version = DESCRIPTOR_VERSION;
    memcpy(descriptor->component, device->component->plugin->name, sizeof descriptor->component);
    memcpy(descriptor->uuid, device->facts.uuid, sizeof descriptor->uuid);
    descriptor->checksum = descriptor_checksum(descriptor);
    memcpy(bytes, descriptor, sizeof *bytes);
    return AGATE_SUCCESS;
}

static bool is_consistent(const struct descriptor *descriptor)
{
    const struct span_key *key = &descriptor->key;
    if (descriptor->checksum != descriptor_checksum(descriptor) ||
        descriptor->component[sizeof descriptor->component - 1] != '\0') {
        return false;
    }
    return descriptor->kind == DESCRIPTOR_EVENT ||
           (descriptor->kind == DESCRIPTOR_MEMORY && key->size <= UINT64_MAX - key->base &&
            descriptor->size > 0 && descriptor->offset < key->size &&
            descriptor->size <= key->size - descriptor->offset);
}

agate_status_t descriptor_decode(const void *bytes, size_t size, enum descriptor_kind kind,
                                 struct descriptor *descriptor)
{
    const agate_status_t bad = AGATE_ERR_BAD_DESCRIPTOR;
    *descriptor = (struct descriptor){0};
    memcpy(descriptor, bytes, min_size(size, sizeof *descriptor));
    if (memcmp(descriptor->magic, magic, min_size(size, sizeof magic)) != 0) {
        return FAIL(bad, "these bytes are not an Agate descriptor");
    }
    if (size >= offsetof(struct descriptor, kind) && descriptor->version != DESCRIPTOR_VERSION) {
        return FAIL(bad, "the descriptor has version %d, and this libagate reads version %d",
                    descriptor->version, DESCRIPTOR_VERSION);
    }
    if (size < sizeof *descriptor) {
        return FAIL(bad, "the descriptor is truncated: it has %zu of its %d bytes", size,
                    AGATE_DESCRIPTOR_SIZE);
    }
    if (!is_consistent(descriptor)) {
        return FAIL(bad, "the descriptor is corrupt");
    }
    if (descriptor->kind != kind) {
        return FAIL(bad, "the descriptor names %s",
                    kind == DESCRIPTOR_MEMORY ? "an event, not memory" : "memory, not an event");
    }
    uint64_t machine;
    TRY(identify_machine(&machine));
    if (descriptor->machine != machine) {
        return FAIL(bad, "the descriptor is from another machine, or from before a reboot");
    }
    return AGATE_SUCCESS;
}

static bool has_component_of(const struct descriptor *descriptor, const agate_device_t *device)
{
    return strcmp(device->component->plugin->name, descriptor->component) == 0;
}

/* NULL if it is hidden from this process. */
static agate_device_t *find_holder(const struct descriptor *descriptor)
{
    agate_device_t *device;
    for (int index = 0; (device = device_at(index)) != NULL; index++) {
        if (memcmp(device->facts.uuid, descriptor->uuid, AGATE_UUID_SIZE) == 0 &&
            has_component_of(descriptor, device)) {
            break;
        }
    }
    return device;
}

static agate_status_t refuse_hidden(const struct descriptor *descriptor)
{
    char uuid[2 * AGATE_UUID_SIZE + 1];
    for (size_t i = 0; i < AGATE_UUID_SIZE; i++) {
        snprintf(uuid + 2 * i, 3, "%02x", descriptor->uuid[i]);
    }
    return FAIL(AGATE_ERR_NOT_FOUND,
                "the descriptor is for the %s device with UUID %s, which this process cannot see",
                descriptor->component, uuid);
}

agate_status_t descriptor_choose_device(const struct descriptor *descriptor,
                                        agate_device_t **device)
{
    agate_device_t *holder = find_holder(descriptor);
    if (holder == NULL) {
        /* Only the import itself tells whether a device reaches one that is hidden. */
        return *device != NULL && has_component_of(descriptor, *device) ? AGATE_SUCCESS
                                                                        : refuse_hidden(descriptor);
    }
    bool can_access;
    *device = *device != NULL ? *device : holder;
    TRY(agate_device_can_access(*device, holder, &can_access));
    return can_access ? AGATE_SUCCESS
                      : FAIL(AGATE_ERR_UNSUPPORTED, "%s has no access to %s, which holds it",
                             (*device)->label, holder->label);
}
