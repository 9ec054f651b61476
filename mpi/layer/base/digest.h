/* SPDX-License-Identifier: BSD-3-Clause */
/* 64-bit digests, from which ranks derive common names without talking to each other. */
#ifndef AGATE_MPI_BASE_DIGEST_H
#define AGATE_MPI_BASE_DIGEST_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The finaliser of SplitMix64, over the digest so far and one more number. */
static inline uint64_t digest_add(uint64_t digest, uint64_t number)
{
    uint64_t mixed = digest * UINT64_C(0x9e3779b97f4a7c15) + number + 1;
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static inline uint64_t digest_add_bytes(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *) bytes + at, size - at < sizeof word ? size - at : sizeof word);
        digest = digest_add(digest, word);
    }
    return digest_add(digest, size);
}

#endif
