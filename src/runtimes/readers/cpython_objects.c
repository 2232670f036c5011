// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/cpython_objects.h"

#include <string.h>

#include "base/mem.h"
#include "runtimes/readers/cpython_layout.h"

#define STRING_LENGTH 16
#define STRING_STATE 32
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
#define TYPE_NAME 24
#define TYPE_BASIC_SIZE 32
#define TYPE_FLAGS 168
#define TYPE_DICT_OFFSET 288
#define TYPE_HAS_INLINE_VALUES 0x4
#define TYPE_HAS_MANAGED_DICT 0x10
#define TYPE_IS_STRING (1 << 28)
#define DICT_KEYS 32
#define DICT_VALUES 40
#define MAX_ATTRIBUTES 64

static uint64_t type_of(struct target_memory *memory, uint64_t object)
{
    return memory_word(memory, object + PY_OBJECT_TYPE);
}

const struct text *cpython_string(struct target_memory *memory, unsigned minor, uint64_t object)
{
    uint8_t state = memory_number(memory, object + STRING_STATE, 1);
    size_t unit_size = state >> 2 & 7;
    size_t header = state & STRING_IS_ASCII ? (minor < 12 ? 48 : 40) : (minor < 12 ? 72 : 56);

    if (!(state & STRING_IS_COMPACT) || (unit_size != 1 && unit_size != 2 && unit_size != 4) ||
        !(memory_word(memory, type_of(memory, object) + TYPE_FLAGS) & TYPE_IS_STRING))
        return NULL;
    return memory_text(memory, object + header, memory_word(memory, object + STRING_LENGTH),
                       unit_size);
}

void cpython_type_name(struct target_memory *memory, uint64_t type, char *out, size_t size)
{
    memory_string(memory, memory_word(memory, type + TYPE_NAME), out, size);
}

// Instances of one class can share their keys. Each then has only an array of values.
struct attributes {
    uint64_t keys;
    uint64_t values; // 0 if they stand beside their keys
};

static struct attributes attributes_in_dict(struct target_memory *memory, unsigned minor,
                                            uint64_t dict)
{
    uint64_t values = memory_word(memory, dict + DICT_VALUES);

    return (struct attributes){memory_word(memory, dict + DICT_KEYS),
                               values && minor >= 13 ? values + 8 : values};
}

// From 3.11 on, an instance has no dict until one is asked for.
static struct attributes find_attributes(struct target_memory *memory, unsigned minor,
                                         uint64_t object)
{
    uint64_t type = type_of(memory, object);
    uint64_t flags = memory_word(memory, type + TYPE_FLAGS);

    if (minor < 11 || !(flags & TYPE_HAS_MANAGED_DICT))
        return attributes_in_dict(
            memory, minor,
            memory_word(memory, object + memory_word(memory, type + TYPE_DICT_OFFSET)));

    uint64_t dict = memory_word(memory, object - 24);
    uint64_t shared_keys = memory_word(memory, type + (minor == 11 ? 872 : 880));
    if (minor == 11 && !dict)
        return (struct attributes){shared_keys, memory_word(memory, object - 32)};
    if (minor == 12 && dict & 1)
        return (struct attributes){shared_keys, dict + 1};
    if (minor >= 13 && !dict && flags & TYPE_HAS_INLINE_VALUES)
        return (struct attributes){shared_keys,
                                   object + memory_word(memory, type + TYPE_BASIC_SIZE) + 8};
    return attributes_in_dict(memory, minor, dict);
}

// The entries follow a hash table of indices. Each ends in a key and a value.
struct entries {
    uint64_t first_key;
    uint64_t count;
    size_t size;
};

static struct entries find_entries(struct target_memory *memory, unsigned minor, uint64_t keys)
{
    if (minor < 11) {
        uint64_t slots = memory_word(memory, keys + 8);

        return (struct entries){keys + 40 + slots * (slots <= UINT8_MAX ? 1 : 2) + 8,
                                memory_word(memory, keys + 32), 24};
    }

    uint64_t index_bytes = UINT64_C(1) << memory_number(memory, keys + 9, 1) % 32;
    size_t hash_bytes = memory_number(memory, keys + 10, 1) ? 0 : 8;
    return (struct entries){keys + 32 + index_bytes + hash_bytes, memory_word(memory, keys + 24),
                            16 + hash_bytes};
}

uint64_t cpython_attribute(struct target_memory *memory, unsigned minor, uint64_t object,
                           const char *name)
{
    struct attributes attributes = find_attributes(memory, minor, object);
    struct entries entries = find_entries(memory, minor, attributes.keys);

    for (uint64_t i = 0; i < MIN(entries.count, MAX_ATTRIBUTES); i++) {
        uint64_t entry = entries.first_key + i * entries.size;
        const struct text *key = cpython_string(memory, minor, memory_word(memory, entry));
        bool is_wanted = !strcmp(text_chars(key), name);

        text_unref(key);
        if (is_wanted)
            return memory_word(memory, attributes.values ? attributes.values + 8 * i : entry + 8);
    }
    return 0;
}
