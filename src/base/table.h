// SPDX-License-Identifier: GPL-2.0-or-later
// A hash table from 64-bit keys to pointers, which it does not own. All zeros is an empty table.
// One thread at a time.
//
// A key is either an id (table_get) or the hash of some content (table_find): several values may
// stand under one key.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t key;
    void *value; // NULL in an empty entry
};

struct table {
    struct table_entry *entries;
    size_t capacity;
    size_t count;
};

void table_deinit(struct table *table);
// Also passes each value to release().
void table_deinit_with(struct table *table, void (*release)(void *value));
void table_add(struct table *table, uint64_t key, void *value);
// For a table that is a set of ids: adds one, unless it is there.
void table_add_key(struct table *table, uint64_t key);
void *table_get(const struct table *table, uint64_t key);
void *table_find(const struct table *table, uint64_t key,
                 bool (*matches)(const void *value, const void *wanted), const void *wanted);
void table_remove(struct table *table, uint64_t key, const void *value);
// Removes each value for which drop() is true. drop() may free it, but not use the table.
void table_sweep(struct table *table, bool (*drop)(void *value, void *context), void *context);
// For a pool, whose values begin with a struct refs: releases those that only the table holds.
void table_sweep_unshared(struct table *table, void (*release)(void *value));

// The first value at or after *position, or NULL.
void *table_next(const struct table *table, size_t *position);

// The body must not add or remove. `value` is a variable that the caller has declared.
#define TABLE_FOR_EACH(value, table)                                                               \
    for (size_t value##_position = 0; ((value) = table_next((table), &value##_position));)
