// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtimes/readers/hotspot_locks.h"

#include <inttypes.h>

#include "base/clock.h"

#define MAX_SITES 1024
#define LOCKS_PER_SITE 8
#define SEARCHED_WORDS 512
#define CLASS_NAME_BYTES (RUNTIME_LOCK_NAME_BYTES - 32)
#define LOCKS_PACKAGE "java.util.concurrent.locks."

struct site_locks {
    size_t count; // so far; the oldest makes way
    struct runtime_lock locks[LOCKS_PER_SITE];
};

void hotspot_locks_deinit(struct hotspot_locks *locks)
{
    table_deinit_with(&locks->by_site, free);
}

static void name_lock(struct runtime_lock *lock, const char *class_name, const char *suffix)
{
    snprintf(lock->name, sizeof(lock->name), "%s%s@%#" PRIx64, class_name, suffix, lock->address);
}

// It goes by its monitor's address, since that does not move.
static bool read_monitor(struct hotspot_locks *locks, uint64_t monitor, struct runtime_lock *out)
{
    const struct runtime_reader *reader = locks->heap->reader;
    const struct hotspot_layout *at = locks->heap->layout;
    struct target_memory *memory = reader->memory;
    const struct runtime_lock *last = &locks->last_monitor;
    uint64_t now_ns = clock_now_ns();
    char name[CLASS_NAME_BYTES];

    if (last->address == monitor && last->read_ns >= reader->moment->since_ns &&
        last->read_ns + READER_OWNER_LIFE_NS > now_ns) {
        *out = *last;
        return true;
    }

    uint64_t object = memory_word(memory, monitor + at->monitor_object);
    // Later versions keep a handle.
    object = at->major_version == 11 ? object : memory_word(memory, object);
    hotspot_class_name(memory, at, hotspot_class_of(locks->heap, object), name, sizeof(name));

    bool is_class = !strcmp(name, "java.lang.Class");
    if (is_class)
        hotspot_class_name(memory, at,
                           memory_word(memory, object + memory_int(memory, at->klass_of_mirror)),
                           name, sizeof(name));

    uint64_t owner = hotspot_threads_find_owner(locks->threads, monitor, object);
    // One of a monitor's waiters wakes now and then, in case it was not told of a release.
    *out = (struct runtime_lock){
        monitor, now_ns, owner ? hotspot_thread_tid(locks->threads, owner) : 0, .is_polled = true};
    name_lock(out, name[0] ? name : "monitor", is_class ? ".class" : "");
    locks->last_monitor = *out;
    return true;
}

// A thread also parks for conditions, latches and futures, which have no owner.
static bool read_blocker(struct hotspot_locks *locks, uint64_t thread, struct runtime_lock *out)
{
    struct hotspot_heap *heap = locks->heap;
    struct target_memory *memory = heap->reader->memory;
    uint64_t blocker =
        hotspot_field_object(heap, hotspot_thread_object(locks->threads, thread), "parkBlocker");
    uint64_t owner = hotspot_field_object(heap, blocker, "exclusiveOwnerThread");
    char name[CLASS_NAME_BYTES];

    hotspot_class_name(memory, heap->layout, hotspot_class_of(heap, blocker), name, sizeof(name));
    *strchrnul(name, '$') = '\0';

    bool is_standard = !strncmp(name, LOCKS_PACKAGE, strlen(LOCKS_PACKAGE)) &&
                       !strcmp(name + strlen(name) - strlen("Lock"), "Lock");
    if (!name[0] || (!is_standard && !owner))
        return false;
    // That field holds the address of its JavaThread.
    owner = memory_word(memory, hotspot_field_address(heap, owner, "eetop"));
    *out = (struct runtime_lock){blocker, clock_now_ns(),
                                 .owner = owner ? hotspot_thread_tid(locks->threads, owner) : 0};
    name_lock(out, is_standard ? name + strlen(LOCKS_PACKAGE) : name, "");
    return true;
}

static void remember(struct hotspot_locks *locks, uint64_t site, const struct runtime_lock *lock)
{
    struct site_locks *known = table_get(&locks->by_site, site);

    if (!known) {
        if (locks->by_site.count >= MAX_SITES)
            hotspot_locks_deinit(locks);
        known = NEW(struct site_locks);
        table_add(&locks->by_site, site, known);
    }
    FOR_EACH (other, known->locks, LOCKS_PER_SITE)
        if (!strcmp(other->name, lock->name))
            return;

    struct runtime_lock *kept = &known->locks[known->count++ % LOCKS_PER_SITE];
    *kept = *lock;
    kept->read_ns = kept->owner = 0;
}

static bool recall(const struct hotspot_locks *locks, uint64_t site, struct runtime_lock *out)
{
    const struct stack_memory *stack = &locks->heap->reader->moment->stack;
    const struct site_locks *known = table_get(&locks->by_site, site);
    uint64_t word;

    if (!known)
        return false;
    for (uint64_t i = 0;
         i < SEARCHED_WORDS && stack_memory_read(stack, stack->start + 8 * i, &word); i++) {
        FOR_EACH (lock, known->locks, MIN(known->count, LOCKS_PER_SITE)) {
            if (lock->address == word) {
                *out = *lock;
                return true;
            }
        }
    }
    // It is another one, or has moved. Only its class is likely to be the same.
    *out = known->locks[(known->count - 1) % LOCKS_PER_SITE];
    *strrchr(out->name, '@') = '\0';
    out->address = 0;
    return true;
}

bool hotspot_locks_find(struct hotspot_locks *locks, uint64_t site, struct runtime_lock *out)
{
    const struct runtime_reader *reader = locks->heap->reader;

    if (!reader->moment->still_waits)
        return recall(locks, site, out);

    uint64_t thread = hotspot_threads_find(locks->threads, reader->moment->own_tid);
    uint64_t monitor =
        thread ? memory_word(reader->memory, thread + locks->heap->layout->thread_pending_monitor)
               : 0;
    if (!thread ||
        !(monitor ? read_monitor(locks, monitor, out) : read_blocker(locks, thread, out)) ||
        !reader->moment->still_waits(reader->moment))
        return recall(locks, site, out);
    if (site)
        remember(locks, site, out);
    return true;
}
