// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/stalls.h"

#include "base/hash.h"

bool stall_goes_on_in(const struct stall *stall, const struct stall *later)
{
    return stall->victim.thread_serial == later->victim.thread_serial &&
           stall->victim.cause.kind == later->victim.cause.kind &&
           later->victim.since_ns < stall_end_ns(stall) &&
           stall_end_ns(later) >= stall_end_ns(stall);
}

int stall_compare(const void *a, const void *b)
{
    const struct chain_link *first = &((const struct stall *)a)->victim;
    const struct chain_link *second = &((const struct stall *)b)->victim;

    return COMPARE(second->ns, first->ns)
               ?: COMPARE(first->since_ns, second->since_ns)
               ?: COMPARE(first->thread_serial, second->thread_serial);
}

uint64_t stall_resource_key(const struct cause *cause, uint64_t process_serial)
{
    // A lock's name means something only within its process.
    bool is_shared = cause->limit || cause->kind == KIND_QUEUED ||
                     (cause->object && cause->reason != REASON_LOCK);
    uint64_t key = cause->kind == KIND_QUEUED ? cause->reason == REASON_THROTTLED : cause->reason;

    return hash_mix(hash_mix(key, text_hash(cause->limit ?: cause->object)),
                    is_shared ? 0 : process_serial);
}

// For at least half of the shorter one.
static bool overlaps(const struct stall *longer, const struct stall *shorter)
{
    int64_t from_ns = MAX(longer->victim.since_ns, shorter->victim.since_ns);
    int64_t to_ns = MIN(stall_end_ns(longer), stall_end_ns(shorter));

    return to_ns > from_ns && (uint64_t)to_ns - (uint64_t)from_ns >= shorter->victim.ns / 2;
}

static bool belongs(const struct stall_event *event, const struct stall *stall)
{
    const struct stall *chief = event->chief;

    if (!overlaps(event->stalls.items[0], stall))
        return false;
    if (stall_root(chief)->thread_serial == stall_root(stall)->thread_serial)
        return true;
    return !(chief->culprit.thread_serial && stall->culprit.thread_serial) &&
           stall_resource_key(&chief->victim.cause, chief->victim.process_serial) ==
               stall_resource_key(&stall->victim.cause, stall->victim.process_serial);
}

static void join(struct stall_event *event, const struct stall *stall)
{
    bool is_new_thread = true;

    VECTOR_FOR_EACH (other, &event->stalls)
        is_new_thread &= (*other)->victim.thread_serial != stall->victim.thread_serial;
    event->thread_count += is_new_thread;
    if (!event->chief || (!event->chief->culprit.thread_serial && stall->culprit.thread_serial))
        event->chief = stall;
    VECTOR_PUSH(&event->stalls, stall);
}

stall_events stall_events_find(const struct stall *stalls, size_t count)
{
    stall_events events = {0};

    FOR_EACH (stall, stalls, count) {
        size_t index = 0;

        while (index < events.count && !belongs(&events.items[index], stall))
            index++;
        if (index == events.count)
            VECTOR_PUSH(&events, (struct stall_event){0});
        join(&events.items[index], stall);
    }
    return events;
}

void stall_events_deinit(stall_events *events)
{
    VECTOR_FOR_EACH (event, events)
        VECTOR_FREE(&event->stalls);
    VECTOR_FREE(events);
}

void stall_list_deinit(struct stall_list *list)
{
    VECTOR_FOR_EACH (stall, &list->all)
        stall_unref(stall);
    VECTOR_FREE(&list->all);
    *list = (struct stall_list){0};
}

// Sorts them, and moves those to the front that stay. Returns their number. So that one event with
// many victims does not hide the others, the first victims of each come first.
static size_t choose(struct stall *stalls, size_t count, uint64_t *floor_ns)
{
    mem_sort(stalls, count, sizeof(*stalls), stall_compare);

    stall_events events = stall_events_find(stalls, count);
    bool *stays = mem_alloc(count, sizeof(*stays));
    size_t room = MAX_STALLS;
    size_t kept = 0;

    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (event, events.items, MIN(events.count, MAX_STALL_EVENTS)) {
            size_t end = pass ? event->stalls.count : MIN(event->stalls.count, SURE_VICTIMS);

            for (size_t i = pass ? SURE_VICTIMS : 0; i < end && room; i++, room--)
                stays[event->stalls.items[i] - stalls] = true;
        }
    }
    // Half, since the later victims of an event wait less.
    if (events.count >= MAX_STALL_EVENTS)
        *floor_ns = events.items[MAX_STALL_EVENTS - 1].stalls.items[0]->victim.ns / 2;
    for (size_t i = 0; i < count; i++) {
        if (stays[i]) {
            struct stall staying = stalls[i];

            stalls[i] = stalls[kept];
            stalls[kept++] = staying;
        }
    }
    free(stays);
    stall_events_deinit(&events);
    return kept;
}

static bool is_continued_by(const void *stall, const void *later)
{
    return stall_goes_on_in(stall, later);
}

void stall_list_add_interval(struct stall_list *list, const struct interval *interval)
{
    struct table open = {0};
    VECTOR(const struct stall *) fresh = {0};

    VECTOR_FOR_EACH (stall, &list->all) {
        if (stall->is_unfinished)
            table_add(&open, stall->victim.thread_serial, stall);
        stall->victim.open = false;
    }
    FOR_EACH (stall, interval->stalls, interval->stall_count) {
        struct stall *earlier =
            table_find(&open, stall->victim.thread_serial, is_continued_by, stall);

        if (!earlier && stall->victim.ns < list->floor_ns)
            continue;
        stall_ref(stall);
        if (earlier) {
            stall_unref(earlier);
            *earlier = *stall;
        } else {
            VECTOR_PUSH(&fresh, stall);
        }
    }
    VECTOR_FOR_EACH (stall, &fresh)
        VECTOR_PUSH(&list->all, **stall);
    VECTOR_FREE(&fresh);
    table_deinit(&open);
    if (list->all.count < list->tidy_count + MAX_STALLS / 4)
        return;
    list->tidy_count = choose(list->all.items, list->all.count, &list->floor_ns);
    while (list->all.count > list->tidy_count)
        stall_unref(&list->all.items[--list->all.count]);
}

void stall_list_read(const struct stall_list *list, struct interval *interval)
{
    struct stall *stalls =
        arena_copy(&interval->arena, list->all.items, list->all.count, sizeof(*stalls));
    uint64_t floor_ns;

    interval->stalls = stalls;
    interval->stall_count = list->all.count ? choose(stalls, list->all.count, &floor_ns) : 0;
}
