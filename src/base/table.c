// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/table.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/refs.h"

#define MIN_CAPACITY 8

static size_t home_of(const struct table *table, uint64_t key)
{
    // Salted by the size: copying a table in order into a smaller one would otherwise cluster.
    return hash_mix(table->capacity, key) & (table->capacity - 1);
}

static size_t after(const struct table *table, size_t index)
{
    return (index + 1) & (table->capacity - 1);
}

static void place(struct table *table, struct table_entry entry)
{
    size_t index = home_of(table, entry.key);

    while (table->entries[index].value)
        index = after(table, index);
    table->entries[index] = entry;
}

static void rebuild(struct table *table)
{
    struct table old = *table;

    for (table->capacity = MIN_CAPACITY; table->capacity < 2 * table->count + 2;)
        table->capacity *= 2;
    table->entries = mem_alloc(table->capacity, sizeof(*table->entries));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            place(table, old.entries[i]);
    free(old.entries);
}

void table_deinit(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

void table_deinit_with(struct table *table, void (*release)(void *value))
{
    void *value;

    TABLE_FOR_EACH (value, table)
        release(value);
    table_deinit(table);
}

void table_add(struct table *table, uint64_t key, void *value)
{
    if (4 * (table->count + 1) > 3 * table->capacity)
        rebuild(table);
    place(table, (struct table_entry){key, value});
    table->count++;
}

static struct table_entry *find_entry(const struct table *table, uint64_t key,
                                      bool (*matches)(const void *, const void *),
                                      const void *wanted)
{
    if (!table->count)
        return NULL;
    for (size_t i = home_of(table, key); table->entries[i].value; i = after(table, i)) {
        struct table_entry *entry = &table->entries[i];

        if (entry->key == key && (!matches || matches(entry->value, wanted)))
            return entry;
    }
    return NULL;
}

void *table_find(const struct table *table, uint64_t key,
                 bool (*matches)(const void *value, const void *wanted), const void *wanted)
{
    struct table_entry *entry = find_entry(table, key, matches, wanted);

    return entry ? entry->value : NULL;
}

void *table_get(const struct table *table, uint64_t key)
{
    return table_find(table, key, NULL, NULL);
}

void table_add_key(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        table_add(table, key, table);
}

static bool is_same(const void *value, const void *wanted)
{
    return value == wanted;
}

void table_remove(struct table *table, uint64_t key, const void *value)
{
    struct table_entry *entry = find_entry(table, key, is_same, value);

    if (!entry)
        return;
    entry->value = NULL;
    table->count--;
    // The hole would hide the rest of its run from a search.
    for (size_t i = after(table, entry - table->entries); table->entries[i].value;
         i = after(table, i)) {
        struct table_entry moved = table->entries[i];

        table->entries[i].value = NULL;
        place(table, moved);
    }
}

void table_sweep(struct table *table, bool (*drop)(void *value, void *context), void *context)
{
    size_t before = table->count;

    for (size_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].value && drop(table->entries[i].value, context)) {
            table->entries[i].value = NULL;
            table->count--;
        }
    }
    if (table->count != before)
        rebuild(table);
}

static bool release_if_unshared(void *value, void *context)
{
    void (*const *release)(void *) = context;

    if (!refs_is_last(value))
        return false;
    (*release)(value);
    return true;
}

void table_sweep_unshared(struct table *table, void (*release)(void *value))
{
    table_sweep(table, release_if_unshared, &release);
}

void *table_next(const struct table *table, size_t *position)
{
    while (*position < table->capacity) {
        void *value = table->entries[(*position)++].value;

        if (value)
            return value;
    }
    return NULL;
}
