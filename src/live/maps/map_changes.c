// SPDX-License-Identifier: GPL-2.0-or-later
#include "live/maps/map_changes.h"

#include <string.h>

void change_deinit(struct change *change)
{
    if (change->kind == CHANGE_MAP)
        free((char *)change->mapping.path);
}

const struct change *changes_waiting(const struct changes *changes, size_t *count)
{
    *count = changes->queue.count - changes->first;
    return *count ? changes->queue.items + changes->first : NULL;
}

void changes_deinit(struct changes *changes)
{
    for (size_t i = changes->first; i < changes->queue.count; i++)
        change_deinit(&changes->queue.items[i]);
    VECTOR_FREE(&changes->queue);
    changes->first = 0;
}

static void push(struct changes *changes, struct change change)
{
    size_t count = changes->queue.count;

    if (count && changes->queue.items[count - 1].time_ns > change.time_ns)
        changes->unsorted = true;
    change.arrival = changes->arrivals++;
    VECTOR_PUSH(&changes->queue, change);
}

static void replace_with_gap(struct changes *changes)
{
    struct change gap = {.kind = CHANGE_GAP, .time_ns = UINT64_MAX};
    size_t count;
    const struct change *waiting = changes_waiting(changes, &count);

    FOR_EACH (change, waiting, count) {
        bool is_gap = change->kind == CHANGE_GAP;

        gap.time_ns = MIN(gap.time_ns, change->time_ns);
        gap.until_ns = MAX(gap.until_ns, is_gap ? change->until_ns : change->time_ns);
        changes->dropped += !is_gap;
    }
    changes_deinit(changes);
    push(changes, gap);
}

void changes_add(struct changes *changes, const struct change *change)
{
    struct change copy = *change;

    if (changes->queue.count - changes->first >= CHANGES_MAX)
        replace_with_gap(changes);
    if (copy.kind == CHANGE_MAP)
        copy.mapping.path = mem_strdup(copy.mapping.path);
    push(changes, copy);
}

void changes_add_gap(struct changes *changes, uint64_t from_ns, uint64_t until_ns)
{
    changes_add(changes,
                &(struct change){.kind = CHANGE_GAP, .time_ns = from_ns, .until_ns = until_ns});
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE(a->arrival, b->arrival);
}

bool changes_take(struct changes *changes, uint64_t time_ns, struct change *out)
{
    size_t count = changes->queue.count - changes->first;
    struct change *waiting;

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
