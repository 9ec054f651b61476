/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes of an agate_descriptor_t. They only name what is shared: the vendor's own handles come
 * from the owner, over its socket, so corrupt or stale bytes never reach a driver. */
#ifndef OPAL_RCACHE_DESCRIPTOR_H
#define OPAL_RCACHE_DESCRIPTOR_H

#include "rcache/span.h"
#include "util/base.h"

#include <agate/share.h>

enum { DESCRIPTOR_VERSION = 1 };
enum descriptor_kind { DESCRIPTOR_MEMORY = 1, DESCRIPTOR_EVENT = 2 };

/* In the machine's own byte order, and without padding. Later versions keep the first 6 bytes. */
struct descriptor {
    char magic[4];
    uint16_t version;
    uint16_t kind;
    uint64_t machine; /* a digest of the kernel's boot id */
    uint64_t owner;   /* names the owner's socket */
    char component[COMPONENT_NAME_SIZE];
    uint8_t uuid[AGATE_UUID_SIZE];
    struct span_key key;   /* for an event, its id is the fingerprint */
    uint64_t offset, size; /* of the exported range, in the span */
    uint64_t reserved;
    uint64_t checksum;
};

/* A word at a time, since every message pays for it twice. Each step is one-to-one. */
static inline uint64_t descriptor_checksum(const struct descriptor *descriptor)
{
    uint64_t sum = DIGEST_SEED;
    for (size_t at = 0; at < offsetof(struct descriptor, checksum); at += sizeof sum) {
        uint64_t word;
        memcpy(&word, (const char *) descriptor + at, sizeof word);
        sum = ((sum << 31 | sum >> 33) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return sum;
}

/* Completes a descriptor whose kind, owner, key and range are set. */
agate_status_t descriptor_encode(struct descriptor *descriptor, const agate_device_t *device,
                                 agate_descriptor_t *bytes);

/* Takes any bytes at all. */
agate_status_t descriptor_decode(const void *bytes, size_t size, enum descriptor_kind kind,
                                 struct descriptor *descriptor);

/* Finds the device that holds it, or checks that a given `*device` may reach that one. */
agate_status_t descriptor_choose_device(const struct descriptor *descriptor,
                                        agate_device_t **device);

#endif
