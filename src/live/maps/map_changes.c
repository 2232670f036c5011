// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/maps/map_changes.h"

#include <string.h>

void map_change_deinit(struct map_change *change)
{
    if (change->kind == MAP_CHANGE_MAP)
        free((char *)change->mapping.path);
}

const struct map_change *map_changes_waiting(const struct map_changes *changes, size_t *count)
{
    *count = changes->queue.count - changes->first;
    return *count ? changes->queue.items + changes->first : NULL;
}

void map_changes_deinit(struct map_changes *changes)
{
    for (size_t i = changes->first; i < changes->queue.count; i++)
        map_change_deinit(&changes->queue.items[i]);
    VECTOR_FREE(&changes->queue);
    changes->first = 0;
}

static void push(struct map_changes *changes, struct map_change change)
{
    size_t count = changes->queue.count;

    if (count && changes->queue.items[count - 1].time_ns > change.time_ns)
        changes->unsorted = true;
    change.arrival = changes->arrivals++;
    VECTOR_PUSH(&changes->queue, change);
}

static void replace_with_gap(struct map_changes *changes)
{
    struct map_change gap = {.kind = MAP_CHANGE_GAP, .time_ns = UINT64_MAX};
    size_t count;
    const struct map_change *waiting = map_changes_waiting(changes, &count);

    FOR_EACH (change, waiting, count) {
        bool is_gap = change->kind == MAP_CHANGE_GAP;

        gap.time_ns = MIN(gap.time_ns, change->time_ns);
        gap.until_ns = MAX(gap.until_ns, is_gap ? change->until_ns : change->time_ns);
        changes->dropped += !is_gap;
    }
    map_changes_deinit(changes);
    push(changes, gap);
}

void map_changes_add(struct map_changes *changes, const struct map_change *change)
{
    struct map_change copy = *change;

    if (changes->queue.count - changes->first >= MAP_CHANGES_MAX)
        replace_with_gap(changes);
    if (copy.kind == MAP_CHANGE_MAP)
        copy.mapping.path = mem_strdup(copy.mapping.path);
    push(changes, copy);
}

void map_changes_add_gap(struct map_changes *changes, uint64_t from_ns, uint64_t until_ns)
{
    map_changes_add(changes, &(struct map_change){
                                 .kind = MAP_CHANGE_GAP, .time_ns = from_ns, .until_ns = until_ns});
}

static int compare_changes(const void *left, const void *right)
{
    const struct map_change *a = left;
    const struct map_change *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->arrival, b->arrival);
}

bool map_changes_take(struct map_changes *changes, uint64_t time_ns, struct map_change *out)
{
    size_t count = changes->queue.count - changes->first;
    struct map_change *waiting;

    if (!count)
        return false;
    waiting = changes->queue.items + changes->first;
    if (changes->unsorted)
        mem_sort(waiting, count, sizeof(*waiting), compare_changes);
    changes->unsorted = false;
    if (waiting->time_ns > time_ns)
        return false;
    *out = *waiting;
    count--;
    if (++changes->first >= count) {
        memmove(changes->queue.items, waiting + 1, count * sizeof(*waiting));
        changes->queue.count = count;
        changes->first = 0;
    }
    return true;
}
