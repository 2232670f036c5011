// SPDX-License-Identifier: GPL-2.0-or-later
// Fast hashes for tables in memory. They are not checksums, and are never stored.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (((hash << 23) | (hash >> 41)) ^ value) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = hash_mix(1, size);
    uint64_t word;

    for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = hash_mix(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, bytes, size);
    return hash_mix(hash, word);
}
